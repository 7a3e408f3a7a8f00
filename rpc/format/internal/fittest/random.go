package fittest

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// Table is random columns and rows.
type Table struct {
	Fields []row.Field
	Rows   [][]byte
	JSON   []string
}

// RandomTable returns the same table for the same seed.
func RandomTable(seed uint64, rows int) Table {
	r := random{rand.New(rand.NewPCG(seed, 0))}
	schema := Must(row.NewSchema(r.fields(3)))
	table := Table{Fields: schema.Fields()}
	for range rows {
		encoded := r.value(nil, &row.Type{Kind: row.KindStruct, NotNull: true, Fields: table.Fields})
		table.Rows, table.JSON = append(table.Rows, encoded), append(table.JSON, JSON(schema, encoded))
	}
	return table
}

// Types prints the columns as a file gives them back: nullable, with timestamps in milliseconds or
// microseconds, and with no integer narrower than narrowest.
func (t Table) Types(narrowest row.Kind) string {
	return Types(loosened(row.Type{Fields: t.Fields}, narrowest).Fields)
}

func loosened(t row.Type, narrowest row.Kind) row.Type {
	loose := row.Type{Kind: t.Kind, Precision: t.Precision, Scale: t.Scale}
	switch t.Kind {
	case row.KindTinyInt, row.KindSmallInt:
		loose.Kind = max(t.Kind, narrowest)
	case row.KindTimestamp, row.KindTimestampLTZ:
		loose.Precision = max(3, (t.Precision+2)/3*3)
	case row.KindMap:
		loose.Key = new(loosened(*t.Key, narrowest))
	}
	if t.Elem != nil {
		loose.Elem = new(loosened(*t.Elem, narrowest))
	}
	for _, f := range t.Fields {
		loose.Fields = append(loose.Fields, row.Field{Name: f.Name, Type: loosened(f.Type, narrowest)})
	}
	return loose
}

type random struct{ *rand.Rand }

func pick[T any](r random, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r random) fields(depth int) (fields []row.Field) {
	names := []string{"a", "a.b", "my col", "größe", "key", "value", "list", "array", "element"}
	for _, i := range r.Perm(len(names))[:1+r.IntN(4)] {
		fields = append(fields, row.Field{Name: names[i], Type: r.typ(depth)})
	}
	return fields
}

func (r random) typ(depth int) row.Type {
	t := row.Type{Kind: row.KindBoolean + row.Kind(r.IntN(int(row.KindTimestampLTZ))), NotNull: r.IntN(3) == 0}
	if depth > 0 && r.IntN(2) == 0 {
		t.Kind = pick(r, row.KindArray, row.KindMap, row.KindStruct)
	}
	switch t.Kind {
	case row.KindDecimal:
		t.Precision = 1 + r.IntN(38)
		t.Scale = r.IntN(t.Precision + 1)
	case row.KindTimestamp, row.KindTimestampLTZ:
		t.Precision = r.IntN(7)
	case row.KindArray:
		t.Elem = new(r.typ(depth - 1))
	case row.KindMap:
		t.Key, t.Elem = new(r.typ(0)), new(r.typ(depth-1))
	case row.KindStruct:
		t.Fields = r.fields(depth - 1)
	}
	return t
}

func (r random) value(dst []byte, t *row.Type) []byte {
	if !t.NotNull && r.IntN(4) == 0 {
		return append(dst, 0)
	} else if !t.NotNull {
		dst = append(dst, 2)
	}
	switch t.Kind {
	case row.KindStruct:
		for i := range t.Fields {
			dst = r.value(dst, &t.Fields[i].Type)
		}
		return dst
	case row.KindArray, row.KindMap:
		return r.items(dst, t)
	}
	return r.scalar(dst, t)
}

func (r random) items(dst []byte, t *row.Type) []byte {
	keys := map[string]bool{}
	for range r.IntN(4) {
		var key []byte
		if t.Key != nil {
			if key = r.scalar(nil, t.Key); keys[string(key)] {
				continue
			}
			keys[string(key)] = true
		}
		dst = r.value(append(binary.AppendVarint(dst, 1), key...), t.Elem)
	}
	return append(dst, 0)
}

func (r random) scalar(dst []byte, t *row.Type) []byte {
	between := func(least, most int64) int64 { return pick(r, least, most, 0, least+r.Int64N(most), r.Int64N(most)) }
	sized := func(v []byte) []byte { return append(binary.AppendVarint(dst, int64(len(v))), v...) }
	float := pick(r, 0, math.Copysign(0, -1), math.NaN(), math.Inf(1), r.NormFloat64())
	switch t.Kind {
	case row.KindBoolean:
		return append(dst, byte(r.IntN(2)))
	case row.KindFloat:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(float)))
	case row.KindDouble:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(float))
	case row.KindDecimal:
		number, _ := new(big.Int).SetString(pick(r, "", "-")+pick(r, "0", "7", strings.Repeat("9", t.Precision)), 10)
		return sized(cell.Shortest(number.Mod(number, new(big.Int).Lsh(big.NewInt(1), 128)).FillBytes(make([]byte, 16))))
	case row.KindString, row.KindBinary:
		return sized([]byte(pick(r, "", "null", "\x00é😀", strings.Repeat("long", r.IntN(50)))))
	case row.KindDate:
		return binary.AppendVarint(dst, between(-719162, 2932896))
	case row.KindTimestamp, row.KindTimestampLTZ:
		perSecond, step := int64(math.Pow10(t.Precision)), int64(math.Pow10(max(3, (t.Precision+2)/3*3)-t.Precision))
		return binary.AppendVarint(dst, step*between(-62135596800*perSecond, 253402300800*perSecond-1))
	}
	most := int64(math.MaxInt64) >> (64 - 8<<(t.Kind-row.KindTinyInt))
	return binary.AppendVarint(dst, between(-most-1, most))
}
