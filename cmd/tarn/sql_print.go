package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/format"
)

// flushDelay is how long a row may wait to be shown. A result that is complete by then
// gets a table whose columns fit it exactly.
const flushDelay = 200 * time.Millisecond

var errUnread = errors.New("nothing is reading the output")

// execute prints the results of statements as they arrive, and also those before an error.
func execute(ctx context.Context, c *client.Client, out output, sql string) error {
	return executeReporting(ctx, c, out, sql, func(client.ResultPart, int64) {})
}

// executeReporting calls done with the last part of each statement that succeeds, and its
// number of rows.
//
// A closed pipe ends the last statement, once that is only giving rows. Any before it are
// read to their end, since to cancel one would leave it open whether the next had run.
func executeReporting(ctx context.Context, c *client.Client, out output, sql string, done func(last client.ResultPart, rows int64)) error {
	unread, markUnread := untilUnread(context.Background())
	defer markUnread()
	running, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	statements := sync.OnceValue(func() int {
		parsed, _ := syntax.Parse(sql) // if only the server can parse them, none counts as the last
		return len(parsed)
	})

	p := &resultPrinter{ctx: ctx, format: out.format(), markUnread: markUnread}
	var rows int64
	for part, err := range c.Query(running, sql) {
		if errors.Is(err, errUnread) {
			break
		}
		if err == nil {
			err = p.print(part)
		}
		if err != nil {
			return cmp.Or(err, p.finish())
		}
		if rows == 0 && len(part.Rows) > 0 && !part.Done {
			context.AfterFunc(unread, func() {
				if running.Err() == nil && part.Statement == statements()-1 {
					cancel(errUnread)
				}
			})
		}
		if rows += int64(len(part.Rows)); part.Done {
			done(part, rows)
			rows = 0
		}
	}
	return p.finish()
}

// resultPrinter writes one result after another to standard output.
type resultPrinter struct {
	ctx        context.Context
	format     string
	markUnread func()

	mu      sync.Mutex    // guards the rest, against flush
	writer  format.Writer // nil between results
	flusher *time.Timer   // set while rows wait to be shown
	notices []string      // they follow their statement's rows
	err     error         // from writing; nothing is written after it
}

func (p *resultPrinter) print(part client.ResultPart) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notices = append(p.notices, part.Notices...)
	if p.err == nil && p.writer == nil && part.Schema != nil {
		p.writer, p.err = format.NewWriter(interruptible{p.ctx, os.Stdout}, p.format, part.Schema)
	}
	for i := 0; i < len(part.Rows) && p.err == nil; i++ {
		if p.err = p.writer.Write(part.Rows[i]); p.ctx.Err() != nil && i+1 < len(part.Rows) {
			return context.Cause(p.ctx)
		}
	}
	if p.flusher == nil && len(part.Rows) > 0 {
		p.flusher = time.AfterFunc(flushDelay, p.flush)
	}
	if part.Done {
		p.finishLocked()
	}
	return p.failureLocked()
}

func (p *resultPrinter) flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.flusher = nil; p.writer != nil && p.err == nil {
		p.err = p.writer.Flush()
	}
}

// finish ends a result that was cut short, if there is one.
func (p *resultPrinter) finish() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finishLocked()
	return p.failureLocked()
}

func (p *resultPrinter) finishLocked() {
	if p.flusher != nil {
		p.flusher.Stop()
	}
	if p.writer != nil && p.err == nil {
		p.err = p.writer.Close()
	}
	for _, notice := range p.notices {
		notef("%s", notice)
	}
	p.writer, p.flusher, p.notices = nil, nil, nil
}

// failureLocked does not count a closed pipe.
func (p *resultPrinter) failureLocked() error {
	if errors.Is(p.err, syscall.EPIPE) {
		p.markUnread()
		return nil
	}
	return p.err
}
