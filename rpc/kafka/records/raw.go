package records

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// The values of the option kafka.format.
const (
	FormatJSON     = "json"
	FormatDebezium = "debezium-json"
	FormatRaw      = "raw"
)

// RawColumns are those that a raw stream gets unless it is given its own.
const RawColumns = "key BINARY, value BINARY, headers ARRAY<STRUCT<key: STRING NOT NULL, value: BINARY> NOT NULL>, time TIMESTAMP_LTZ(3)"

// The span of a TIMESTAMP, in Unix milliseconds.
var (
	TimeMin = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
	TimeMax = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli() - 1
)

type role uint8

const (
	keyRole role = iota
	valueRole
	headersRole
	timeRole
)

var roles = map[string]role{"key": keyRole, "value": valueRole, "headers": headersRole, "time": timeRole}

// Raw maps records to a raw stream's rows and back. It is safe for concurrent use.
type Raw struct {
	schema *row.Schema
	fields []row.Field
	roles  []role
	ticks  int64 // of the time column in a millisecond
}

// NewRaw refuses columns that could not give a record back as it came.
func NewRaw(schema *row.Schema) (*Raw, error) {
	raw := &Raw{schema: schema, fields: schema.Fields(), ticks: 1}
	fits := len(raw.fields) == len(roles)
	for _, f := range raw.fields {
		role, known := roles[strings.ToLower(f.Name)]
		raw.roles, fits = append(raw.roles, role), fits && known && role.takes(&f.Type)
		if role == timeRole && f.Type.Precision > 3 {
			raw.ticks = 1000
		}
	}
	if !fits {
		return nil, fmt.Errorf("with 'kafka.format' = 'raw' the columns must be (%s); STRING may stand for BINARY, and any timestamp with milliseconds for the last", RawColumns)
	}
	return raw, nil
}

func (r role) takes(t *row.Type) bool {
	switch r {
	case headersRole:
		return t.Kind == row.KindArray && len(t.Elem.Fields) == 2 && holdsBytes(&t.Elem.Fields[0].Type) && holdsBytes(&t.Elem.Fields[1].Type)
	case timeRole:
		return (t.Kind == row.KindTimestamp || t.Kind == row.KindTimestampLTZ) && t.Precision >= 3
	}
	return holdsBytes(t)
}

func holdsBytes(t *row.Type) bool { return t.Kind == row.KindBinary || t.Kind == row.KindString }

// present appends the mark of a value that is not null, if its type has one.
func present(dst []byte, t *row.Type) []byte { return cell.Append(dst, t, []byte{}) }

var errNull = errors.New("it is null, and the column is NOT NULL")

func appendCell(dst []byte, t *row.Type, data []byte) ([]byte, error) {
	switch {
	case data == nil && t.NotNull:
		return dst, errNull
	case data == nil:
		return cell.Append(dst, t, nil), nil
	case t.Kind == row.KindString && !utf8.Valid(data):
		return dst, errors.New("it is not UTF-8, and the column is a STRING")
	}
	return appendBytes(present(dst, t), data), nil
}

// AppendRow appends a record as a row.
func (raw *Raw) AppendRow(dst []byte, r *Record) (_ []byte, err error) {
	start := len(dst)
	for i, role := range raw.roles {
		switch t := &raw.fields[i].Type; role {
		case keyRole:
			dst, err = appendCell(dst, t, r.Key)
		case valueRole:
			dst, err = appendCell(dst, t, r.Value)
		case headersRole:
			dst, err = appendHeaders(present(dst, t), t.Elem, r)
		case timeRole:
			dst, err = raw.appendTime(dst, t, r.Time)
		}
		if err != nil {
			return dst, fmt.Errorf("its %s: %w", raw.fields[i].Name, err)
		}
	}
	_, err = cell.Adopt(raw.schema, dst[start:])
	return dst, err
}

func appendHeaders(dst []byte, header *row.Type, r *Record) (_ []byte, err error) {
	if r.HeaderCount > 0 {
		dst = binary.AppendVarint(dst, int64(r.HeaderCount))
	}
	for f := (fields{rest: r.Headers}); len(f.rest) > 0 && err == nil; {
		if dst, err = appendCell(present(dst, header), &header.Fields[0].Type, f.bytes()); err == nil {
			dst, err = appendCell(dst, &header.Fields[1].Type, f.bytes())
		}
	}
	return append(dst, 0), err
}

func (raw *Raw) appendTime(dst []byte, t *row.Type, millis int64) ([]byte, error) {
	if millis == NoTime {
		return appendCell(dst, t, nil)
	} else if millis < TimeMin || millis > TimeMax {
		return dst, fmt.Errorf("%d milliseconds since 1970 is outside the years 1 to 9999", millis)
	}
	return binary.AppendVarint(present(dst, t), millis*raw.ticks), nil
}

// Cut fills r from the first of some checked rows. It leaves the time alone if the row has none, and reuses r.Headers.
func (raw *Raw) Cut(r *Record, rows []byte) (rest []byte) {
	for i, role := range raw.roles {
		var value []byte
		t := &raw.fields[i].Type
		switch value, rows = cell.Cut(t, rows); role {
		case keyRole:
			r.Key = Content(value)
		case valueRole:
			r.Value = Content(value)
		case headersRole:
			if r.HeaderCount, r.Headers = 0, r.Headers[:0]; len(value) > 1 {
				r.takeHeaders(t, value)
			}
		case timeRole:
			if value != nil {
				r.Time = cell.Long(value) / raw.ticks
			}
		}
	}
	return rows
}

// takeHeaders leaves out one without a key, which Kafka cannot carry.
func (r *Record) takeHeaders(t *row.Type, list []byte) {
	for _, header := range cell.Items(t, list) {
		if header == nil {
			continue
		} else if key, rest := cell.Cut(&t.Elem.Fields[0].Type, header); key != nil {
			value, _ := cell.Cut(&t.Elem.Fields[1].Type, rest)
			r.HeaderCount, r.Headers = r.HeaderCount+1, appendBytes(appendBytes(r.Headers, Content(key)), Content(value))
		}
	}
}

// Content is cell.Bytes for a value that may be null.
func Content(value []byte) []byte {
	if value == nil {
		return nil
	}
	return cell.Bytes(value)
}
