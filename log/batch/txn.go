package batch

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
)

// TxnSize is the length of an encoded Txn.
const TxnSize = 32

// Releaser is the producer of the rows that a commit takes out of staged batches. Sequence is
// then the index of the staged entry, and Count how many of its rows are used up. No client may be it.
var Releaser = ProducerID([]byte("\x00tarn/releaser\x00\x00"))

// Txn names a transaction. An owner's are ordered by epoch and then by number. Numbers start
// at 1, so the number 0 comes after every earlier epoch and before all of its own.
type Txn struct {
	Owner         [16]byte
	Epoch, Number uint64
}

// JobOwner is the owner of a job's transactions.
func JobOwner(id uint64) (owner [16]byte) {
	binary.BigEndian.PutUint64(owner[8:], id)
	return owner
}

// NamedOwner is the owner of a transactor's transactions. It is never a job's.
func NamedOwner(name string) [16]byte {
	sum := sha256.Sum256([]byte(name))
	sum[0] |= 0x80
	return [16]byte(sum[:16])
}

// Job returns the job that owns t, if one does.
func (t Txn) Job() (id uint64, ok bool) {
	if binary.BigEndian.Uint64(t.Owner[:8]) != 0 {
		return 0, false
	}
	return binary.BigEndian.Uint64(t.Owner[8:]), true
}

// Compare orders two transactions of one owner.
func (t Txn) Compare(other Txn) int {
	return cmp.Or(cmp.Compare(t.Epoch, other.Epoch), cmp.Compare(t.Number, other.Number))
}

// Append appends the owner, and then the epoch and number big-endian, so that the bytes sort as t does.
func (t Txn) Append(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append(dst, t.Owner[:]...), t.Epoch), t.Number)
}

// DecodeTxn reads the TxnSize bytes that Append wrote.
func DecodeTxn(data []byte) Txn {
	return Txn{[16]byte(data), binary.BigEndian.Uint64(data[16:]), binary.BigEndian.Uint64(data[24:])}
}
