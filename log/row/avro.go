package row

import (
	"fmt"
	"strings"
)

// Avro returns the Avro schema of encoded rows, as JSON.
//
// Avro allows only plain identifiers as names. In any other name, the bytes it
// does not allow become underscores, and the field's "doc" has the real name.
// Timestamps have the logical types that Apache Paimon gives them, which are
// the reverse of Avro's own: TIMESTAMP_LTZ is the "local-timestamp".
func (s *Schema) Avro() string {
	var names avroRecords
	return names.schema(s.root.typ)
}

// avroRecords counts the records of one schema, as each needs its own name.
type avroRecords int

var avroSimpleTypes = map[Kind]string{
	KindBoolean:  `"boolean"`,
	KindTinyInt:  `"int"`,
	KindSmallInt: `"int"`,
	KindInt:      `"int"`,
	KindBigInt:   `"long"`,
	KindFloat:    `"float"`,
	KindDouble:   `"double"`,
	KindString:   `"string"`,
	KindBinary:   `"bytes"`,
	KindDate:     `{"type":"int","logicalType":"date"}`,
}

func (r *avroRecords) schema(t *Type) string {
	if t.NotNull {
		return r.notNull(t)
	}
	return `["null",` + r.notNull(t) + `]`
}

func (r *avroRecords) notNull(t *Type) string {
	switch t.Kind {
	case KindDecimal:
		return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, t.Precision, t.Scale)
	case KindTimestamp:
		return `{"type":"long","logicalType":"timestamp-` + avroUnit(t) + `"}`
	case KindTimestampLTZ:
		return `{"type":"long","logicalType":"local-timestamp-` + avroUnit(t) + `"}`
	case KindArray:
		return `{"type":"array","items":` + r.schema(t.Elem) + `}`
	case KindMap:
		if t.Key.Kind == KindString {
			return `{"type":"map","values":` + r.schema(t.Elem) + `}`
		}
		entry := r.record([]Field{{Name: "key", Type: *t.Key}, {Name: "value", Type: *t.Elem}})
		return `{"type":"array","logicalType":"map","items":` + entry + `}`
	case KindStruct:
		return r.record(t.Fields)
	}
	return avroSimpleTypes[t.Kind]
}

func avroUnit(t *Type) string {
	if tickMicros, _ := timeUnits(t); tickMicros == 1 {
		return "micros"
	}
	return "millis"
}

func (r *avroRecords) record(fields []Field) string {
	number := *r
	*r++
	parts := make([]string, len(fields))
	for i, name := range avroNames(fields) {
		f := &fields[i]
		parts[i] = `{"name":"` + name + `","type":` + r.schema(&f.Type)
		if !f.Type.NotNull {
			parts[i] += `,"default":null`
		}
		if name != f.Name {
			parts[i] += `,"doc":` + string(appendJSONString(nil, []byte(f.Name)))
		}
		parts[i] += "}"
	}
	return fmt.Sprintf(`{"type":"record","name":"tarn.record%d","fields":[%s]}`, number, strings.Join(parts, ","))
}

// avroNames gives each field a distinct legal name, its own wherever possible.
func avroNames(fields []Field) []string {
	taken := make(map[string]bool, len(fields))
	for _, f := range fields {
		taken[f.Name] = true
	}
	names := make([]string, len(fields))
	for i, f := range fields {
		name := f.Name
		if !plainName(name) {
			for name = plainSpelling(name); taken[name]; {
				name = fmt.Sprintf("%s_%d", name, f.ID)
			}
		}
		names[i], taken[name] = name, true
	}
	return names
}

func plainSpelling(name string) string {
	plain := []byte(name)
	for i, c := range plain {
		if !wordByte(c) {
			plain[i] = '_'
		}
	}
	if digit(plain[0]) {
		return "_" + string(plain)
	}
	return string(plain)
}
