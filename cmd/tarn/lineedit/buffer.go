package lineedit

import (
	"bytes"
	"slices"
	"unicode"

	"github.com/rivo/uniseg"
)

// buffer is text with a cursor, which moves by whole characters as a reader sees them.
type buffer struct {
	text   []byte
	cursor int    // an offset in text
	cut    string // the latest, for Ctrl-Y
}

func (b *buffer) String() string { return string(b.text) }

func (b *buffer) set(text string) { b.text, b.cursor = []byte(text), len(text) }

func (b *buffer) insert(text string) {
	b.text = slices.Insert(b.text, b.cursor, []byte(text)...)
	b.cursor += len(text)
}

// apply does what a key that moves or deletes should, and ignores any other.
func (b *buffer) apply(keyName string) {
	switch keyName {
	case "left", "ctrl-b":
		b.cursor = b.previous()
	case "right", "ctrl-f":
		b.cursor = b.next()
	case "word-left", "alt-b":
		b.cursor = b.wordStart(inWord)
	case "word-right", "alt-f":
		b.cursor = b.wordEnd()
	case "home", "ctrl-a":
		b.cursor = b.lineStart(b.cursor)
	case "end", "ctrl-e":
		b.cursor = b.lineEnd(b.cursor)
	case "backspace":
		b.deleteTo(b.previous())
	case "delete", "ctrl-d":
		b.deleteTo(b.next())
	case "ctrl-w":
		b.cutTo(b.wordStart(func(r rune) bool { return !unicode.IsSpace(r) }))
	case "alt-backspace":
		b.cutTo(b.wordStart(inWord))
	case "alt-d", "word-delete":
		b.cutTo(b.wordEnd())
	case "ctrl-u":
		b.cutTo(b.lineStart(b.cursor))
	case "ctrl-k":
		b.cutTo(b.lineEnd(b.cursor))
	case "ctrl-y":
		b.insert(b.cut)
	}
}

func (b *buffer) deleteTo(offset int) (deleted string) {
	from, to := min(offset, b.cursor), max(offset, b.cursor)
	deleted = string(b.text[from:to])
	b.text, b.cursor = slices.Delete(b.text, from, to), from
	return deleted
}

func (b *buffer) cutTo(offset int) {
	if offset != b.cursor {
		b.cut = b.deleteTo(offset)
	}
}

func (b *buffer) next() int { return b.after(b.cursor) }

func (b *buffer) after(offset int) int {
	character, _, _, _ := uniseg.FirstGraphemeCluster(b.text[offset:], -1)
	return offset + len(character)
}

// previous walks forwards from the last ASCII byte, since characters cannot be told apart backwards.
func (b *buffer) previous() int {
	offset := max(0, bytes.LastIndexFunc(b.text[:b.cursor], func(r rune) bool { return r <= unicode.MaxASCII }))
	for next := b.after(offset); next < b.cursor; next = b.after(offset) {
		offset = next
	}
	return offset
}

func inWord(r rune) bool { return r == '_' || unicode.In(r, unicode.L, unicode.N, unicode.M) }

func outsideWord(r rune) bool { return !inWord(r) }

func (b *buffer) wordStart(inside func(rune) bool) int {
	throughWord := bytes.TrimRightFunc(b.text[:b.cursor], func(r rune) bool { return !inside(r) })
	return len(bytes.TrimRightFunc(throughWord, inside))
}

func (b *buffer) wordEnd() int {
	return len(b.text) - len(bytes.TrimLeftFunc(bytes.TrimLeftFunc(b.text[b.cursor:], outsideWord), inWord))
}

func (b *buffer) lineStart(offset int) int { return bytes.LastIndexByte(b.text[:offset], '\n') + 1 }

func (b *buffer) lineEnd(offset int) int {
	line, _, _ := bytes.Cut(b.text[offset:], []byte("\n"))
	return offset + len(line)
}

// lineUp reports whether there was a line to move to, as does lineDown.
func (b *buffer) lineUp() bool {
	start := b.lineStart(b.cursor)
	if start > 0 {
		b.moveToLine(b.lineStart(start - 1))
	}
	return start > 0
}

func (b *buffer) lineDown() bool {
	end := b.lineEnd(b.cursor)
	if end < len(b.text) {
		b.moveToLine(end + 1)
	}
	return end < len(b.text)
}

// moveToLine keeps the cursor as many characters into its line as it can.
func (b *buffer) moveToLine(start int) {
	column, end := uniseg.GraphemeClusterCount(string(b.text[b.lineStart(b.cursor):b.cursor])), b.lineEnd(start)
	for b.cursor = start; column > 0 && b.cursor < end; column-- {
		b.cursor = b.next()
	}
}
