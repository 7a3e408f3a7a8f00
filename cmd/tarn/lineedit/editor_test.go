package lineedit

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

// typeKeys returns the entry that keys make, when they are all there at once.
func typeKeys(t *testing.T, keys string, history ...string) string {
	e := &Editor{
		Config: Config{Finished: func(text string) bool { return strings.HasSuffix(text, ";") }, History: &History{entries: history}},
		keys:   keyboard{unread: []byte(keys), err: io.EOF},
		screen: screen{out: io.Discard, size: func() (int, int) { return 10, 3 }},
	}
	if err := e.edit(t.Context()); err != nil && !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return e.String()
}

func TestKeysEditTheText(t *testing.T) {
	const up, down, right, left = "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D"
	for keys, want := range map[string]string{
		"ac" + left + "b" + right + right + "d":        "abcd",
		"b\x1b[Ha\x1b[Fc\x01\x1b[3~":                   "bc",
		"日本e\u0301👩‍🚀" + left + "\x7f" + left + "\x04": "日👩‍🚀",
		"one two_2 (x\x1bb\x1bb!\x1b[1;5C?":            "one !two_2? (x",
		"one a.b \x17two a.b\x1b\x7f":                  "one two a.",
		"one two\x1bb\x0b\x01\x19 \x1bd":               "two  ",
		"one\rtwo\x15":                                 "one\n",
		"one\r\nx\r\nthree" + up + up + "!" + down:     "o!ne\nx\nthree",
		"a;\x1b\rb;\rnext":                             "a;\nb;",
		"a\tb\r\t\tc":                                  "a\tb\n\t\tc",
		pasteStart + "a;\r\n\t\x03\x1b[A\r" + pasteEnd: "a;\n\t\x03\x1b[A\n",
		"a\x1b[15~\x1bxb\xff\x1b":                      "ab\xff",
		"half\x03more":                                 "",
		up:                                             "two\nlines;",
		up + up + up:                                   "first;",
		up + left + up + "!":                           "two!\nlines;",
		"new" + up + up + down + down + down:           "new",
		"\x12FIR\x05!":                                 "first;!",
		"\x12s\x12\r":                                  "first;",
		"new\x12s\x07":                                 "new",
	} {
		if got := typeKeys(t, keys, "first;", "two\nlines;"); got != want {
			t.Errorf("%q: got %q, want %q", keys, got, want)
		}
	}
}

func TestLayoutCountsCells(t *testing.T) {
	l := view{"> ", "- ", "abc日本\n\t\x1b", len("abc")}.layOut(6)
	var rows []string
	for _, r := range l.rows {
		rows = append(rows, string(r.text))
	}
	if !slices.Equal(rows, []string{"> abc ", "日本", "-     ", "\uFFFD"}) || l.cursor != (place{1, 0}) || l.end != (place{3, 1}) {
		t.Errorf("got %q with the cursor at %v and the end at %v", rows, l.cursor, l.end)
	}
}

func TestTheScreenShowsOnlyTheRowsAroundTheCursor(t *testing.T) {
	var out strings.Builder
	s := screen{out: &out, size: func() (int, int) { return 10, 2 }}
	for _, step := range []struct {
		view view
		want string
	}{
		{view{text: "a\nb\nc", cursor: 5}, "b\nc"},
		{view{text: "a\nb\ncd", cursor: 6}, "d"},
		{view{text: "a\nb\ncd", cursor: 1}, "\x1b[1A" + eraseBelow + "a\nb\r\x1b[1A\x1b[1C"},
	} {
		out.Reset()
		if err := s.draw(step.view); err != nil || out.String() != step.want {
			t.Fatalf("%+v: got %q, %v", step.view, &out, err)
		}
	}
}
