package main

import (
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/transfer"
)

func newRead() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "read NAME",
		Short: "Print a stream's rows, or a table's current rows",
		Long: `Print a stream's rows, from the earliest to the end as of now. Rows of one partition, and
so of one key, come in order. Of a table, print the current rows, bucket by bucket; for the
flags other than --limit and --format, see tarn changes.

With --group, resume from that group's position and commit it as rows are printed. Readers
in one group share the partitions. After a clean exit the position is just past the rows
printed. After a crash, or a hand-over while the output is blocked, some rows come again;
none is lost.

If the columns change meanwhile, JSON lines take up the new ones. The other formats keep
those that they started with, and stop at a row that no longer fits them.

With --format parquet, write one file, which is valid only if the command succeeds. With
--follow, an interrupt or --limit finishes it. It cannot be combined with --group.`,
		Example: `  tarn read clicks --limit 10
  tarn read clicks --from 2026-02-28T08:00:00Z --format csv > clicks.csv
  tarn read users --format parquet > users.parquet
  tarn read clicks --from 15m --meta
  tarn read clicks --follow --group exporter | ./export`,
	}
	return withDownload(cmd, new(transfer.Download), "earliest|latest|TIME")
}

func newChanges() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "changes NAME",
		Short: "Print a table's changelog",
		Long: `Print a table's changelog, each row with its "_op": +I, -U, +U or -D. The table's
changelog-producer decides what it holds. The changes of one key come in order.

The flags are those of tarn read. With --from current, print the current rows, as +I, and then
the changes from exactly that point. Under full-compaction that is the last period's end.`,
		Example: `  tarn changes users --follow
  tarn changes users --from current --follow | tarn write users_copy
  tarn changes users --follow --group exporter | ./export`,
	}
	return withDownload(cmd, &transfer.Download{Changes: true}, "earliest|latest|current|TIME")
}

func withDownload(cmd *cobra.Command, d *transfer.Download, starts string) *cobra.Command {
	out, f := addExport(cmd), cmd.Flags()
	cmd.Args, d.Dashes, d.Notice, d.Missed = takes(1, 1), "--", notef, notef
	f.StringVar(&d.From, "from", "earliest", "where to start: `"+starts+"`. TIME is that of arrival, in UTC unless it has an offset, or an age such as 15m or 7d")
	f.BoolVar(&d.Follow, "follow", false, "keep printing rows as they are stored")
	f.StringVar(&d.Group, "group", "", "resume from, and commit, the position of the consumer group `NAME`")
	f.Int64Var(&d.Limit, "limit", 0, "stop after `N` rows")
	f.BoolVar(&d.Meta, "meta", false, "add the columns _partition, _offset and _timestamp")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if d.Format = out.format(); !f.Changed("limit") {
			d.Limit = math.MaxInt64
		}
		if err := refuseEmpty(cmd, "group"); err != nil {
			return err
		} else if err := d.Check(); err != nil {
			return usageError{err}
		}
		if d.Group != "" && f.Changed("from") {
			notef("--from applies only if group %s has no position yet", d.Group)
		}
		return withClient(cmd.Context(), func(c *client.Client) error {
			reading, stop := untilUnread(cmd.Context())
			defer stop()
			err := d.Run(reading, c, args[0], interruptible{reading, os.Stdout})
			switch wrong, isWrong := errors.AsType[*transfer.WrongKind](err); {
			case isWrong && d.Changes:
				return fmt.Errorf("%s is a stream, and only a table has changes; use tarn read", wrong.Name)
			case isWrong:
				return usagef("%s is a table, whose current rows have no position; use these flags with tarn changes, such as: tarn changes %[1]s --from current --follow", wrong.Name)
			case errors.Is(err, client.ErrCanceled) && cmd.Context().Err() == nil: // nobody reads the output
				return nil
			case err == nil && cmd.Context().Err() != nil && !d.Follow:
				return errors.New("interrupted before the end")
			}
			return err
		})
	}
	return cmd
}
