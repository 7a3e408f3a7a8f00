package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/rpc/format"
)

// blockedOutputMax is how long, after an interrupt, output may block before it is abandoned.
const blockedOutputMax = time.Second

// choice is a flag with a few possible values.
type choice struct {
	value   string
	allowed []string
	refused map[string]string // reasons, for values that other commands take
}

func addChoice(cmd *cobra.Command, name, initial, usage string, allowed ...string) *choice {
	c := &choice{value: initial, allowed: allowed}
	cmd.Flags().Var(c, name, usage)
	return c
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if value = strings.ToLower(value); c.refused[value] != "" {
		return errors.New(c.refused[value])
	} else if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("it must be one of %s%s", strings.Join(c.allowed, ", "), suggest.Hint(value, c.allowed))
	}
	c.value = value
	return nil
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// output is how a command prints its results.
type output struct{ flag *choice }

func addOutput(cmd *cobra.Command) output {
	flag := addChoice(cmd, "format", "", "of the output (default table on a terminal, else jsonl)", "table", "csv", "jsonl")
	flag.refused = map[string]string{"parquet": "only read, changes and get write Parquet; choose table, csv or jsonl"}
	return output{flag}
}

// addExport is addOutput for a command whose one result, of the dataset that its first
// argument names, can also be a Parquet file.
func addExport(cmd *cobra.Command) output {
	o := addOutput(cmd)
	o.flag.allowed, o.flag.refused = append(o.flag.allowed, "parquet"), nil
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if !o.parquet() {
			return nil
		} else if isTerminal(os.Stdout) {
			return usagef("Parquet is not for a terminal; send it to a file, such as: %s %s --format parquet > %s.parquet",
				cmd.CommandPath(), strings.Join(args, " "), args[0])
		}
		// Readers would apply the new footer to the old bytes.
		if info, err := os.Stdout.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			return usagef("the output file is not empty, and Parquet cannot be appended; use > and not >>")
		}
		return nil
	}
	return o
}

func (o output) parquet() bool { return o.flag.value == "parquet" }

func (o output) format() string {
	switch {
	case o.flag.value != "":
		return o.flag.value
	case isTerminal(os.Stdout):
		return "table"
	}
	return "jsonl"
}

func (o output) print(schema *row.Schema, rows ...row.Row) error {
	w, err := format.NewWriter(interruptible{context.Background(), os.Stdout}, o.format(), schema)
	if err != nil {
		return err
	}
	for _, r := range rows {
		if err := w.Write(r); err != nil {
			return err
		}
	}
	return w.Close()
}

// figure is one column of a one-row result.
type figure struct {
	name  string
	value any // a bool, int, int64, float64, string or []string
}

func (o output) printFigures(figures ...figure) error {
	var fields []row.Field
	var values []any
	for _, f := range figures {
		t := row.Type{Kind: row.KindString}
		switch f.value.(type) {
		case bool:
			t.Kind = row.KindBoolean
		case int, int64:
			t.Kind = row.KindBigInt
		case float64:
			t.Kind = row.KindDouble
		case []string:
			t = row.Type{Kind: row.KindArray, Elem: &row.Type{Kind: row.KindString}}
		}
		fields, values = append(fields, row.Field{Name: f.name, Type: t}), append(values, f.value)
	}
	schema, err := row.NewResultSchema(fields)
	if err != nil {
		return err
	}
	encoded, err := schema.Append(nil, values)
	if err != nil {
		return err
	}
	r, _, err := schema.Next(encoded)
	if err != nil {
		return err
	}
	return o.print(schema, r)
}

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

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
