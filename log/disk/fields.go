package disk

import "encoding/binary"

// AppendUints appends each value as a varint.
func AppendUints(dst []byte, values ...uint64) []byte {
	for _, v := range values {
		dst = binary.AppendUvarint(dst, v)
	}
	return dst
}

// AppendBytes appends data after its length.
func AppendBytes(dst, data []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(data))), data...)
}

// Fields reads back what AppendUints and AppendBytes wrote. After a failure it
// yields zeros, so that a decoder checks only once, with Finish.
type Fields struct {
	rest   []byte
	failed bool
}

// ReadFields starts at the beginning of data.
func ReadFields(data []byte) *Fields { return &Fields{rest: data} }

// Uint reads one varint.
func (f *Fields) Uint() uint64 {
	v, n := binary.Uvarint(f.rest)
	if n <= 0 {
		f.rest, f.failed = nil, true
		return 0
	}
	f.rest = f.rest[n:]
	return v
}

// Count reads the number of items that follow, each at least a byte long.
func (f *Fields) Count() int {
	n := f.Uint()
	if n > uint64(len(f.rest)) {
		f.rest, f.failed = nil, true
		return 0
	}
	return int(n)
}

// Bytes reads a length and that many bytes, which alias the input.
func (f *Fields) Bytes() []byte {
	n := f.Count()
	data := f.rest[:n:n]
	f.rest = f.rest[n:]
	return data
}

// More reports whether any bytes are left.
func (f *Fields) More() bool { return len(f.rest) > 0 }

// Rest reads all that is left, which aliases the input.
func (f *Fields) Rest() (data []byte) {
	data, f.rest = f.rest, nil
	return data
}

// Finish reports whether the input held exactly the fields that were read.
func (f *Fields) Finish(name string) error {
	if f.failed || len(f.rest) > 0 {
		return Corruptf("%s is malformed", name)
	}
	return nil
}
