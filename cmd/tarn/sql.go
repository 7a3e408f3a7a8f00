package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/client"
)

func newSQL() *cobra.Command {
	cmd := &cobra.Command{
		Use:   `sql ["STATEMENT; …" | -f FILE]`,
		Short: "Run SQL statements, or open a shell",
		Long: `Run SQL statements in order, up to the first that fails. With neither statements nor a
file, read them from standard input, or on a terminal open a shell.

Statements: CREATE and DROP of STREAM and DATABASE; ALTER STREAM … SET; INSERT INTO … VALUES;
DESCRIBE; SHOW STREAMS, DATABASES, NODES, GROUPS, PARTITIONS and CREATE; DROP GROUP.`,
		Example: `  tarn sql "CREATE STREAM clicks (ts TIMESTAMP, page STRING) WITH ('partitions' = '4', 'key' = 'page')"
  tarn sql "INSERT INTO clicks VALUES (now(), '/home'); SHOW PARTITIONS FROM clicks"
  tarn sql -f schema.sql`,
		Args: takes(0, 1),
	}
	out := addOutput(cmd)
	file := cmd.Flags().StringP("file", "f", "", "read statements from `FILE`, or - for standard input")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && *file != "" {
			return usagef("give statements or --file, not both")
		}
		in, err := openInput(*file)
		if err != nil {
			return err
		}
		defer in.Close() //nolint:errcheck // only read
		ctx := cmd.Context()
		return withClient(ctx, func(c *client.Client) error {
			switch {
			case len(args) > 0:
				return execute(ctx, c, out, args[0])
			case *file == "" && isTerminal(in):
				return shell(c, out)
			}
			return untilInterrupted(ctx, func() error { return executeScript(ctx, c, out, in) })
		})
	}
	return cmd
}

// openInput takes "" and "-" for standard input.
func openInput(path string) (*os.File, error) {
	if path == "" || path == "-" {
		return os.Stdin, nil
	}
	return os.Open(path)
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

// execute prints what the statements before a failed one gave. A closed pipe neither hides
// that failure nor stops a script.
func execute(ctx context.Context, c *client.Client, out output, sql string) error {
	results, err := c.Exec(ctx, sql)
	for _, result := range results {
		if result.Schema != nil {
			if printErr := out.print(result.Schema, result.Rows...); !errors.Is(printErr, syscall.EPIPE) {
				err = errors.Join(err, printErr)
			}
		}
		for _, notice := range result.Notices {
			notef("%s", notice)
		}
	}
	return err
}

// executeScript sends a script whole, so that a syntax error anywhere stops all of it. One
// too long for that goes in parts, cut at lines that end a statement.
func executeScript(ctx context.Context, c *client.Client, out output, in io.Reader) error {
	lines := bufio.NewReader(in)
	for start := 1; ; {
		window, err := io.ReadAll(io.LimitReader(lines, syntax.StatementBytesMax))
		if err != nil {
			return err
		}
		part := window
		if _, err := lines.Peek(1); err == nil {
			if part = wholeStatements(window); len(part) == 0 {
				return fmt.Errorf("line %d: no statement ends within the limit of 16 MiB", start)
			}
		}
		if err := execute(ctx, c, out, string(part)); err != nil && start > 1 {
			return fmt.Errorf("counting from line %d: %w", start, err)
		} else if _, end := lines.Peek(1); err != nil || end != nil {
			return err
		}
		start += bytes.Count(part, []byte("\n"))
		lines = bufio.NewReader(io.MultiReader(bytes.NewReader(bytes.Clone(window[len(part):])), lines))
	}
}

// wholeStatements returns a long prefix that ends a statement, or nothing.
func wholeStatements(text []byte) []byte {
	// Each try reads the whole prefix, so semicolons inside strings are skipped in growing steps.
	for step := 0; ; step = 2*step + 1 {
		text = text[:bytes.LastIndexByte(text[:max(0, len(text)-step)], ';')+1]
		if len(text) == 0 || syntax.Complete(string(text)) {
			return text
		}
	}
}
