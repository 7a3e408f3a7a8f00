package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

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

// Download writes out a stream's rows, a table's current rows, or a table's changes.
type Download struct {
	Changes      bool
	From, Group  string
	Follow, Meta bool
	Limit        int64
	Format       string

	// Dashes comes before an option's name in messages.
	Dashes string
	Notice func(format string, args ...any)
	// Missed is told of rows that expired before they were read.
	Missed func(format string, args ...any)
	// Started, unless nil, is called once later rows are sure to be followed.
	Started func() error
}

// WrongKind is an error about a dataset that is a stream where a table was meant, or the reverse.
type WrongKind struct{ Name string }

func (e *WrongKind) Error() string { return e.Name + " is of the wrong kind" }

// Check finds the mistakes that need no cluster to see.
func (d *Download) Check() error {
	if d.Limit < 0 {
		return fmt.Errorf("%slimit must not be negative", d.Dashes)
	} else if d.Group != "" && d.Format == "parquet" {
		return fmt.Errorf("a group commits rows as they are printed, but a Parquet file has none until it is finished; use %sfrom, or another format", d.Dashes)
	}
	_, err := d.options()
	return err
}

func (d *Download) options() (options []client.SubscribeOption, err error) {
	switch from := strings.ToLower(d.From); {
	case from == "earliest":
	case from == "current" && d.Changes && d.Group != "":
		return nil, fmt.Errorf("a group cannot start %sfrom current", d.Dashes)
	case from == "current" && d.Changes:
		options = append(options, client.FromCurrentRows())
	case from == "latest":
		options = append(options, client.FromEnd())
	default:
		t, err := parseTime(d.From)
		if err != nil {
			return nil, fmt.Errorf("%sfrom %q is not earliest, latest, a time such as 2026-02-28T08:00:00Z, or an age such as 15m or 7d", d.Dashes, d.From)
		}
		options = append(options, client.FromTime(t))
	}
	options = append(options, client.WithSkipExpired(func(partition int, from, to int64) {
		d.Missed("offsets %d to %d of partition %d expired before they were read; raise the retention if readers lag this far", from, to-1, partition)
	}))
	if !d.Follow {
		options = append(options, client.UntilEnd())
	}
	if d.Format == "jsonl" { // the other formats name their columns once, at the start
		options = append(options, client.WithNewSchemas())
	}
	if d.Group != "" {
		options = append(options, client.InGroup(d.Group), client.WithStallTimeout(groupStallMax))
	}
	return options, nil
}

// Run ends without an error when ctx does, unless it was reading a table's current rows.
func (d *Download) Run(ctx context.Context, c *client.Client, name string, out io.Writer) error {
	switch s, err := c.Dataset(ctx, name); {
	case err != nil:
		return err
	case d.Changes && s.Changelog == "":
		return &WrongKind{s.Name}
	case d.Changes || s.Changelog == "":
		if s.Changelog == "full-compaction" && strings.EqualFold(d.From, "current") {
			d.Notice("under full-compaction these are the rows as of the last period's end; COMPACT TABLE ends one now")
		}
		return d.subscribe(ctx, c, name, out)
	case d.Follow || d.Meta || d.Group != "" || !strings.EqualFold(d.From, "earliest"):
		return &WrongKind{s.Name}
	}
	return d.scan(ctx, c, name, out)
}

func (d *Download) subscribe(ctx context.Context, c *client.Client, name string, out io.Writer) error {
	options, err := d.options()
	if err != nil {
		return err
	}
	sub, err := c.Subscribe(ctx, name, options...)
	if err != nil {
		return err
	} else if d.Started != nil {
		err = d.Started()
	}
	if err == nil {
		err = d.print(ctx, sub, out)
	}
	if others := slices.Index(sub.Position().Offsets, -1); err == nil && others >= 0 && d.Group != "" && !d.Follow {
		d.Notice("other members of group %s hold some partitions, such as %d; their rows were left to them", d.Group, others)
	}
	// An interrupt ends the reading, and must not end the last commit.
	last := context.WithoutCancel(ctx)
	if err == nil && d.Group != "" {
		if err = sub.Commit(last); errors.Is(err, client.ErrFenced) {
			d.Notice("%v", err)
			err = nil
		}
	}
	if errors.Is(err, client.ErrUnavailable) {
		last, stop := context.WithTimeout(last, time.Second)
		defer stop()
		return cmp.Or(err, sub.Close(last))
	}
	return cmp.Or(err, sub.Close(last))
}

func parseTime(text string) (t time.Time, err error) {
	// ParseDuration takes 0 without a unit, but whoever gives that means an offset, and not the present.
	if age, err := time.ParseDuration(text); err == nil && !strings.HasSuffix(text, "0") {
		return time.Now().Add(-age.Abs()), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Now().UTC().AddDate(0, 0, -int(days)), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly} {
		if t, err = time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil {
			break
		}
	}
	return t, err
}

// print returns nil only if every row that it took from sub is written out, or if ctx
// ended a Parquet file early.
func (d *Download) print(ctx context.Context, sub *client.Subscription, out io.Writer) error {
	schema, shape, err := d.shaper(sub.Schema())
	if err != nil {
		return err
	}
	w, err := format.NewWriter(out, d.Format, schema)
	if err != nil {
		return err
	}
	shapedFor := sub.Schema()
	for left, portion := d.Limit, int64(64); left > 0; {
		records, err := sub.Poll(ctx, int(min(left, portion)))
		polled := time.Now()
		if interrupted := err != nil && ctx.Err() != nil; interrupted && d.Format == "parquet" && !d.Follow {
			return nil // without its footer, the file cannot pass for a whole one
		} else if err == io.EOF || interrupted {
			break
		} else if err != nil {
			return cmp.Or(err, w.Flush())
		}
		for i := range records {
			if next := records[i].Schema(); next != shapedFor {
				if _, shape, err = d.shaper(next); err != nil {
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
		if left -= int64(len(records)); d.Follow || d.Group != "" {
			if err := w.Flush(); err != nil {
				return err
			}
		}
		if portion = min(2*portion, pollRows); d.Group != "" && time.Since(polled) > printTimeMax {
			portion = max(1, portion/8)
		}
	}
	return w.Close()
}

// scan prints a table's current rows.
func (d *Download) scan(ctx context.Context, c *client.Client, name string, out io.Writer) error {
	table, err := c.Table(ctx, name)
	if err != nil {
		return err
	}
	w, err := format.NewWriter(out, d.Format, table.Schema)
	if err != nil {
		return err
	}
	left := d.Limit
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
