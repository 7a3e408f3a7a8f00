// Package lineedit reads entries of one or more lines from a terminal, with Emacs keys,
// history and completion. It is not public API.
//
// Pasted text is never altered, whatever its length and whether or not the terminal marks
// pastes, and nothing is written to standard output. Package x/term cuts lines at 4,096
// characters, and readline libraries take a pasted tab for a request to complete.
package lineedit

import (
	"context"
	"errors"
	"io"
	"os"
)

// Config is what an Editor needs to know about its language.
type Config struct {
	// Prompt comes before an entry's first line, and ContinuePrompt before the others. Both are ASCII.
	Prompt, ContinuePrompt string
	// Finished reports whether Enter ends the entry, and does not just start a new line.
	Finished func(text string) bool
	// Complete answers Tab, with the cursor as an offset in text. With nil, a tab is typed.
	Complete func(text string, cursor int) *Completion
	History  *History
}

// Editor owns a terminal's input until it is closed.
type Editor struct {
	Config
	modes  *modes
	keys   keyboard
	screen screen
	buffer

	recalled int    // how far back in the history the text is from; 0 for a new entry
	draft    string // the new entry, while an older one is shown
}

// Open starts to edit what is typed at in, showing it on out.
func Open(in, out *os.File, config Config) (*Editor, error) {
	m, err := saveModes(int(in.Fd()))
	if err != nil {
		return nil, err
	}
	return &Editor{Config: config, modes: m, keys: keyboard{fd: m.fd}, screen: screen{out: out, size: m.size}}, nil
}

// Close leaves the terminal as Open found it.
func (e *Editor) Close() error { return e.modes.restore() }

// Width is the terminal's, in cells.
func (e *Editor) Width() int {
	width, _ := e.modes.size()
	return width
}

// DiscardInput forgets what was typed ahead, as the terminal does on an interrupt.
func (e *Editor) DiscardInput() { e.keys.unread = nil }

// Read returns the next entry, which is empty after Ctrl-C, or io.EOF after Ctrl-D.
// Between calls, Ctrl-C is a signal, and other keys wait unseen for the next call.
func (e *Editor) Read(ctx context.Context) (string, error) {
	if err := e.enter(); err != nil {
		return "", err
	}
	e.set("")
	e.recalled = 0
	err := e.edit(ctx)
	return e.String(), errors.Join(err, e.screen.write(pasteMarksOff), e.modes.hold())
}

func (e *Editor) enter() error { return errors.Join(e.modes.edit(), e.screen.write(pasteMarksOn)) }

func (e *Editor) edit(ctx context.Context) error {
	for {
		k, err := e.nextKey(ctx, e.view)
		if err == nil && k.name == "ctrl-r" {
			k, err = e.search(ctx)
		}
		switch {
		case err != nil:
			return errors.Join(err, e.leave(""))
		case k.name == "enter" && e.Finished(e.String()):
			return e.leave("")
		case k.name == "ctrl-d" && len(e.text) == 0:
			return errors.Join(io.EOF, e.leave(""))
		case k.name == "ctrl-c":
			defer e.set("")
			return e.leave("^C")
		}
		if err := e.press(k); err != nil {
			return err
		}
	}
}

// nextKey draws only when no key is waiting, so a long paste is not drawn once for each character.
func (e *Editor) nextKey(ctx context.Context, current func() view) (key, error) {
	if !e.keys.ready(0) {
		if err := e.screen.draw(current()); err != nil {
			return key{}, err
		}
	}
	return e.keys.next(ctx)
}

func (e *Editor) view() view { return view{e.Prompt, e.ContinuePrompt, e.String(), e.cursor} }

// leave shows the whole entry, with a mark after it, and moves below it.
func (e *Editor) leave(mark string) error {
	v := e.view()
	v.text += mark
	return e.screen.leave(v)
}

func (e *Editor) press(k key) error {
	switch k.name {
	case "":
		e.insert(k.text)
	case "enter", "alt-enter":
		e.insert("\n")
	case "tab":
		return e.complete()
	case "up", "ctrl-p":
		if e.browsing() || !e.lineUp() {
			e.recall(e.recalled + 1)
		}
	case "down", "ctrl-n":
		if !e.lineDown() {
			e.recall(e.recalled - 1)
		}
	case "ctrl-l":
		return e.screen.clear()
	case "ctrl-z":
		return errors.Join(e.leave(""), e.screen.write(pasteMarksOff), e.modes.suspend(), e.enter())
	default:
		e.apply(k.name)
	}
	return nil
}
