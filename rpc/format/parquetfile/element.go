package parquetfile

import (
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/rpc/format/internal/fit"
)

// absent stands for a number that the metadata does not give.
const absent = -1

// element is a group or leaf of the file's schema.
type element struct {
	name       string
	physical   format.Type
	width      int32 // of a FIXED_LEN_BYTE_ARRAY
	repetition format.FieldRepetitionType
	count      int32 // of children
	annotation

	parent   *element
	children []*element
}

// annotation is a logical type, or the converted type that preceded those.
type annotation struct {
	logical          logical
	precision, scale int32
	unit             fit.Unit
	utc              bool
	bits             int32
	signed           bool
}

// logical is the name of a logical type, or empty.
type logical string

const (
	asString    logical = "STRING"
	asMap       logical = "MAP"
	asEntries   logical = "MAP_KEY_VALUE"
	asList      logical = "LIST"
	asDecimal   logical = "DECIMAL"
	asDate      logical = "DATE"
	asTime      logical = "TIME"
	asTimestamp logical = "TIMESTAMP"
	asInterval  logical = "INTERVAL"
	asInteger   logical = "INT"
	asNull      logical = "UNKNOWN"
	asUUID      logical = "UUID"
	asFloat16   logical = "FLOAT16"
)

var (
	logicals = map[int64]logical{
		1: asString, 2: asMap, 3: asList, 4: asString, 5: asDecimal, 6: asDate, 7: asTime, 8: asTimestamp,
		10: asInteger, 11: asNull, 12: asString, 14: asUUID, 15: asFloat16,
	}
	units = map[int64]fit.Unit{1: fit.Millis, 2: fit.Micros, 3: fit.Nanos}

	convertedTypes = map[deprecated.ConvertedType]annotation{
		deprecated.UTF8:            {logical: asString},
		deprecated.Enum:            {logical: asString},
		deprecated.Json:            {logical: asString},
		deprecated.Map:             {logical: asMap},
		deprecated.MapKeyValue:     {logical: asEntries},
		deprecated.List:            {logical: asList},
		deprecated.Decimal:         {logical: asDecimal},
		deprecated.Date:            {logical: asDate},
		deprecated.Interval:        {logical: asInterval},
		deprecated.TimeMillis:      {logical: asTime, unit: fit.Millis},
		deprecated.TimeMicros:      {logical: asTime, unit: fit.Micros},
		deprecated.TimestampMillis: {logical: asTimestamp, unit: fit.Millis, utc: true},
		deprecated.TimestampMicros: {logical: asTimestamp, unit: fit.Micros, utc: true},
		deprecated.Uint8:           {logical: asInteger, bits: 8},
		deprecated.Uint16:          {logical: asInteger, bits: 16},
		deprecated.Uint32:          {logical: asInteger, bits: 32},
		deprecated.Uint64:          {logical: asInteger, bits: 64},
		deprecated.Int8:            {logical: asInteger, bits: 8, signed: true},
		deprecated.Int16:           {logical: asInteger, bits: 16, signed: true},
		deprecated.Int32:           {logical: asInteger, bits: 32, signed: true},
		deprecated.Int64:           {logical: asInteger, bits: 64, signed: true},
	}
)

// readElements returns a schema as it is stored: depth first, from the root.
func readElements(t *compact) (elements []element) {
	nameBytes := 0
	for i := range t.items() {
		elements = append(elements, readElement(t))
		if nameBytes += len(elements[i].name); nameBytes > fit.NameBytesMax {
			t.fail(fit.ErrNames)
		} else if i > fit.TypesMax {
			t.fail(fit.ErrTypes)
		}
	}
	return elements
}

func readElement(t *compact) element {
	e := element{physical: absent, repetition: absent}
	var converted annotation
	var precision, scale int32
	for id := range t.fields() {
		switch id {
		case 1:
			e.physical = format.Type(t.int())
		case 2:
			e.width = t.int()
		case 3:
			e.repetition = format.FieldRepetitionType(t.int())
		case 4:
			e.name = t.text(fit.NameBytesMax + 1)
		case 5:
			e.count = t.int()
		case 6:
			converted = convertedTypes[deprecated.ConvertedType(t.int())]
		case 7:
			scale = t.int()
		case 8:
			precision = t.int()
		case 10:
			e.annotation = readLogical(t)
		}
	}
	if e.logical == "" {
		e.annotation = converted
		e.precision, e.scale = precision, scale
	}
	return e
}

func readLogical(t *compact) (a annotation) {
	for id := range t.fields() {
		a.logical = logicals[id]
		for id := range t.fields() {
			a.readParameter(t, id)
		}
	}
	return a
}

func (a *annotation) readParameter(t *compact, id int64) {
	timed := a.logical == asTime || a.logical == asTimestamp
	switch {
	case a.logical == asDecimal && id == 1:
		a.scale = t.int()
	case a.logical == asDecimal && id == 2:
		a.precision = t.int()
	case a.logical == asInteger && id == 1:
		a.bits = t.int()
	case a.logical == asInteger && id == 2:
		a.signed = t.bool()
	case timed && id == 1:
		a.utc = t.bool()
	case timed && id == 2:
		for id := range t.fields() {
			a.unit = units[id]
		}
	}
}

// path names an element in messages.
func (e *element) path() string {
	if e.parent == nil || e.parent.parent == nil {
		return e.name
	}
	return e.parent.path() + "." + e.name
}
