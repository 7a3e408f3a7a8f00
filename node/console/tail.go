package console

import (
	"cmp"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/history"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/direct"
)

const (
	// A page asks for the newest rows again and again, so a fast stream costs no more to watch than a slow one.
	tailRows      = 50
	tailShardsMax = 16
	tailRowBytes  = 32 << 10
)

type tailRow struct {
	Time      time.Time `json:"time"`
	Partition int       `json:"partition"`
	Offset    int64     `json:"offset"`
	Op        string    `json:"op"`
	Cells     []*string `json:"cells"`
}

// tail gives the last rows past the offsets in the parameter "after", and those to ask with next.
func (r *request) tail() (any, error) {
	d, err := r.find()
	if err != nil {
		return nil, err
	}
	survey, after := r.Inspector.Survey(r.ctx, d.Shards...), strings.Split(r.URL.Query().Get("after"), ",")
	spans, ends, grown := make([][2]int64, len(d.Shards)), make([]string, len(d.Shards)), 0
	var arrived int64
	for _, i := range rand.Perm(len(d.Shards)) {
		from := int64(history.Start(r.view, &d.Definition, i))
		if i < len(after) {
			seen, _ := strconv.ParseInt(after[i], 10, 64) // or else from the start
			from = max(from, seen)
		}
		end := max(from, survey.Shards[d.Shards[i]].GetEnd())
		if ends[i], arrived = strconv.FormatInt(end, 10), arrived+end-from; end > from && grown < tailShardsMax {
			spans[i], grown = [2]int64{max(from, end-tailRows), end}, grown+1
		}
	}
	rows := []tailRow{}
	if grown > 0 {
		if rows, err = r.readSpans(d, spans); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(rows, func(a, b tailRow) int {
		return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(a.Partition, b.Partition), cmp.Compare(b.Offset, a.Offset))
	})
	return object{
		"id": strconv.FormatUint(uint64(d.ID), 10), "columns": columnsOf(d.Schema), "rows": rows[:min(len(rows), tailRows)],
		"arrived": arrived, "after": strings.Join(ends, ","),
	}, nil
}

func (r *request) readSpans(d *catalog.Dataset, spans [][2]int64) (rows []tailRow, _ error) {
	c, err := r.Client(r.ctx)
	if err != nil {
		return nil, err
	}
	dataset, err := direct.Open(r.ctx, c, uint64(d.ID), d.SchemaID)
	if err != nil {
		return nil, err
	}
	following, err := dataset.Follow(r.ctx, direct.Following{Bounded: true, Skipped: func(int, int64, int64) {}, Span: func(shard int) (from, to int64) {
		if shard >= len(spans) {
			return 0, 0
		}
		return spans[shard][0], spans[shard][1]
	}})
	if err != nil {
		return nil, err
	}
	sub := following.(*client.Subscription)
	defer sub.Close(r.ctx) //nolint:errcheck // outside a group it cannot fail
	for rows = []tailRow{}; ; {
		record, err := sub.Next(r.ctx)
		if err == io.EOF {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		cells, _ := cellsOf(record.Row, tailRowBytes)
		rows = append(rows, tailRow{record.Time, record.Partition, record.Offset, record.Op.String(), cells})
	}
}
