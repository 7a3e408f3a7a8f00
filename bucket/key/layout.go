// Package key places a table's rows: in which bucket, and under which bytes. The SDK shares
// it, so it knows nothing of storage. It is not public API.
//
// Functions take a row as the values of package cell, one for each of the table's columns.
// They read only the columns of the primary key and of the partition.
package key

import (
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// Layout is what placing needs of a table's definition. Columns are given by position.
type Layout struct {
	Fields             []row.Field
	Primary, Partition []int
	Hashed             []int // choose the bucket
	// Homes is the number of fixed buckets, or of the buckets that assign a dynamic table's keys.
	Homes   int
	Dynamic bool

	// Key is the primary key's columns. Anchor is those and any other partition columns, which
	// is all that placing a row needs. NewLayout sets both.
	Key, Anchor Projection

	rest []int // Primary less Partition
}

// Projection is some of a table's columns, as a row of their own.
type Projection struct {
	Schema  *row.Schema
	columns []int
	fields  []row.Field
}

// NewLayout completes a layout.
func NewLayout(l Layout) (_ *Layout, err error) {
	partition := func(column int) bool { return slices.Contains(l.Partition, column) }
	primary := func(column int) bool { return slices.Contains(l.Primary, column) }
	l.rest = slices.DeleteFunc(slices.Clone(l.Primary), partition)
	if l.Key, err = l.project(l.Primary); err != nil {
		return nil, err
	}
	l.Anchor, err = l.project(slices.Concat(l.Primary, slices.DeleteFunc(slices.Clone(l.Partition), primary)))
	return &l, err
}

func (l *Layout) project(columns []int) (p Projection, err error) {
	for _, column := range columns {
		p.columns, p.fields = append(p.columns, column), append(p.fields, l.Fields[column])
	}
	p.Schema, err = row.NewSchema(p.fields)
	return p, err
}

// Append takes the projection out of a row.
func (p *Projection) Append(dst []byte, values [][]byte) []byte {
	for i, column := range p.columns {
		dst = cell.Append(dst, &p.fields[i].Type, values[column])
	}
	return dst
}

// Spread reverses Append, for a row that has been checked.
func (p *Projection) Spread(values [][]byte, encoded []byte) {
	for i, column := range p.columns {
		values[column], encoded = cell.Cut(&p.fields[i].Type, encoded)
	}
}

// Cross reports whether the primary key lacks a partition column, so that a key can move.
func (l *Layout) Cross() bool { return len(l.Anchor.columns) > len(l.Key.columns) }

func (l *Layout) appendOrdered(dst []byte, columns []int, values [][]byte) []byte {
	for _, column := range columns {
		dst = cell.AppendOrdered(dst, &l.Fields[column].Type, values[column])
	}
	return dst
}

// AppendPartition appends the prefix that the places of one partition's rows share.
func (l *Layout) AppendPartition(dst []byte, values [][]byte) []byte {
	return l.appendOrdered(dst, l.Partition, values)
}

// AppendPlace appends what a bucket sorts rows by: the partition, then the rest of the key.
func (l *Layout) AppendPlace(dst []byte, values [][]byte) []byte {
	return l.appendOrdered(l.AppendPartition(dst, values), l.rest, values)
}

// AppendID appends what identifies a key for good. It is the place, unless keys can move.
func (l *Layout) AppendID(dst []byte, values [][]byte) []byte {
	if l.Cross() {
		return l.appendOrdered(dst, l.Primary, values)
	}
	return l.AppendPlace(dst, values)
}

// Describe gives a row's key for a message.
func (l *Layout) Describe(values [][]byte) string {
	const shownBytesMax = 200
	key, _, _ := l.Key.Schema.Next(l.Key.Append(nil, values)) // the row has been checked
	text := key.String()
	if len(text) > shownBytesMax {
		text = strings.ToValidUTF8(text[:shownBytesMax], "") + "…"
	}
	return text
}
