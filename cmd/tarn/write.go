package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/format"
	"github.com/tarnstore/tarn/rpc/transfer"
)

func newWrite() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "write NAME [FILE|-]",
		Short: "Store rows from a file or standard input",
		Long: `Store rows from CSV or TSV, JSON, Debezium events, Avro or Parquet, plain or compressed with
gzip or zstd. A missing column is null, and an unknown one is an error. For a table, the column
_op can give each row's kind: +I (the default, which also updates), -U, +U or -D.

Separators, encodings, and spellings of numbers, dates and null are worked out, once for each
column, and reported. Where a file could be read in two ways, the message names the flag that
settles it.

A regular file is checked in full before any row is stored. Piped rows are sent as they
come. When the command succeeds, every row is synced on a majority of the replicas.
A row that a table cannot merge, as after an overflow, fails its bucket's batch and the
rows after it there, and ends the command, also with --on-error skip. With --idempotency-key
the corrected input can then be written again.`,
		Example: `  tarn write weather weather.csv --create --key location,date
  echo '{"page": "/home"}' | tarn write clicks
  tarn write clicks big.jsonl.gz --idempotency-key import-2026-02-28
  tarn write orders messy.csv --date-order dmy --on-error skip --rejects bad-rows.csv
  tarn write products changes.jsonl --format debezium-json`,
		Args: takes(1, 2),
	}
	var plan transfer.Plan
	options := format.Options{}
	for _, option := range format.ReadOptions {
		cmd.Flags().Var(readOption{option, options}, option.Name, option.Usage)
	}
	cmd.Flags().BoolVar(&plan.Create, "create", false, "if NAME does not exist, make it with the columns and types that the input has")
	cmd.Flags().StringSliceVar(&plan.PrimaryKey, "key", nil, "with --create, make a table whose primary key is `COL,...`")
	onError := addChoice(cmd, "on-error", "fail", "what to do with a row that does not fit", "fail", "skip")
	rejects := cmd.Flags().String("rejects", "", "with --on-error skip, keep the skipped rows and the reasons in `FILE`, to mend and write again")
	cmd.Flags().StringVar(&plan.IdempotencyKey, "idempotency-key", "", "run again with the same `KEY` and input, store only what is missing")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := refuseEmpty(cmd, "idempotency-key", "rejects"); err != nil {
			return err
		}
		switch plan.Dataset = args[0]; {
		case *rejects != "" && onError.value != "skip":
			return usagef("--rejects needs --on-error skip")
		case cmd.Flags().Changed("key") && (!plan.Create || len(plan.PrimaryKey) == 0):
			return usagef("--key needs --create, and at least one column")
		}
		path := "-"
		if len(args) > 1 {
			path = args[1]
		}
		if path == "" {
			return usagef("FILE is empty; give - for standard input")
		}
		in, err := openSource(path, options, onError.value == "skip")
		if errors.Is(err, fs.ErrNotExist) && isFile(plan.Dataset) {
			return usagef("the dataset's name comes before the file: tarn write %s %s", path, plan.Dataset)
		} else if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, in.close()) }()
		if *rejects != "" {
			if err := in.listRejectsIn(*rejects); err != nil {
				return err
			}
		}
		return withClient(cmd.Context(), func(c *client.Client) error { return write(cmd.Context(), c, in, plan) })
	}
	return cmd
}

// readOption is a flag that says how to read the input.
type readOption struct {
	format.Option
	values format.Options
}

func (o readOption) String() string         { return o.values[o.Name] }
func (o readOption) Type() string           { return strings.Join(o.Choices, "|") }
func (o readOption) Set(value string) error { return o.values.Set(o.Option, value) }

func write(ctx context.Context, c *client.Client, in *source, plan transfer.Plan) error {
	if isTerminal(in.file) {
		notef("Type CSV with a header, or JSON lines; Ctrl-D ends.")
	}
	plan.Defined = func(sql string) { in.notify(sql + ";") }
	upload, err := transfer.NewUpload(ctx, c, in.input(), plan)
	if in.endProgress(); errors.Is(err, client.ErrNotFound) && !plan.Create {
		return fmt.Errorf("%w\n--create makes a stream or table for the input", err)
	} else if err != nil {
		return err
	} else if err := in.emptyRejects(); err != nil {
		upload.Abandon()
		return err
	}
	defer context.AfterFunc(ctx, func() {
		time.Sleep(time.Second) // the command has usually ended by then
		notef("waiting for the rows already read to be stored; interrupt again to abandon them")
	})()
	tally, err := upload.Run()
	if in.endProgress(); err != nil {
		return fmt.Errorf("%w\n%s", err, upload.Describe(tally, err, "--idempotency-key"))
	}
	var rest string
	if tally.Before > 0 {
		rest += fmt.Sprintf("; an earlier run had stored %d", tally.Before)
	}
	if in.skipped > 0 {
		rest += "; skipped " + count(in.skipped, "bad row")
	}
	notef("stored %s in %s%s", count(tally.Stored, "row"), plan.Dataset, rest)
	return nil
}
