package syntax

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
)

const (
	decimalDigitsDefault = 10
	decimalDigitsMax     = 38
	secondDigitsMax      = 6
)

var kindsByName = map[string]row.Kind{
	"BOOLEAN": row.KindBoolean, "BOOL": row.KindBoolean,
	"TINYINT": row.KindTinyInt, "BYTE": row.KindTinyInt,
	"SMALLINT": row.KindSmallInt, "SHORT": row.KindSmallInt,
	"INT": row.KindInt, "INTEGER": row.KindInt,
	"BIGINT": row.KindBigInt, "LONG": row.KindBigInt,
	"FLOAT": row.KindFloat, "REAL": row.KindFloat,
	"DOUBLE":  row.KindDouble,
	"DECIMAL": row.KindDecimal, "DEC": row.KindDecimal, "NUMERIC": row.KindDecimal,
	"STRING": row.KindString, "VARCHAR": row.KindString,
	"BINARY": row.KindBinary, "BYTES": row.KindBinary, "VARBINARY": row.KindBinary,
	"DATE":      row.KindDate,
	"TIMESTAMP": row.KindTimestamp, "TIMESTAMP_NTZ": row.KindTimestamp,
	"TIMESTAMP_LTZ": row.KindTimestampLTZ,
	"ARRAY":         row.KindArray,
	"MAP":           row.KindMap,
	"STRUCT":        row.KindStruct, "ROW": row.KindStruct,
}

// foreignTypes gives what to use for other databases' types, which are too far
// from ours in spelling for a suggestion to find them.
var foreignTypes = map[string]string{
	"TEXT": "STRING", "CHAR": "STRING", "UUID": "STRING", "JSON": "STRING", "TIME": "STRING",
	"BLOB": "BINARY", "BYTEA": "BINARY", "NUMBER": "DECIMAL", "INT64": "BIGINT", "FLOAT64": "DOUBLE",
	"DATETIME": "TIMESTAMP", "TIMESTAMPTZ": "TIMESTAMP_LTZ", "LIST": "ARRAY",
}

func (t token) namesType() bool { return kindsByName[strings.ToUpper(t.text)] != 0 }

func (p *parser) dataType() row.Type {
	name := p.token
	t := row.Type{Kind: p.kind()}
	switch t.Kind {
	case row.KindDouble:
		p.accept("PRECISION")
	case row.KindDecimal:
		p.decimalParameters(&t)
	case row.KindTimestamp, row.KindTimestampLTZ:
		p.timestampParameters(&t, name)
	case row.KindArray, row.KindMap, row.KindStruct:
		p.nestedParameters(&t, name.pos)
	default:
		if p.token.is("(") {
			fail(p.token.pos, "%s takes no length, as Tarn would not enforce one; write just %s",
				strings.ToUpper(name.text), t.Kind)
		}
	}
	t.NotNull = p.notNull()
	return t
}

func (p *parser) kind() row.Kind {
	if p.token.kind != tokenWord {
		p.failExpected("a type")
	}
	name := Excerpt(p.token.text)
	upper := strings.ToUpper(name)
	if ours, ok := foreignTypes[upper]; ok {
		fail(p.token.pos, "unknown type %q; use %s", name, ours)
	}
	kind, ok := kindsByName[upper]
	if !ok {
		fail(p.token.pos, "unknown type %q%s", name, suggest.Hint(name, slices.Sorted(maps.Keys(kindsByName))))
	}
	p.advance()
	return kind
}

func (p *parser) notNull() bool {
	if p.token.is("NOT") {
		p.expect("NOT", "NULL")
		return true
	}
	p.tried = append(p.tried, "NOT NULL")
	if p.token.is("NULL") {
		p.advance()
	}
	return false
}

func (p *parser) decimalParameters(t *row.Type) {
	t.Precision = decimalDigitsDefault
	if !p.accept("(") {
		return
	}
	t.Precision = p.integerBetween(1, decimalDigitsMax, "a DECIMAL's precision")
	if p.accept(",") {
		t.Scale = p.integerBetween(0, t.Precision, "this DECIMAL's scale")
	}
	p.expect(")")
}

func (p *parser) timestampParameters(t *row.Type, name token) {
	t.Precision = secondDigitsMax
	if p.accept("(") {
		t.Precision = p.integerBetween(0, secondDigitsMax, "a timestamp's precision")
		p.expect(")")
	}
	switch pos := p.token.pos; {
	case !name.is("TIMESTAMP"):
	case p.acceptPair("WITH", "TIME"):
		fail(pos, "Tarn stores no time zones; for an instant, use TIMESTAMP_LTZ")
	case p.accept("WITH"):
		p.expect("LOCAL", "TIME", "ZONE")
		t.Kind = row.KindTimestampLTZ
	case p.accept("WITHOUT"):
		p.expect("TIME", "ZONE")
	}
}

func (p *parser) integerBetween(low, high int, what string) int {
	n, err := strconv.Atoi(p.token.text)
	if err != nil || n < low || n > high {
		fail(p.token.pos, "%s must be from %d to %d", what, low, high)
	}
	p.advance()
	return n
}

func (p *parser) nestedParameters(t *row.Type, pos Pos) {
	if p.typeDepth++; p.typeDepth > row.DepthMax {
		fail(pos, "types are nested deeper than the limit of %d", row.DepthMax)
	}
	switch t.Kind {
	case row.KindArray:
		p.expect("<")
		t.Elem = new(p.dataType())
		p.expect(">")
	case row.KindMap:
		p.expect("<")
		t.Key = new(p.mapKey())
		p.expect(",")
		t.Elem = new(p.dataType())
		p.expect(">")
	default:
		t.Fields = p.structFields()
	}
	p.typeDepth--
}

func (p *parser) mapKey() row.Type {
	pos := p.token.pos
	key := p.dataType()
	if key.Elem != nil || key.Fields != nil {
		fail(pos, "a MAP's key cannot be an ARRAY, MAP or STRUCT")
	}
	key.NotNull = true
	return key
}

func (p *parser) structFields() []row.Field {
	opening, closing := "<", ">"
	if p.token.is("(") {
		opening, closing = "(", ")"
	}
	var fields []row.Field
	names := newNameSet("field")
	p.list(opening, closing, func() {
		name := names.add(p.declaredIdent("a field name"))
		p.accept(":")
		fields = append(fields, row.Field{Name: name.Name, Type: p.dataType()})
	})
	return fields
}
