package sql

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/rpc/pb"
)

// spoolBytes of rows stay in memory; an INSERT … SELECT with more needs a file.
const spoolBytes = 4 << 20

// spool holds a query's whole result before any of it is stored. An error in a late row then
// stores nothing, and a statement never reads the rows that it writes.
type spool struct {
	dir  string
	file *os.File // chunks of rows, each after its length and checksum; it has no name
	rows []byte
}

func (s *spool) add(encoded []byte) (err error) {
	if s.rows = append(s.rows, encoded...); len(s.rows) < spoolBytes {
		return nil
	}
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "insert-*"+disk.TempSuffix); err == nil {
			err = os.Remove(s.file.Name())
		}
	}
	if err == nil {
		err = binary.Write(s.file, binary.LittleEndian, [2]uint32{uint32(len(s.rows)), disk.Checksum(s.rows)})
	}
	if err == nil {
		_, err = s.file.Write(s.rows)
	}
	s.rows = s.rows[:0]
	return spoolError(err)
}

// each visits the rows in chunks.
func (s *spool) each(visit func(rows []byte) error) error {
	if s.file != nil {
		in := bufio.NewReader(io.NewSectionReader(s.file, 0, 1<<62))
		for {
			var head [2]uint32
			err := binary.Read(in, binary.LittleEndian, &head)
			if err == io.EOF {
				break
			}
			rows := make([]byte, min(head[0], 4*spoolBytes))
			if _, readErr := io.ReadFull(in, rows); err != nil || readErr != nil || disk.Checksum(rows) != head[1] {
				return spoolError(errors.Join(disk.ErrCorrupt, err, readErr))
			} else if err := visit(rows); err != nil {
				return err
			}
		}
	}
	return visit(s.rows)
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is wanted any more
	}
}

func spoolError(err error) error {
	if err == nil {
		return nil
	}
	return pb.Refuse(pb.Code_CODE_INTERNAL, "the query's result cannot be kept on this node's disk: %v", err)
}
