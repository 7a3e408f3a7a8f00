package main

import (
	"cmp"
	"context"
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
	file    *os.File
	name    string
	options format.Options
	// A regular file is read several times, always from start and for size bytes, even if it grows.
	start, size int64 // size is -1 for any other

	skip    bool
	skipped int64
	rejects *os.File
	bar     atomic.Pointer[progressbar.ProgressBar]
}

func openSource(path string, options format.Options, skip bool) (*source, error) {
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	s := &source{file: file, name: path, options: options, skip: skip, size: -1}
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
	s.rejects, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	return err
}

// emptyRejects waits until the dataset is found, so that a mistyped command loses no earlier rejects.
func (s *source) emptyRejects() error {
	if s.rejects == nil {
		return nil
	} else if info, err := s.rejects.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return s.rejects.Truncate(0)
}

func (s *source) close() error {
	if s.rejects == nil {
		return s.file.Close()
	}
	return errors.Join(s.file.Close(), s.rejects.Close())
}

func (s *source) input() transfer.Input {
	in := transfer.Input{Input: format.Input{Name: s.name, Options: s.options, Size: s.size, Flag: format.CommandFlag, Notify: s.notify}, OpenUntil: s.open}
	if s.skip {
		in.Skip = s.reject
	}
	return in
}

// notify keeps its line clear of the progress bar.
func (s *source) notify(notice string) {
	if bar := s.bar.Load(); bar != nil {
		_ = bar.Clear() // a bar's errors are no reason to stop a write
	}
	notef("%s", notice)
}

func (s *source) open(ctx context.Context, activity string) (io.Reader, error) {
	counted := progress{ctx: ctx}
	if activity != "" && isTerminal(os.Stderr) && !isTerminal(s.file) {
		counted.bar = s.startProgress(activity)
	}
	if s.size >= 0 {
		counted.Reader = io.NewSectionReader(s.file, s.start, s.size)
	} else {
		counted.Reader = interruptibleInput{ctx, s.file}
	}
	return counted, nil
}

func (s *source) reject(file *format.File, bad *format.RowError) error {
	if s.skipped++; s.skipped <= skipsShownMax {
		s.notify("skipped " + bad.Error())
	}
	if s.rejects == nil {
		return nil
	}
	_, err := s.rejects.Write(file.AppendReject(nil, bad))
	return err
}

// progress shows how much has been read. It ignores a bar's errors, which are no reason to stop a write.
type progress struct {
	io.Reader
	ctx context.Context
	bar *progressbar.ProgressBar
}

func (p progress) Read(b []byte) (int, error) { return p.count(p.Reader.Read(b)) }

// ReadAt is only for a regular file.
func (p progress) ReadAt(b []byte, offset int64) (int, error) {
	return p.count(p.Reader.(io.ReaderAt).ReadAt(b, offset))
}

func (p progress) count(n int, err error) (int, error) {
	if p.bar != nil {
		_ = p.bar.Add(n)
	}
	return n, cmp.Or(err, context.Cause(p.ctx))
}

func (s *source) startProgress(activity string) *progressbar.ProgressBar {
	s.endProgress()
	bar := progressbar.NewOptions64(s.size,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription(activity), progressbar.OptionShowBytes(true),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())
	s.bar.Store(bar)
	return bar
}

func (s *source) endProgress() {
	if bar := s.bar.Swap(nil); bar != nil {
		_ = bar.Finish()
	}
}
