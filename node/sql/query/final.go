package query

import (
	"fmt"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/eval"
)

// Final is the part of a query that runs on the coordinating node. It is for one goroutine,
// and of no more use after an error.
type Final struct {
	plan *Plan
	emit func(encodedResultRow []byte) error

	groups   *groupTable // each of these is nil if the query has no use for it
	distinct *keySet
	sorter   *sorter

	row         eval.Row
	key, result []byte
	passed      int64 // rows that have reached OFFSET and LIMIT
}

// NewFinal returns a Final. The row that emit is given is valid only during the call.
func (p *Plan) NewFinal(budget Budget, emit func(encodedResultRow []byte) error) *Final {
	f := &Final{plan: p, emit: emit}
	if p.grouping != nil {
		f.groups = newGroupTable(p.grouping, budget)
	}
	if p.distinct != nil {
		f.distinct = newKeySet(budget, "DISTINCT", "narrow the WHERE clause, or select fewer columns")
	}
	if p.sortKeys != nil {
		f.sorter = newSorter(p.sortKeys, p.rowsWanted(), budget)
	}
	return f
}

// Add takes rows of the Plan's Shipped schema, back to back, and keeps none of their memory.
// It reports whether more could change the result.
func (f *Final) Add(shippedRows []byte) (more bool, err error) {
	for len(shippedRows) > 0 && f.wantsMore() {
		var shipped row.Row
		if shipped, shippedRows, err = f.plan.Shipped.Next(shippedRows); err != nil {
			return false, fmt.Errorf("a shard sent a row that does not fit the query: %w", err)
		}
		f.row.Cells, _ = cell.Split(f.row.Cells[:0], f.plan.shippedFields, shipped.Bytes())
		if f.groups != nil {
			err = f.groups.add(&f.row)
		} else {
			err = f.produce()
		}
		if err != nil {
			return false, err
		}
	}
	return f.wantsMore(), nil
}

func (f *Final) wantsMore() bool { return f.passed != f.plan.rowsWanted() }

// Finish emits the rows that had to wait for the end of the input.
func (f *Final) Finish() error {
	if f.plan.source.Schema == nil {
		if err := f.addLoneRow(); err != nil {
			return err
		}
	}
	if f.groups != nil {
		for i := 0; i < f.groups.count() && f.wantsMore(); i++ {
			if err := f.produceGroup(i); err != nil {
				return err
			}
		}
	}
	if f.sorter != nil {
		for result := range f.sorter.sorted() {
			if err := f.pass(result); err != nil {
				return err
			}
		}
	}
	return nil
}

// addLoneRow adds the one row, without columns, that a query without FROM reads.
func (f *Final) addLoneRow() error {
	shipped, _, err := f.plan.NewLocal().Ship(nil, nil, Place{})
	if err == nil {
		_, err = f.Add(shipped)
	}
	return err
}

func (f *Final) produceGroup(i int) (err error) {
	if f.row.Cells, err = f.groups.appendCells(f.row.Cells[:0], i); err != nil {
		return err
	}
	if f.plan.having != nil {
		if holds, err := f.plan.having.Holds(&f.row); err != nil || !holds {
			return err
		}
	}
	return f.produce()
}

// produce makes a result of the current row.
func (f *Final) produce() (err error) {
	if f.distinct != nil {
		if f.key, err = appendKeys(f.key[:0], f.plan.distinct, &f.row); err != nil {
			return err
		}
		if isNew, err := f.distinct.add(f.key); !isNew {
			return err
		}
	}
	if f.sorter != nil {
		if wanted, err := f.sorter.consider(&f.row); !wanted {
			return err
		}
	}
	if f.result, err = appendRow(f.result[:0], f.plan.results, f.plan.resultNames, &f.row); err != nil {
		return err
	} else if f.sorter != nil {
		return f.sorter.keep(f.result)
	}
	return f.pass(f.result)
}

func (f *Final) pass(result []byte) error {
	if f.passed++; f.passed <= f.plan.offset {
		return nil
	}
	return f.emit(result)
}

// keyBytesMax leaves room for a row whose every byte is escaped.
const keyBytesMax = 4 * row.SizeMax

func appendKeys(dst []byte, exprs []*eval.Expr, r *eval.Row) (_ []byte, err error) {
	for _, e := range exprs {
		if dst, err = e.AppendKey(dst, r); err != nil {
			return dst, err
		} else if len(dst) > keyBytesMax {
			return dst, oversized(e.Pos)
		}
	}
	return dst, nil
}
