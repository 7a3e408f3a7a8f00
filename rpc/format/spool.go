package format

import (
	"fmt"
	"io"
	"os"
)

// spoolBytesMax is for Parquet that cannot be read in place.
const spoolBytesMax = 1 << 30

// spool is a temporary copy of a Parquet file, whose index is at its end.
type spool struct {
	file *os.File
	size int64
}

func newSpool(in io.Reader) (_ *spool, err error) {
	s := new(spool)
	if s.file, err = os.CreateTemp("", "tarn-*.parquet"); err != nil {
		return nil, fmt.Errorf("making a temporary copy of the Parquet file: %w", err)
	}
	if err = os.Remove(s.file.Name()); err == nil { // now, so that not even a kill leaves it
		s.size, err = io.Copy(s.file, io.LimitReader(in, spoolBytesMax+1))
	}
	if err == nil && s.size > spoolBytesMax {
		err = fmt.Errorf("it is over the limit of %d GiB for Parquet that is piped, posted or compressed as a whole; give tarn write the plain file", spoolBytesMax>>30)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *spool) close() {
	if s != nil {
		_ = s.file.Close() // nothing in it is to be kept
	}
}
