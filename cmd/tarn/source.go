package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/tarnstore/tarn/rpc/format"
	"github.com/tarnstore/tarn/rpc/transfer"
)

// skipsShownMax keeps a file of bad rows from flooding the terminal.
const skipsShownMax = 10

// source is the input of the write command.
type source struct {
	file         *os.File
	name, format string
	// A regular file is read twice, both times from start and for size bytes, even if it grows.
	start, size int64 // -1 for any other

	skip    bool
	skipped int64
	rejects *os.File
	bar     atomic.Pointer[progressbar.ProgressBar]
}

func openSource(path, inputFormat string, skip bool) (*source, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	s := &source{file: file, name: path, format: inputFormat, skip: skip, size: -1}
	if file == os.Stdin {
		s.name = "standard input"
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a directory, not a file", s.name)
	}
	if err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		s.start, err = file.Seek(0, io.SeekCurrent)
		s.size = info.Size() - s.start
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return s, nil
}

func (s *source) listRejectsIn(path string) (err error) {
	input, inputErr := s.file.Stat()
	if existing, err := os.Stat(path); err == nil && inputErr == nil && os.SameFile(input, existing) {
		return usagef("--rejects names the input itself")
	}
	s.rejects, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	return err
}

func (s *source) close() error {
	if s.rejects == nil {
		return s.file.Close()
	}
	return errors.Join(s.file.Close(), s.rejects.Close())
}

func (s *source) input() transfer.Input {
	in := transfer.Input{Name: s.name, Format: s.format, Size: s.size, Open: s.open}
	if s.skip {
		in.Skip = s.reject
	}
	return in
}

func (s *source) open(ctx context.Context, last bool) (in io.Reader, _ error) {
	if in = (interruptibleInput{ctx, s.file}); s.size >= 0 {
		in = io.NewSectionReader(s.file, s.start, s.size)
	}
	if isTerminal(os.Stderr) && !isTerminal(s.file) {
		in = io.TeeReader(in, s.startProgress(map[bool]string{false: "checking", true: "writing"}[last]))
	}
	return in, nil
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

func (s *source) reject(bad *format.RowError) error {
	if s.skipped++; s.skipped <= skipsShownMax {
		notef("skipped %v", bad)
	}
	if s.rejects == nil {
		return nil
	}
	encoder := json.NewEncoder(s.rejects)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(struct {
		Line   int    `json:"line"`
		Reason string `json:"reason"`
		Row    string `json:"row"`
	}{bad.Line, bad.Err.Error(), string(bad.Raw)})
}

// progressWriter ignores a bar's errors, which are no reason to stop a write.
type progressWriter struct{ bar *progressbar.ProgressBar }

func (w progressWriter) Write(p []byte) (int, error) {
	_ = w.bar.Add(len(p))
	return len(p), nil
}

func (s *source) startProgress(activity string) io.Writer {
	s.endProgress()
	bar := progressbar.NewOptions64(s.size,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(activity), progressbar.OptionShowBytes(true),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())
	s.bar.Store(bar)
	return progressWriter{bar}
}

func (s *source) endProgress() {
	if bar := s.bar.Swap(nil); bar != nil {
		_ = bar.Finish()
	}
}
