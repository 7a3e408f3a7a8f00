package main

import (
	"context"
	"errors"
	"fmt"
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
		Long: `Store rows from CSV with a header, or from JSON lines. A missing column is null, and an
unknown one is an error. For a table, the column _op can give each row's kind: +I (the
default, which also updates), -U, +U or -D.

A regular file is checked in full before any row is stored. Piped rows are sent as they
come. When the command succeeds, every row is synced on a majority of the replicas.
A row that a table cannot merge, as after an overflow, fails its bucket's batch and the
rows after it there, and ends the command, also with --on-error skip. With --idempotency-key
the corrected input can then be written again.`,
		Example: `  tarn write weather weather.csv
  echo '{"page": "/home"}' | tarn write clicks
  tarn write clicks big.jsonl --idempotency-key import-2026-02-28
  tarn write clicks messy.csv --on-error skip --rejects bad-rows.jsonl`,
		Args: takes(1, 2),
	}
	inputFormat := addChoice(cmd, "format", "", "of the input (default guessed from its name and content)", format.Readable...)
	onError := addChoice(cmd, "on-error", "fail", "what to do with a row that does not fit", "fail", "skip")
	rejects := cmd.Flags().String("rejects", "", "with --on-error skip, list the skipped rows in `FILE`, as JSON lines")
	key := cmd.Flags().String("idempotency-key", "", "run again with the same `KEY` and input, store only what is missing")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if *key == "" && cmd.Flags().Changed("idempotency-key") {
			return usagef("--idempotency-key is empty")
		}
		if *rejects != "" && onError.value != "skip" {
			return usagef("--rejects needs --on-error skip")
		}
		in, err := openSource(append(args, "-")[1], inputFormat.value, onError.value == "skip")
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, in.close()) }()
		return withClient(cmd.Context(), func(c *client.Client) error {
			upload, err := transfer.NewUpload(cmd.Context(), c, args[0], *key)
			if err == nil && *rejects != "" {
				err = in.listRejectsIn(*rejects)
			}
			if err != nil {
				return err
			}
			return write(cmd.Context(), upload, in, args[0])
		})
	}
	return cmd
}

func write(ctx context.Context, upload *transfer.Upload, in *source, name string) error {
	defer context.AfterFunc(ctx, func() {
		time.Sleep(time.Second) // the command has usually ended by then
		notef("waiting for the rows already read to be stored; interrupt again to abandon them")
	})()
	if isTerminal(in.file) {
		notef("Type CSV with a header, or JSON lines; Ctrl-D ends.")
	}
	tally, err := upload.Run(ctx, in.input())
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
	notef("stored %s in %s%s", count(tally.Stored, "row"), name, rest)
	return nil
}
