package parquet

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// textBytesMax is far above the longest name or bound.
const textBytesMax = 64 << 10

type protocolReader = thrift.Reader // which has a method named Reader

// guarded refuses lengths that the file cannot have, for which the decoder would allocate.
type guarded struct {
	protocolReader
	source   io.Reader
	itemsMax int
}

func (g *guarded) ReadList() (thrift.List, error) {
	list, err := g.protocolReader.ReadList()
	if err == nil && (list.Size < 0 || int(list.Size) > g.itemsMax) {
		return thrift.List{}, fmt.Errorf("a list claims %d items", list.Size)
	}
	return list, err
}

func (g *guarded) ReadBytes() ([]byte, error) {
	size, err := g.ReadLength()
	if err != nil {
		return nil, err
	} else if size < 0 || size > textBytesMax {
		return nil, fmt.Errorf("a string claims %d bytes", size)
	}
	content := make([]byte, size)
	_, err = io.ReadFull(g.source, content)
	return content, err
}

func (g *guarded) ReadString() (string, error) {
	content, err := g.ReadBytes()
	return string(content), err
}

// field reads the header of a struct's next field, which must have the type t.
func (g *guarded) field(t thrift.Type) error {
	field, err := g.ReadField()
	if err == nil && (field.Type != t || field.ID != 1 || !field.Delta) {
		return errors.New("a field is out of place")
	}
	return err
}

// listField reads up to the first item of a list of structs, and returns their count.
func (g *guarded) listField() (int, error) {
	if err := g.field(thrift.LIST); err != nil {
		return 0, err
	}
	list, err := g.protocolReader.ReadList()
	return int(list.Size), err
}

// section reads a part of a file, and remembers a failure to.
type section struct {
	file    io.ReaderAt
	at, end int64
	err     error
}

func (s *section) Read(p []byte) (int, error) {
	if s.at == s.end {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), s.end-s.at)]
	if s.err = readAt(s.file, p, s.at); s.err != nil {
		return 0, s.err
	}
	s.at += int64(len(p))
	return len(p), nil
}
