package main

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// blockedOutputMax is how long, after an interrupt, output may block before it is abandoned.
const blockedOutputMax = time.Second

var errOutputStalled = errors.New("interrupted while nothing was reading the output")

// interruptible lets an interrupt end a command whose reader has stalled. After its error
// nothing more may be written.
type interruptible struct {
	ctx context.Context
	io.Writer
}

// IsTerminal has CSV escape its control characters.
func (w interruptible) IsTerminal() bool {
	file, ok := w.Writer.(*os.File)
	return ok && isTerminal(file)
}

func (w interruptible) Write(p []byte) (int, error) {
	done := make(chan error, 1)
	var written atomic.Int64
	go func() {
		// In pieces that a pipe can hold, to tell a slow reader from one that has stalled.
		var err error
		for piece := range slices.Chunk(p, 64<<10) {
			if _, err = w.Writer.Write(piece); err != nil {
				break
			}
			written.Add(int64(len(piece)))
		}
		done <- err
	}()
	var giveUp <-chan time.Time
	var seen int64
	for interrupted := w.ctx.Done(); ; {
		select {
		case err := <-done:
			if err != nil {
				return 0, err
			}
			return len(p), nil
		case <-interrupted:
			interrupted, giveUp, seen = nil, time.After(blockedOutputMax), written.Load()
		case <-giveUp:
			if written.Load() == seen {
				return 0, errOutputStalled
			}
			giveUp, seen = time.After(blockedOutputMax), written.Load()
		}
	}
}

// untilUnread also ends once standard output is a pipe that nobody reads, which an idle
// command would otherwise not find out.
func untilUnread(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancel(ctx)
	go func() {
		for stdout := []unix.PollFd{{Fd: 1}}; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			if _, err := unix.Poll(stdout, 0); err == nil && stdout[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
				stop()
			}
		}
	}()
	return ctx, stop
}

// untilInterrupted abandons work that is stuck reading its input. The process ends soon after.
func untilInterrupted(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// interruptibleInput is for a pipe or terminal, whose reads nothing else ends. After an error nothing more may be read.
type interruptibleInput struct {
	ctx  context.Context
	file *os.File
}

func (in interruptibleInput) Read(p []byte) (int, error) {
	var n int
	if err := untilInterrupted(in.ctx, func() (err error) { n, err = in.file.Read(p); return err }); err != nil {
		return 0, err
	}
	return n, nil
}
