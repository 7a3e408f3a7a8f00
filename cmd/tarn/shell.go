package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/tarnstore/tarn/cmd/tarn/lineedit"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/client"
)

const shellHelp = statementsHelp + `

End each statement with a semicolon.
  Tab                complete a keyword, function or name
  Up, Down, Ctrl-R   recall or search earlier statements
  Alt-Enter          start a new line, even in a finished statement
  Ctrl-C             cancel the running statement, or clear what was typed
  \? or help         show this
  \q or Ctrl-D       leave`

// shell runs statements as they are typed. Ctrl-C ends the present one, not the shell.
func shell(c *client.Client, out output) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	// Between statements too, an interrupt must not kill the shell with the terminal in its modes.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)

	screen, names, history := os.Stderr, &catalogNames{client: c}, lineedit.LoadHistory(historyPath())
	if !isTerminal(screen) {
		screen = os.Stdin
	}
	editor, err := lineedit.Open(os.Stdin, screen, lineedit.Config{
		Prompt: "tarn> ", ContinuePrompt: "   -> ", Finished: isFinished, History: history,
		Complete: func(text string, cursor int) *lineedit.Completion { return complete(ctx, names, text, cursor) },
	})
	if err != nil {
		return err
	}
	defer editor.Close() //nolint:errcheck // fails only if the terminal is gone
	notef(`End each statement with a semicolon. \? gives help, and Ctrl-D or \q leaves.`)
	for {
		text, err := editor.Read(ctx)
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		switch command := shellCommand(text); command {
		case `\q`:
			return nil
		case `\?`:
			notef("%s", shellHelp)
		case "":
			if strings.TrimSpace(text) != "" {
				history.Add(text)
				runTyped(ctx, c, out, editor, text)
				names.forget()
			}
		default:
			notef(`error: unknown command %s; \? gives help`, syntax.Excerpt(command))
		}
	}
}

// shellCommand returns the command that text is, by its usual name, or "" for SQL.
func shellCommand(text string) string {
	text = strings.Trim(text, "; \t\n")
	if len(text) > len("help") && text[0] != '\\' {
		return ""
	}
	switch strings.ToLower(text) {
	case "quit", "exit", `\quit`:
		return `\q`
	case "help", "?", `\h`, `\help`:
		return `\?`
	}
	if strings.HasPrefix(text, `\`) {
		return text
	}
	return ""
}

func isFinished(text string) bool {
	// Looking for a semicolon first spares a long paste from being scanned at each of its lines.
	return strings.TrimSpace(text) == "" || shellCommand(text) != "" || strings.Contains(text, ";") && syntax.Complete(text)
}

// historyPath is empty if there is to be no file.
func historyPath() string {
	if path, set := os.LookupEnv("TARN_HISTORY"); set {
		return path
	}
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "tarn", "history")
}

// runTyped says how each statement went.
func runTyped(ctx context.Context, c *client.Client, out output, editor *lineedit.Editor, sql string) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	started := time.Now()
	err := executeReporting(ctx, c, out, sql, func(last client.ResultPart, rows int64) {
		outcome := "done"
		if last.Schema != nil {
			outcome = count(rows, "row")
		}
		notef("%s in %s", outcome, spellDuration(time.Since(started)))
		started = time.Now()
	})
	switch {
	case err == nil:
	case ctx.Err() == nil:
		notef("error: %s", fitCaret(err.Error(), editor.Width()))
	case errors.Is(err, client.ErrOutcomeUnknown):
		notef("canceled after %s; %v", spellDuration(time.Since(started)), client.ErrOutcomeUnknown)
	default:
		notef("canceled after %s", spellDuration(time.Since(started)))
	}
	if ctx.Err() != nil {
		editor.DiscardInput()
	}
}

func spellDuration(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}
