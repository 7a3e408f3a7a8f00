package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/format"
)

const (
	pollRows = 4096
	// In a group, rows in hand hold up commits and hand-overs, so a slow consumer gets few at a time.
	printTimeMax = 250 * time.Millisecond
	// A consumer that drains its pipe in lumps can look stalled for many minutes.
	groupStallMax = time.Hour
)

type readCommand struct {
	changes      bool // the command is changes
	from, group  string
	follow, meta bool
	limit        int64
	out          output
}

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
	return (&readCommand{}).attach(cmd, "earliest|latest|TIME")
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
	return (&readCommand{changes: true}).attach(cmd, "earliest|latest|current|TIME")
}

func (r *readCommand) attach(cmd *cobra.Command, starts string) *cobra.Command {
	r.out, cmd.Args = addExport(cmd), takes(1, 1)
	f := cmd.Flags()
	f.StringVar(&r.from, "from", "earliest", "`"+starts+"` of arrival, in UTC unless it has an offset; 15m means that long ago")
	f.BoolVar(&r.follow, "follow", false, "keep printing rows as they are stored")
	f.StringVar(&r.group, "group", "", "resume from, and commit, this consumer group's position")
	f.Int64Var(&r.limit, "limit", 0, "stop after `N` rows")
	f.BoolVar(&r.meta, "meta", false, "add the columns _partition, _offset and _timestamp")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if r.limit < 0 {
			return usagef("--limit must not be negative")
		} else if !f.Changed("limit") {
			r.limit = math.MaxInt64
		}
		if f.Changed("group") && r.group == "" {
			return usagef("--group is empty")
		} else if r.group != "" && r.out.parquet() {
			return usagef("a group commits rows as they are printed, but a Parquet file has none until it is finished; use --from, or another format")
		}
		if r.group != "" && f.Changed("from") {
			notef("--from applies only if group %s has no position yet", r.group)
		}
		options, err := r.options()
		if err != nil {
			return err
		}
		return withClient(cmd.Context(), func(c *client.Client) error {
			switch s, err := c.Stream(cmd.Context(), args[0]); {
			case err != nil:
				return err
			case r.changes && s.Changelog == "":
				return fmt.Errorf("%s is a stream, and only a table has changes; use tarn read", s.Name)
			case r.changes || s.Changelog == "":
				if s.Changelog == "full-compaction" && strings.EqualFold(r.from, "current") {
					notef("under full-compaction these are the rows as of the last period's end; COMPACT TABLE ends one now")
				}
				return r.run(cmd.Context(), c, args[0], options)
			case r.follow || r.meta || r.group != "" || !strings.EqualFold(r.from, "earliest"):
				return usagef("%s is a table, whose current rows have no position; use these flags with tarn changes, such as: tarn changes %[1]s --from current --follow", s.Name)
			}
			return r.scan(cmd.Context(), c, args[0])
		})
	}
	return cmd
}

func (r *readCommand) options() (options []client.SubscribeOption, err error) {
	switch from := strings.ToLower(r.from); {
	case from == "earliest":
	case from == "current" && r.changes && r.group != "":
		return nil, usagef("a group cannot start --from current")
	case from == "current" && r.changes:
		options = append(options, client.FromCurrentRows())
	case from == "latest":
		options = append(options, client.FromEnd())
	default:
		t, err := parseTime(r.from)
		if err != nil {
			return nil, usagef("--from %q is not earliest, latest, a time such as 2026-02-28T08:00:00Z, or an age such as 15m", r.from)
		}
		options = append(options, client.FromTime(t))
	}
	options = append(options, client.WithSkipExpired(func(partition int, from, to int64) {
		notef("offsets %d to %d of partition %d expired before they were read; raise the retention if readers lag this far", from, to-1, partition)
	}))
	if !r.follow {
		options = append(options, client.UntilEnd())
	}
	if r.out.format() == "jsonl" { // the other formats name their columns once, at the start
		options = append(options, client.WithNewSchemas())
	}
	if r.group != "" {
		options = append(options, client.InGroup(r.group), client.WithStallTimeout(groupStallMax))
	}
	return options, nil
}

func parseTime(text string) (t time.Time, err error) {
	if age, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(-age.Abs()), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly} {
		if t, err = time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil {
			break
		}
	}
	return t, err
}

func (r *readCommand) run(ctx context.Context, c *client.Client, name string, options []client.SubscribeOption) error {
	sub, err := c.Subscribe(ctx, name, options...)
	if err != nil {
		return err
	}
	reading, stop := untilUnread(ctx)
	defer stop()
	err = r.print(reading, sub)
	if others := slices.Index(sub.Position().Offsets, -1); err == nil && others >= 0 && r.group != "" && !r.follow {
		notef("other members of group %s hold some partitions, such as %d; their rows were left to them", r.group, others)
	}
	// An interrupt ends the reading, and must not end the last commit.
	last := context.WithoutCancel(ctx)
	if err == nil && r.group != "" {
		if err = sub.Commit(last); errors.Is(err, client.ErrFenced) {
			notef("%v", err)
			err = nil
		}
	}
	if errors.Is(err, client.ErrUnavailable) {
		last, stop := context.WithTimeout(last, time.Second)
		defer stop()
		return cmp.Or(err, sub.Close(last))
	}
	if err = cmp.Or(err, sub.Close(last)); err == nil && ctx.Err() != nil && !r.follow {
		err = errors.New("interrupted before the end")
	}
	return err
}

// print returns nil only if every row that it took from sub is written out, or if ctx
// ended a Parquet file early.
func (r *readCommand) print(ctx context.Context, sub *client.Subscription) error {
	schema, shape, err := r.shaper(sub.Schema())
	if err != nil {
		return err
	}
	w, err := format.NewWriter(interruptible{ctx, os.Stdout}, r.out.format(), schema)
	if err != nil {
		return err
	}
	shapedFor := sub.Schema()
	for left, portion := r.limit, int64(64); left > 0; {
		records, err := sub.Poll(ctx, int(min(left, portion)))
		polled := time.Now()
		if interrupted := err != nil && ctx.Err() != nil; interrupted && r.out.parquet() && !r.follow {
			return nil // without its footer, the file cannot pass for a whole one
		} else if err == io.EOF || interrupted {
			break
		} else if err != nil {
			return cmp.Or(err, w.Flush())
		}
		for i := range records {
			if next := records[i].Schema(); next != shapedFor {
				if _, shape, err = r.shaper(next); err != nil {
					return err
				}
				shapedFor = next
			}
			shaped, err := shape(&records[i])
			if err == nil {
				err = w.Write(shaped)
			}
			if err != nil {
				return err
			}
		}
		// The next Poll lets a group commit these rows, so they must be out by then.
		if left -= int64(len(records)); r.follow || r.group != "" {
			if err := w.Flush(); err != nil {
				return err
			}
		}
		if portion = min(2*portion, pollRows); r.group != "" && time.Since(polled) > printTimeMax {
			portion = max(1, portion/8)
		}
	}
	return w.Close()
}

// scan prints a table's current rows.
func (r *readCommand) scan(ctx context.Context, c *client.Client, name string) error {
	table, err := c.Table(ctx, name)
	if err != nil {
		return err
	}
	w, err := format.NewWriter(interruptible{ctx, os.Stdout}, r.out.format(), table.Schema)
	if err != nil {
		return err
	}
	left := r.limit
	for current, err := range table.Scan(ctx, client.Range{}) {
		if err != nil {
			return cmp.Or(err, w.Flush())
		} else if left--; left < 0 {
			break
		} else if err := w.Write(current); err != nil {
			return err
		}
	}
	return w.Close()
}
