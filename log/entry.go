package log

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tarnstore/tarn/log/buffer"
	"github.com/tarnstore/tarn/log/disk"
)

type (
	// Index numbers a shard's entries from 1.
	Index uint64
	// Term is the Raft term in which an entry was made.
	Term uint64
	// Offset numbers a shard's rows from 0.
	Offset int64
	// Micros is a time in microseconds since the Unix epoch.
	Micros int64
)

// Kind says what an entry's payload is.
type Kind uint8

// The kinds, as stored.
const (
	KindEmpty    Kind = 1  // no payload: a new leader's first entry, or a proposal made void
	KindMembers  Kind = 2  // Raft's configuration
	KindRows     Kind = 3  // a batch
	KindSettings Kind = 4  // the dataset's definition
	KindCommand  Kind = 5  // for the shard's state machine
	KindChanges  Kind = 6  // a bucket's results, after the header of the batch that caused them
	KindOrigin   Kind = 7  // ends the seeding from an archived version, and holds its resumable producers
	KindAudit    Kind = 8  // has every replica hash its state here
	KindStaged   Kind = 9  // a transaction and its batch, which takes no offsets
	KindSettled  Kind = 10 // ends a transaction, and all earlier ones of its owner
	KindMark     Kind = 11 // a batch that only moves its producer on, and takes no offsets

	kindLast = KindMark // any higher is from a later release
)

const (
	// PayloadBytesMax leaves room for the largest batch and for what later kinds add to one.
	PayloadBytesMax = 64 << 20

	frameVersion    = 1
	frameHeaderSize = 52
)

// errShortFrame means that the bytes end inside a frame.
var errShortFrame = disk.Corruptf("an entry is cut short")

// Header places an entry in its log.
type Header struct {
	Kind   Kind
	Index  Index
	Term   Term
	Offset Offset // of the first row, or of the next one if there are none
	Count  uint32 // rows
	Time   Micros // of arrival, by the leader's clock
}

// Tip is the state of a log just after some entry.
type Tip struct {
	Index Index
	Term  Term
	End   Offset // the next row's
	Time  Micros
}

// Tip is the state of a log that ends with this entry.
func (h Header) Tip() Tip {
	return Tip{Index: h.Index, Term: h.Term, End: h.Offset + Offset(h.Count), Time: h.Time}
}

// Admit checks that an entry with header h may come next.
func (t Tip) Admit(h Header) error {
	if h.Index != t.Index+1 || h.Offset != t.End || h.Term < t.Term || h.Time < t.Time {
		return disk.Corruptf("entry %+v cannot follow %+v", h, t)
	}
	return nil
}

// Entry is a header and its payload. Make one with NewEntry, or read one.
type Entry struct {
	Header
	Payload  []byte
	checksum uint32 // of Payload, taken once and carried to every disk
}

// NewEntry checksums payload, which must not change afterwards.
func NewEntry(h Header, payload []byte) Entry {
	return Entry{Header: h, Payload: payload, checksum: disk.Checksum(payload)}
}

// Checksum is that of the payload.
func (e *Entry) Checksum() uint32 { return e.checksum }

// Size is the length of the entry's frame.
func (e *Entry) Size() int { return frameHeaderSize + len(e.Payload) }

// AppendFrame appends the entry as it is stored and sent.
func (e *Entry) AppendFrame(dst []byte) []byte {
	return append(e.appendFrameHeader(dst), e.Payload...)
}

func (e *Entry) appendFrameHeader(dst []byte) []byte {
	le, start := binary.LittleEndian, len(dst)
	dst = append(dst, 0, 0, 0, 0, frameVersion, byte(e.Kind), 0, 0)
	dst = le.AppendUint32(dst, e.checksum)
	dst = le.AppendUint32(dst, uint32(len(e.Payload)))
	dst = le.AppendUint32(dst, e.Count)
	dst = le.AppendUint64(dst, uint64(e.Index))
	dst = le.AppendUint64(dst, uint64(e.Term))
	dst = le.AppendUint64(dst, uint64(e.Offset))
	dst = le.AppendUint64(dst, uint64(e.Time))
	le.PutUint32(dst[start:], disk.Checksum(dst[start+4:]))
	return dst
}

// parseFrameHeader returns an entry without its payload, and the frame's size.
func parseFrameHeader(data []byte) (Entry, int, error) {
	if len(data) < frameHeaderSize {
		return Entry{}, 0, errShortFrame
	}
	le := binary.LittleEndian
	if le.Uint32(data) != disk.Checksum(data[4:frameHeaderSize]) {
		return Entry{}, 0, disk.Corruptf("an entry's header does not match its checksum")
	}
	if data[4] > frameVersion {
		return Entry{}, 0, disk.Newer("a log entry", uint32(data[4]), frameVersion)
	}
	e := Entry{checksum: le.Uint32(data[8:]), Header: Header{
		Kind:   Kind(data[5]),
		Count:  le.Uint32(data[16:]),
		Index:  Index(le.Uint64(data[20:])),
		Term:   Term(le.Uint64(data[28:])),
		Offset: Offset(le.Uint64(data[36:])),
		Time:   Micros(le.Uint64(data[44:])),
	}}
	if e.Kind > kindLast {
		return Entry{}, 0, fmt.Errorf("entry %d is of kind %d, %w", e.Index, e.Kind, disk.ErrNewer)
	}
	size := le.Uint32(data[12:])
	if size > PayloadBytesMax {
		return Entry{}, 0, disk.Corruptf("entry %d claims %d bytes", e.Index, size)
	}
	return e, frameHeaderSize + int(size), nil
}

// ParseFrame verifies the frame at the start of data. The payload aliases data.
func ParseFrame(data []byte) (Entry, error) {
	e, err := ReparseFrame(data)
	if err == nil && disk.Checksum(e.Payload) != e.checksum {
		return Entry{}, disk.Corruptf("entry %d does not match its checksum", e.Index)
	}
	return e, err
}

// ReparseFrame is ParseFrame for memory that has been through that, and does not read the payload again.
func ReparseFrame(data []byte) (Entry, error) {
	e, size, err := parseFrameHeader(data)
	if err != nil {
		return Entry{}, err
	}
	if size > len(data) {
		return Entry{}, errShortFrame
	}
	e.Payload = data[frameHeaderSize:size:size]
	return e, nil
}

// Run is consecutive entries, and the frames that their payloads alias.
type Run struct {
	Entries []Entry
	Frames  []byte
	lent    *[]byte
}

// Release lets a later read use the run's memory. It is optional, and nothing may use the frames or payloads afterwards.
func (r Run) Release() { buffer.Put(r.lent) }

// ParseRun verifies frames that came from a peer.
func ParseRun(frames []byte) (Run, error) {
	run := Run{Frames: frames}
	for len(frames) > 0 {
		e, err := ParseFrame(frames)
		if n := len(run.Entries); err == nil && n > 0 {
			err = run.Entries[n-1].Tip().Admit(e.Header)
		}
		if err != nil {
			return Run{}, err
		}
		run.Entries = append(run.Entries, e)
		frames = frames[e.Size():]
	}
	return run, nil
}

func isDamage(err error) bool { return errors.Is(err, disk.ErrCorrupt) }
