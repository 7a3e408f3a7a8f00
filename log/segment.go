package log

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"sort"
	"strconv"
	"strings"

	"github.com/tarnstore/tarn/log/disk"
)

const (
	segmentSuffix     = ".seg"
	indexSuffix       = ".idx"
	segmentHeaderSize = disk.EnvelopeSize + 48

	// markGapBytes is the most that a lookup in older entries reads in vain.
	markGapBytes = 256 << 10
	// recentMarks entries at the end keep a mark each, so tailing reads nothing in vain.
	recentMarks = 512
)

var (
	segmentFormat = disk.Format{Name: "the segment header", Magic: "TSEG", Version: 1}
	indexFormat   = disk.Format{Name: "the segment index", Magic: "TIDX", Version: 1}
)

// mark says where an entry starts in its segment.
type mark struct {
	index    Index
	term     Term
	offset   Offset
	time     Micros
	position int64
}

// segment describes one file, without any entries that a later one supersedes.
type segment struct {
	number uint64
	nonce  uint64 // random; tells the journal this file from another that had its name
	base   Tip
	tip    Tip
	size   int64
	// marks cover the first entry and the first of each term. Those from
	// marks[thinned] on cover every entry.
	marks   []mark
	thinned int
}

func newSegment(number uint64, base Tip) *segment {
	return &segment{number: number, nonce: rand.Uint64(), base: base, tip: base, size: segmentHeaderSize}
}

func fileName(number uint64, suffix string) string {
	return fmt.Sprintf("%016d%s", number, suffix)
}

func parseFileName(name, suffix string) (uint64, bool) {
	digits, ok := strings.CutSuffix(name, suffix)
	number, err := strconv.ParseUint(digits, 10, 64)
	return number, ok && err == nil
}

func (s *segment) header() []byte {
	var body []byte
	for _, v := range []uint64{s.number, uint64(s.base.Index), uint64(s.base.Term), uint64(s.base.End), uint64(s.base.Time), s.nonce} {
		body = binary.LittleEndian.AppendUint64(body, v)
	}
	return segmentFormat.Seal(body)
}

func parseSegmentHeader(header *[segmentHeaderSize]byte) (*segment, error) {
	body, err := segmentFormat.Unseal(header[:])
	if err != nil {
		return nil, err
	}
	at := func(i int) uint64 { return binary.LittleEndian.Uint64(body[8*i:]) }
	s := newSegment(at(0), Tip{Index(at(1)), Term(at(2)), Offset(at(3)), Micros(at(4))})
	s.nonce = at(5)
	return s, nil
}

// add records an entry that was written at the segment's end.
func (s *segment) add(e *Entry) {
	s.marks = append(s.marks, mark{e.Index, e.Term, e.Offset, e.Time, s.size})
	s.size += int64(e.Size())
	s.tip = e.Tip()
	if len(s.marks)-s.thinned >= 2*recentMarks {
		s.thin(recentMarks)
	}
}

// thin drops the marks that a short scan can replace, except for the last few.
func (s *segment) thin(keepLast int) {
	end := len(s.marks) - keepLast
	kept := s.marks[:s.thinned]
	for _, m := range s.marks[s.thinned:end] {
		n := len(kept)
		if n == 0 || m.term != kept[n-1].term || m.position-kept[n-1].position >= markGapBytes {
			kept = append(kept, m)
		}
	}
	s.thinned = len(kept)
	s.marks = append(kept, s.marks[end:]...)
}

// finish returns a compact copy that ends at tip, size bytes into the file.
func (s *segment) finish(tip Tip, size int64) *segment {
	done := *s
	done.tip, done.size = tip, size
	done.marks = append([]mark(nil), s.marks[:s.firstMark(func(m mark) bool { return m.index > tip.Index })]...)
	done.thinned = 0
	done.thin(0)
	done.marks = append([]mark(nil), done.marks...)
	return &done
}

// firstMark is the number of marks before the first for which past holds.
func (s *segment) firstMark(past func(mark) bool) int {
	return sort.Search(len(s.marks), func(i int) bool { return past(s.marks[i]) })
}

// encodeIndex names the successor, since that is what decides where s ends.
func (s *segment) encodeIndex(successor uint64) []byte {
	body := disk.AppendUints(nil, s.number, successor, uint64(s.size), uint64(len(s.marks)))
	for _, m := range s.marks {
		body = disk.AppendUints(body, uint64(m.index), uint64(m.term), uint64(m.offset), uint64(m.time), uint64(m.position))
	}
	return indexFormat.Seal(body)
}

// decodeIndex fills s from an index, if that was made for s followed by next.
func (s *segment) decodeIndex(body []byte, next *segment) bool {
	f := disk.ReadFields(body)
	number, successor, size := f.Uint(), f.Uint(), int64(f.Uint())
	marks := make([]mark, f.Count())
	for i := range marks {
		marks[i] = mark{Index(f.Uint()), Term(f.Uint()), Offset(f.Uint()), Micros(f.Uint()), int64(f.Uint())}
	}
	if f.Finish(indexFormat.Name) != nil || number != s.number || successor != next.number || len(marks) == 0 {
		return false
	}
	s.tip, s.size, s.marks, s.thinned = next.base, size, marks, len(marks)
	return true
}
