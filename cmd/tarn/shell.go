package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/client"
)

const (
	prompt         = "tarn> "
	continuePrompt = "   -> "

	// lineRunesMax is where the line editor starts to drop what is typed.
	lineRunesMax = 4096
	ctrlC        = 3
)

var (
	errLongLine = errors.New("a line in the shell has fewer than 4096 characters; break it up, or use tarn sql -f")
	errCleared  = errors.New("the statement was cleared")
)

// shell runs statements as they are typed. Ctrl-C ends the present one, not the shell.
func shell(c *client.Client, out output) error {
	notef("End each statement with a semicolon. Ctrl-D or \\q leaves.")
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	e := newEditor(os.Stdin, os.Stderr)
	for text := ""; ; {
		if e.SetPrompt(prompt); text != "" {
			e.SetPrompt(continuePrompt)
		}
		line, err := e.nextRaw(ctx)
		word := strings.ToLower(strings.Trim(line, "; \t"))
		switch {
		case err == io.EOF || ctx.Err() != nil || text == "" && slices.Contains([]string{`\q`, "quit", "exit"}, word):
			return nil
		case err == errLongLine || err == errCleared:
			notef("%v", err)
			text = ""
		case err != nil:
			return err
		case text != "" || strings.TrimSpace(line) != "":
			text += line + "\n"
		}
		if syntax.Complete(text) {
			running, stop := signal.NotifyContext(ctx, os.Interrupt)
			if err := execute(running, c, out, text); err != nil {
				notef("error: %v", err)
			}
			stop()
			text = ""
		}
	}
}

// editor mends the places where term.Terminal would alter a statement, or quit.
type editor struct {
	*term.Terminal
	in      io.Reader
	cleared bool
}

func newEditor(in io.Reader, out io.Writer) *editor {
	e := &editor{in: in}
	e.Terminal = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{e, out}, prompt)
	e.AutoCompleteCallback = func(line string, at int, key rune) (string, int, bool) {
		if key != '\t' {
			return "", 0, false
		}
		return line[:at] + "\t" + line[at:], at + 1, true
	}
	return e
}

// Read gives one key at a time, and turns Ctrl-C into the end of a line that next discards.
func (e *editor) Read(p []byte) (int, error) {
	n, err := e.in.Read(p[:1])
	if n == 1 && p[0] == ctrlC {
		p[0], e.cleared = '\r', true
	}
	return n, err
}

func (e *editor) next() (string, error) {
	e.cleared = false
	line, err := e.ReadLine()
	switch {
	case e.cleared:
		return "", errCleared
	case utf8.RuneCountInString(line) >= lineRunesMax:
		return "", errLongLine
	}
	return line, err
}

// nextRaw keeps the terminal raw only while a line is edited.
func (e *editor) nextRaw(ctx context.Context) (string, error) {
	fd := int(os.Stdin.Fd())
	state, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = e.SetSize(width, height) // fails only in writing, as ReadLine then will
	}
	lines := make(chan string, 1)
	err = untilInterrupted(ctx, func() error {
		line, err := e.next()
		lines <- line
		return err
	})
	if err := cmp.Or(term.Restore(fd, state), err); err != nil {
		return "", err
	}
	return <-lines, nil
}
