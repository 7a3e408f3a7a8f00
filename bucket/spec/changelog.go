package spec

import (
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/bucket/merge"
)

func (c *compiler) changelog() error {
	t := c.table
	t.Producer = Producer(c.choice(optProducer, producerNames))
	if c.config.Kind == merge.FirstRow && (t.Producer == Input || t.Producer == FullCompaction) {
		return refuse(optProducer, "a first-row table takes none or lookup, not %s", t.Producer)
	}
	if t.Producer == Lookup && c.has(optDeltaCommits) {
		return refuse(optDeltaCommits, "the lookup producer logs every batch, so it cannot be paced; "+
			"remove this option, or set '%s' = 'full-compaction'", optProducer)
	}

	t.DeltaCommits = int(c.number(optDeltaCommits, 0))
	if t.CompactEvery = parsedOr(c.Definition, optCompactEvery, 0, parseInterval); t.CompactEvery == 0 && t.DeltaCommits == 0 {
		t.CompactEvery = defaultCompactEvery
	}
	underProducer := fmt.Sprintf("with '%s' = '%s'", optProducer, t.Producer)
	if t.Producer != FullCompaction {
		c.idle(underProducer, optDeltaCommits, optCompactEvery)
	}

	switch {
	case t.Producer == None || t.Producer == Input:
		c.idle(underProducer, optRowDeduplicate, optIgnoreFields)
	case c.enabled(optRowDeduplicate):
		c.rowDeduplicate()
	default:
		c.idle(fmt.Sprintf("without '%s'", optRowDeduplicate), optIgnoreFields)
	}
	return nil
}

func (c *compiler) rowDeduplicate() {
	c.table.compared = slices.Repeat([]bool{true}, len(c.fields))
	if !c.has(optIgnoreFields) {
		return
	}
	var unknown error
	for _, name := range splitNames(c.Options[optIgnoreFields]) {
		if i := position(c.fields, name); i >= 0 {
			c.table.compared[i] = false
		} else if unknown == nil {
			_, unknown = findColumn(c.fields, name)
		}
	}
	if unknown != nil {
		c.note(optIgnoreFields, "has a name that does nothing: %v", unknown)
	}
}
