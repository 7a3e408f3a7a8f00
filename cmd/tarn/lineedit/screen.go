package lineedit

import (
	"fmt"
	"io"
	"strings"
)

const (
	// eraseBelow starts in the second column, as some terminals would save a screen that is
	// erased from its corner to their scrollback.
	eraseBelow = "\r \x1b[J\r"
	eraseAll   = "\x1b[H\x1b[2J"
	bell       = "\a"
)

// screen keeps a terminal showing the latest view.
type screen struct {
	out   io.Writer
	size  func() (width, height int)
	shown drawing
}

// drawing is what is on the terminal. The zero drawing is nothing, at the start of a row.
type drawing struct {
	view        view
	width       int
	text        string
	top         int // the first row of the layout that is shown
	cursorRow   int // counted from top
	cursorAtEnd bool
}

func (s *screen) write(text string) error {
	_, err := io.WriteString(s.out, text)
	return err
}

// draw shows the rows around the cursor, since it could not return to any that scrolled away.
func (s *screen) draw(v view) error {
	width, height := s.size()
	l := v.layOut(width)
	top := min(s.shown.top, l.cursor.row, max(0, len(l.rows)-height))
	top = max(top, l.cursor.row-height+1)
	return s.show(v, l, top, min(len(l.rows), top+height))
}

// leave shows all of a view, for good, and moves below it.
func (s *screen) leave(v view) error {
	width, _ := s.size()
	v.cursor = len(v.text)
	l := v.layOut(width)
	err := s.show(v, l, 0, len(l.rows))
	if s.shown = (drawing{}); err != nil || l.end.column == 0 {
		return err
	}
	return s.write("\n")
}

func (s *screen) clear() error {
	s.shown = drawing{}
	return s.write(eraseAll)
}

func (s *screen) show(v view, l *layout, top, bottom int) error {
	old := s.shown
	s.shown = drawing{v, l.width, join(l.rows[top:bottom]), top, l.cursor.row - top, l.cursor == l.end}
	var out string
	if added, grown := strings.CutPrefix(s.shown.text, old.text); old.text == "" || grown && old.cursorAtEnd && old.width == l.width {
		out = added
	} else {
		if old.width != l.width { // the terminal has wrapped the old text anew
			old.cursorRow = max(0, old.view.layOut(l.width).cursor.row-old.top)
		}
		out = move(old.cursorRow, 'A') + eraseBelow + s.shown.text
	}
	if !s.shown.cursorAtEnd {
		out += "\r" + move(bottom-1-l.cursor.row, 'A') + move(l.cursor.column, 'C')
	}
	return s.write(out)
}

// move goes up with 'A', and right with 'C'.
func move(steps int, direction byte) string {
	if steps == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%d%c", steps, direction)
}
