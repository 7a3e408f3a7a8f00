//go:build shared

package interop

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Result is a reader's answer.
type Result struct {
	// Rows are in Tarn's JSON form, in the order read: by offset or key within a shard.
	Rows []string
	// Files counts the data files that were left after pruning.
	Files int
	// Err is what the reader threw.
	Err error
}

// Match returns Err, or an error unless the rows are those wanted. It ignores the order of rows,
// and of an object's members, since Java reorders the entries of a MAP in an Avro file.
func (r Result) Match(want []string) error {
	if r.Err != nil {
		return r.Err
	}
	surplus := map[string]int{}
	for sign, rows := range map[int][]string{1: r.Rows, -1: want} {
		for _, row := range rows {
			var tree any
			decoder := json.NewDecoder(strings.NewReader(row))
			decoder.UseNumber()
			if err := decoder.Decode(&tree); err != nil {
				return fmt.Errorf("row %s: %w", row, err)
			}
			sorted, _ := json.Marshal(tree) // it was JSON a moment ago
			surplus[string(sorted)] += sign
		}
	}
	var wrong []string
	for row, count := range surplus {
		if count != 0 {
			wrong = append(wrong, fmt.Sprintf("%.1000s (%+d)", row, count))
		}
	}
	if len(wrong) == 0 {
		return nil
	}
	slices.Sort(wrong)
	return fmt.Errorf("read %d rows and wanted %d; %d were read too often (+) or too seldom (-), such as:\n%s",
		len(r.Rows), len(want), len(wrong), strings.Join(wrong[:min(len(wrong), 6)], "\n"))
}
