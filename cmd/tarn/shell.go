package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/client"
)

const (
	prompt         = "tarn> "
	continuePrompt = "   -> "
)

// shell runs statements as they are typed. Ctrl-C ends the running one, not the shell.
func shell(c *client.Client, out output) error {
	notef("End each statement with a semicolon. Ctrl-D or \\q leaves.")
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, prompt)
	for text := ""; ; {
		line, err := readLine(editor)
		word := strings.ToLower(strings.Trim(line, "; \t"))
		if err == io.EOF || text == "" && slices.Contains([]string{`\q`, "quit", "exit"}, word) {
			return nil
		} else if err != nil {
			return err
		}
		if text += line + "\n"; strings.TrimSpace(text) != "" && !syntax.Complete(text) {
			editor.SetPrompt(continuePrompt)
			continue
		}
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		if err := execute(ctx, c, out, text); err != nil {
			notef("error: %v", err)
		}
		stop()
		text = ""
		editor.SetPrompt(prompt)
	}
}

// readLine keeps the terminal raw only while a line is edited.
func readLine(editor *term.Terminal) (string, error) {
	fd := int(os.Stdin.Fd())
	state, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = editor.SetSize(width, height) // fails only in writing, as ReadLine then will
	}
	line, err := editor.ReadLine()
	if restoreErr := term.Restore(fd, state); restoreErr != nil {
		return "", errors.Join(err, restoreErr)
	}
	return line, err
}
