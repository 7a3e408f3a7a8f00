package wire

import (
	"bytes"
	"fmt"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// bulkField is the number of the one large field in a message that has one.
const bulkField = 15

// bulky is such a message. Its bytes must not change after it is sent.
type bulky interface{ Bulk() *[]byte }

// Lent is a message for SendMsg whose bulk field is borrowed.
type Lent struct {
	Message proto.Message
	// Return is called once the field has been written, or perhaps never.
	Return func()
}

// returner poses as the pool of a Lent's field, which is how gRPC tells when it is done with one.
type returner func()

func (returner) Get(int) *[]byte { panic("a lent field is no pool") }
func (r returner) Put(*[]byte)   { r() }

// codec is ordinary protobuf on the wire. It differs from gRPC's own only in not
// copying a bulk field into or out of the encoded message.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(v any) (mem.BufferSlice, error) {
	var owner mem.BufferPool
	if lent, ok := v.(Lent); ok {
		v, owner = lent.Message, returner(lent.Return)
	}
	m, ok := v.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("%T is not a protobuf message", v)
	}
	var bulk []byte
	if b, ok := v.(bulky); ok {
		field := b.Bulk()
		bulk, *field = *field, nil
		defer func() { *field = bulk }()
	}
	head, err := proto.Marshal(m)
	if err != nil || len(bulk) == 0 {
		return mem.BufferSlice{mem.SliceBuffer(head)}, err
	}
	head = protowire.AppendVarint(protowire.AppendTag(head, bulkField, protowire.BytesType), uint64(len(bulk)))
	return mem.BufferSlice{mem.SliceBuffer(head), mem.NewBuffer(new(bulk), owner)}, nil
}

func (codec) Unmarshal(data mem.BufferSlice, v any) error {
	m, ok := v.(proto.Message)
	if !ok {
		return fmt.Errorf("%T is not a protobuf message", v)
	}
	// Unlike Materialize, Join does not first zero what it is about to fill.
	pieces := make([][]byte, len(data))
	for i, piece := range data {
		pieces[i] = piece.ReadOnlyData()
	}
	encoded := bytes.Join(pieces, nil)
	b, ok := v.(bulky)
	if !ok {
		return proto.Unmarshal(encoded, m)
	}
	head, bulk := splitBulk(encoded)
	if err := proto.Unmarshal(head, m); err != nil || bulk == nil {
		return err
	}
	*b.Bulk() = bulk
	return nil
}

// splitBulk separates the bulk field if it comes last. Anything else, malformed or
// not, is left whole for the protobuf library.
func splitBulk(encoded []byte) (head, bulk []byte) {
	for rest := encoded; len(rest) > 0; {
		number, kind, size := protowire.ConsumeField(rest)
		if size < 0 {
			break
		}
		if size == len(rest) && number == bulkField && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(rest)
			bulk, _ = protowire.ConsumeBytes(rest[tagSize:])
			return encoded[:len(encoded)-size], bulk
		}
		rest = rest[size:]
	}
	return encoded, nil
}
