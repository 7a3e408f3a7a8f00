package fit

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"
	"time"

	"github.com/tarnstore/tarn/log/row"
)

// Unit is how many of a file's ticks make a second.
type Unit int64

// The units that Avro and Parquet have.
const Millis, Micros, Nanos Unit = 1e3, 1e6, 1e9

const (
	secondsPerDay     = 24 * 60 * 60
	firstDay, lastDay = -719162, 2932896 // 0001-01-01 and 9999-12-31
	julianDayOf1970   = 2440588

	reasonYear  = "its year is not from 1 to 9999"
	reasonNanos = "it has digits below the microsecond"
)

// Date takes days since 1970.
var Date = &Scalar{Type: row.Type{Kind: row.KindDate}, FromLong: func(dst []byte, days int64) ([]byte, error) {
	if days >= firstDay && days <= lastDay {
		return binary.AppendVarint(dst, days), nil
	}
	text := fmt.Sprintf("day %d", days)
	if days == int64(int32(days)) {
		text = time.Unix(days*secondsPerDay, 0).UTC().Format(time.DateOnly)
	}
	return nil, refuse(row.Type{Kind: row.KindDate}, text, reasonYear)
}}

// Timestamp takes ticks since 1970.
func Timestamp(unit Unit, utc bool) *Scalar {
	t := row.Type{Kind: row.KindTimestamp, Precision: 6}
	if utc {
		t.Kind = row.KindTimestampLTZ
	}
	if unit == Millis {
		t.Precision = 3
	}
	perSecond := int64(unit)
	perDay := secondsPerDay * perSecond
	return &Scalar{Type: t, FromLong: func(dst []byte, ticks int64) ([]byte, error) {
		reason := reasonYear
		switch {
		case unit == Nanos && ticks%1000 == 0: // 64 bits of them span only the years 1677 to 2262
			return binary.AppendVarint(dst, ticks/1000), nil
		case unit == Nanos:
			reason = reasonNanos
		case ticks >= firstDay*perDay && ticks < (lastDay+1)*perDay:
			return binary.AppendVarint(dst, ticks), nil
		}
		return nil, refuseTime(t, time.Unix(ticks/perSecond, ticks%perSecond*int64(Nanos/unit)), reason)
	}}
}

// Int96 takes 8 bytes of nanoseconds and 4 of a Julian day, little-endian.
var Int96 = &Scalar{Type: int96Type, FromBytes: func(dst, v []byte) ([]byte, error) {
	nanos, days := int64(binary.LittleEndian.Uint64(v)), int64(int32(binary.LittleEndian.Uint32(v[8:])))-julianDayOf1970
	t := time.Unix(days*secondsPerDay, nanos)
	switch {
	case t.Unix() < firstDay*secondsPerDay || t.Unix() >= (lastDay+1)*secondsPerDay:
		return nil, refuseTime(int96Type, t, reasonYear)
	case nanos%1000 != 0:
		return nil, refuseTime(int96Type, t, reasonNanos)
	}
	return binary.AppendVarint(dst, t.UnixMicro()), nil
}}

var int96Type = row.Type{Kind: row.KindTimestamp, Precision: 6}

func refuseTime(t row.Type, value time.Time, reason string) error {
	layout := "2006-01-02T15:04:05.999999999"
	if t.Kind == row.KindTimestampLTZ {
		layout = time.RFC3339Nano
	}
	return refuse(t, value.UTC().Format(layout), reason)
}

// TimeOfDay takes ticks since midnight, and gives text like 08:00:00.25. As in SQL, the last is 24:00:00.
func TimeOfDay(unit Unit) *Scalar {
	t, perSecond := row.Type{Kind: row.KindString}, int64(unit)
	return &Scalar{Type: t, FromLong: func(dst []byte, ticks int64) ([]byte, error) {
		if ticks < 0 || ticks > secondsPerDay*perSecond {
			return nil, refuse(t, fmt.Sprint(ticks), "it is no time of day, as the file's type says it is")
		}
		text, seconds := make([]byte, 0, 24), ticks/perSecond
		for _, part := range [...]int64{seconds / 3600, seconds / 60 % 60, seconds % 60} {
			text = append(text, ':', '0'+byte(part/10), '0'+byte(part%10))
		}
		return appendSized(dst, appendFraction(text[1:], ticks%perSecond*int64(Nanos/unit))), nil
	}}
}

// Duration takes months, days and milliseconds, 4 bytes each, and gives ISO 8601 like P14M2DT3.5S.
var Duration = ofBytes(row.KindString, func(dst, v []byte) ([]byte, error) {
	months, days, millis := binary.LittleEndian.Uint32(v), binary.LittleEndian.Uint32(v[4:]), binary.LittleEndian.Uint32(v[8:])
	text := strconv.AppendUint(append(make([]byte, 0, 48), 'P'), uint64(months), 10)
	text = strconv.AppendUint(append(text, 'M'), uint64(days), 10)
	text = strconv.AppendUint(append(text, "DT"...), uint64(millis/1000), 10)
	return appendSized(dst, append(appendFraction(text, int64(millis%1000)*1e6), 'S')), nil
})

func appendFraction(dst []byte, nanos int64) []byte {
	if nanos == 0 {
		return dst
	}
	point := len(dst)
	dst = strconv.AppendInt(dst, int64(Nanos)+nanos, 10) // the leading 1 keeps the zeros after it
	dst[point] = '.'
	return bytes.TrimRight(dst, "0")
}
