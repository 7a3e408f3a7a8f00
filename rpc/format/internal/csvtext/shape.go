package csvtext

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/rpc/format/internal/chars"
	"github.com/tarnstore/tarn/rpc/format/internal/spelling"
)

const (
	sampleRecordsMax = 2 * titleLinesMax
	sampleBytesMax   = 1 << 20
)

// sample is the first records under one separator, each as if it were the header.
type sample struct {
	records      []*Layout
	width, votes int // the commonest number of cells, and how many records have it
	failure      error
}

func (s Search) sample(at *chars.Cursor, separator byte) (found sample) {
	record := Scanner{Cursor: at.Fork(), Dialect: Dialect{Separator: separator, TrimLeft: true}}
	widths := map[int]int{}
	for len(found.records) < sampleRecordsMax && (len(found.records) < 3 || record.Offset-at.Offset < sampleBytesMax) {
		if err := record.Next(); err != nil {
			found.failure = err
			break
		} else if record.Fault != nil {
			found.failure = record.Fault
		} else if !record.Blank() {
			found.records = append(found.records, asHeader(&record))
			width := len(record.Cells)
			if widths[width]++; cmp.Or(widths[width]-found.votes, width-found.width) > 0 {
				found.width, found.votes = width, widths[width]
			}
		}
		if record.Offset == at.Offset {
			record.Cursor = record.Ahead(s.Patient)
		}
	}
	return found
}

// byShape takes the separator that cuts the most records alike, and the first record that is as full as the rows.
func (s Search) byShape(at chars.Cursor) (*Layout, error) {
	var best sample
	merit := func(c sample) int {
		if c.width < 2 || 2*c.votes <= len(c.records) && len(c.records[0].Names) < 2 {
			return min(len(c.records), 1)
		}
		return 1 + c.votes
	}
	for i, separator := range []byte(s.Separators) {
		// A comma is also found inside numbers and names, so at a tie another wins if it cuts as much.
		next := s.sample(&at, separator)
		if i == 0 || merit(next) > merit(best) || merit(next) == merit(best) && merit(next) > 1 && next.width >= best.width {
			best = next
		}
		s.Patient.Patience = s.Brief.Patience
	}
	if len(best.records) == 0 {
		return nil, fmt.Errorf("line %d: no cell has a name%s", at.Line, because(best.failure))
	} else if s.Line > 0 || s.Headless {
		return best.records[0], nil
	}
	header := best.header()
	if value := valueAmong(header.Names); value != "" {
		return nil, &UnsureError{header.Line, 0, fmt.Sprintf("line %d should name the columns, but %.80q looks like a value", header.Line, value)}
	}
	return header, nil
}

func because(err error) string {
	if err == nil || err == io.EOF {
		return ""
	}
	return ": " + err.Error()
}

func (c sample) header() *Layout {
	fullest := 0
	for _, r := range c.records {
		if len(r.Names) == c.width {
			fullest = max(fullest, r.filled)
		}
	}
	// An index that pandas has written has no name.
	whole := func(r *Layout) bool {
		return r.filled >= fullest || r.filled == fullest-1 && r.Names[0] == "" && r.filled > 0
	}
	for _, fits := range []func(*Layout) bool{
		func(r *Layout) bool { return whole(r) && valueAmong(r.Names) == "" && !strings.HasPrefix(r.Raw, "# ") },
		func(r *Layout) bool { return 2*r.filled > fullest },
	} {
		if i := slices.IndexFunc(c.records, fits); i >= 0 {
			return c.records[i]
		}
	}
	return c.records[0]
}

// valueAmong returns a number or a date. Several years in a row are names.
func valueAmong(names []string) string {
	var years []string
	for _, name := range names {
		name = spelling.Trim(name)
		if _, number := spelling.ParseNumber(name); number && len(name) == 4 && name >= "1800" && name < "2200" {
			years = append(years, name)
		} else if _, date := spelling.ParseTime(name); date || number {
			return name
		}
	}
	if len(years) == 1 {
		return years[0]
	}
	return ""
}
