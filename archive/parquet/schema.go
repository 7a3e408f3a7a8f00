package parquet

import (
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/log/row"
)

// Paimon derives the IDs of elements, keys and values from that of the field around them.
const (
	partIDBase = math.MaxInt32 / 4
	partIDStep = 1024
)

// element is format.SchemaElement, except that it can hold the field ID 0.
type element struct {
	Type       thrift.Null[format.Type]                `thrift:"1,optional"`
	Length     thrift.Null[int32]                      `thrift:"2,optional"`
	Repetition thrift.Null[format.FieldRepetitionType] `thrift:"3,optional"`
	Name       string                                  `thrift:"4,required"`
	Children   thrift.Null[int32]                      `thrift:"5,optional"`
	Converted  thrift.Null[deprecated.ConvertedType]   `thrift:"6,optional"`
	Scale      thrift.Null[int32]                      `thrift:"7,optional"`
	Precision  thrift.Null[int32]                      `thrift:"8,optional"`
	ID         thrift.Null[int32]                      `thrift:"9,optional"`
	Logical    format.LogicalType                      `thrift:"10,optional"`
}

// node is a field, or a part of one.
type node struct {
	typ        *row.Type
	defined    byte    // the definition level from which it is not null
	repeated   byte    // the repetition level of its items, or its own if it has none
	parts      []*node // the fields; or the key, if any, and the element
	first, end int     // its leaves
}

// leaf is a scalar node. Parquet stores a column for each.
type leaf struct {
	*node
	path     []string
	physical format.Type
	width    int // of a stored value in bytes; 0 for BOOLEAN, STRING and BINARY
}

// layout is how fields are stored.
type layout struct {
	fields   []*node
	leaves   []leaf
	elements []element // depth first, without the root
	withIDs  bool
}

// place is where a node stands in its field.
type place struct {
	path              []string
	defined, repeated byte
	fieldID, depth    int // of the nearest field, and the count of ARRAYs and MAPs since
}

func (p place) inside(name string) place {
	p.path = append(slices.Clip(p.path), name)
	return p
}

func newLayout(fields []row.Field, withIDs bool) *layout {
	l := &layout{withIDs: withIDs}
	l.fields = l.addFields(fields, place{})
	return l
}

func (l *layout) addFields(fields []row.Field, at place) []*node {
	nodes := make([]*node, len(fields))
	for i := range fields {
		f := &fields[i]
		at.fieldID, at.depth = f.ID, 0
		nodes[i] = l.add(&f.Type, f.ID, at.inside(f.Name))
	}
	return nodes
}

func (l *layout) add(t *row.Type, id int, at place) *node {
	e := element{Name: at.path[len(at.path)-1], Repetition: thrift.New(format.Required)}
	if !t.NotNull {
		e.Repetition.Set(format.Optional)
		at.defined++
	}
	if l.withIDs {
		e.ID.Set(int32(id))
	}
	n := &node{typ: t, defined: at.defined, repeated: at.repeated, first: len(l.leaves)}
	switch t.Kind {
	case row.KindStruct:
		e.Children.Set(int32(len(t.Fields)))
		l.elements = append(l.elements, e)
		n.parts = l.addFields(t.Fields, at)
	case row.KindArray, row.KindMap:
		n.repeated++
		n.parts = l.addItems(t, e, at)
	default:
		width := e.describeScalar(t)
		l.elements = append(l.elements, e)
		l.leaves = append(l.leaves, leaf{node: n, path: at.path, physical: e.Type.V, width: width})
	}
	n.end = len(l.leaves)
	return n
}

func (l *layout) addItems(t *row.Type, outer element, at place) []*node {
	at.defined++
	at.repeated++
	at.depth++
	distance := at.fieldID*partIDStep + at.depth
	outer.Children.Set(1)
	items := element{Name: "list", Repetition: thrift.New(format.Repeated), Children: thrift.New[int32](1)}
	if t.Kind == row.KindArray {
		outer.annotate(deprecated.List, &format.ListType{})
		l.elements = append(l.elements, outer, items)
		return []*node{l.add(t.Elem, partIDBase+distance, at.inside(items.Name).inside("element"))}
	}
	outer.annotate(deprecated.Map, &format.MapType{})
	items.Name, items.Children.V = "key_value", 2
	l.elements = append(l.elements, outer, items)
	at = at.inside(items.Name)
	key := l.add(t.Key, partIDBase-distance, at.inside("key"))
	return []*node{key, l.add(t.Elem, partIDBase+distance, at.inside("value"))}
}

func (e *element) annotate(converted deprecated.ConvertedType, logical format.LogicalTypeValue) {
	e.Converted.Set(converted)
	e.Logical.Value = logical
}

func (e *element) describeScalar(t *row.Type) (width int) {
	physical, width := storage(t)
	e.Type.Set(physical)
	if physical == format.FixedLenByteArray {
		e.Length.Set(int32(width))
	}
	switch t.Kind {
	case row.KindTinyInt:
		e.annotate(deprecated.Int8, &format.IntType{BitWidth: 8, IsSigned: true})
	case row.KindSmallInt:
		e.annotate(deprecated.Int16, &format.IntType{BitWidth: 16, IsSigned: true})
	case row.KindDecimal:
		e.Scale.Set(int32(t.Scale))
		e.Precision.Set(int32(t.Precision))
		e.annotate(deprecated.Decimal, &format.DecimalType{Scale: e.Scale.V, Precision: e.Precision.V})
	case row.KindString:
		e.annotate(deprecated.UTF8, &format.StringType{})
	case row.KindDate:
		e.annotate(deprecated.Date, &format.DateType{})
	case row.KindTimestamp, row.KindTimestampLTZ:
		converted, unit := deprecated.TimestampMillis, format.TimeUnit{Value: &format.MilliSeconds{}}
		if t.Precision > 3 {
			converted, unit.Value = deprecated.TimestampMicros, &format.MicroSeconds{}
		}
		e.annotate(converted, &format.TimestampType{IsAdjustedToUTC: t.Kind == row.KindTimestampLTZ, Unit: unit})
	}
	return width
}

func storage(t *row.Type) (_ format.Type, width int) {
	switch t.Kind {
	case row.KindBoolean:
		return format.Boolean, 0
	case row.KindString, row.KindBinary:
		return format.ByteArray, 0
	case row.KindFloat:
		return format.Float, 4
	case row.KindDouble:
		return format.Double, 8
	case row.KindTinyInt, row.KindSmallInt, row.KindInt, row.KindDate:
		return format.Int32, 4
	case row.KindDecimal:
		if t.Precision <= 9 {
			return format.Int32, 4
		} else if t.Precision > 18 {
			bits := float64(t.Precision)*math.Log2(10) + 1 // with the sign
			return format.FixedLenByteArray, int(math.Ceil(bits / 8))
		}
	}
	return format.Int64, 8
}
