package merge

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unicode"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// listAgg joins strings. It holds them as pieces: whole inputs, or if distinct their tokens.
type listAgg struct {
	delimiter []byte
	distinct  bool

	stored []byte
	opened bool // pieces has taken over from stored
	pieces list
	// verbatim counts the leading tokens, from text that was taken as it stood. Only they can
	// be blank or repeated.
	verbatim int

	tokens           [][]byte
	encoded, scratch []byte
}

func newListAgg(delimiter string, distinct bool) *listAgg {
	identify := func(dst []byte, it item) []byte { return append(dst, it.value...) }
	return &listAgg{delimiter: []byte(delimiter), distinct: distinct, pieces: list{identify: identify}}
}

// blank reports whether text is all whitespace, as Java defines it: no-break spaces are not.
func blank(text []byte) bool {
	return !bytes.ContainsFunc(text, func(r rune) bool {
		switch r {
		case 0x85, 0xa0, 0x2007, 0x202f:
			return true
		}
		return !unicode.IsSpace(r) && (r < 0x1c || r > 0x1f)
	})
}

func (l *listAgg) reset(value []byte) { l.stored, l.opened = value, false }

func (l *listAgg) add(input []byte, before bool) error {
	text := cell.Bytes(input)
	if blank(text) {
		return nil
	}
	if !l.opened {
		if l.stored == nil || blank(cell.Bytes(l.stored)) {
			l.stored = input
			return nil
		}
		l.opened, l.verbatim = true, 0
		l.pieces.reset()
		l.prepend(cell.Bytes(l.stored))
	}
	switch {
	case l.distinct:
		l.addDistinct(text, before)
	case before:
		l.prepend(text)
	default:
		l.pieces.pushBack(item{value: text})
	}
	// The pieces are in memory already, but a long delimiter would multiply their size.
	if (l.pieces.length-1)*len(l.delimiter) > row.SizeMax {
		return errTooLarge
	}
	return nil
}

func (l *listAgg) addDistinct(text []byte, before bool) {
	resplit := l.runsIntoDelimiter(l.pieces.nodes[l.pieces.last()].value)
	if before {
		l.prepend(text)
	} else {
		for _, token := range l.split(text) {
			if it := (item{value: token}); !blank(token) && l.pieces.find(it) == 0 {
				l.pieces.pushBack(it)
			}
		}
	}
	if resplit || before && l.runsIntoDelimiter(l.tokens[len(l.tokens)-1]) {
		l.reset(bytes.Clone(l.value()))
	}
}

// runsIntoDelimiter reports whether the end of a token and the delimiter after it would be split
// elsewhere, as "a|" and "||" would. The pieces then differ from those of the stored text.
func (l *listAgg) runsIntoDelimiter(token []byte) bool {
	tail := token[max(0, len(token)-len(l.delimiter)):]
	l.scratch = append(append(l.scratch[:0], tail...), l.delimiter...)
	return bytes.Index(l.scratch, l.delimiter) < len(tail)
}

// prepend puts text first, as it stands. If distinct, only new, non-blank tokens stay after it.
func (l *listAgg) prepend(text []byte) {
	if !l.distinct {
		l.pieces.pushFront(item{value: text})
		return
	}
	for at, it := range l.pieces.all() {
		if l.verbatim--; l.verbatim < 0 {
			break
		}
		if blank(it.value) || l.pieces.find(it) != at {
			l.pieces.remove(at)
		}
	}
	tokens := l.split(text)
	for _, token := range tokens {
		l.pieces.removeFirst(item{value: token})
	}
	for _, token := range slices.Backward(tokens) {
		l.pieces.pushFront(item{value: token})
	}
	l.verbatim = len(tokens)
}

func (l *listAgg) split(text []byte) [][]byte {
	l.tokens = slices.AppendSeq(l.tokens[:0], bytes.SplitSeq(text, l.delimiter))
	return l.tokens
}

func (l *listAgg) value() []byte {
	if !l.opened {
		return l.stored
	}
	size := -len(l.delimiter)
	for _, it := range l.pieces.all() {
		size += len(it.value) + len(l.delimiter)
	}
	l.encoded = binary.AppendVarint(l.encoded[:0], int64(size))
	for _, it := range l.pieces.all() {
		l.encoded = append(append(l.encoded, it.value...), l.delimiter...)
	}
	return l.encoded[:len(l.encoded)-len(l.delimiter)]
}
