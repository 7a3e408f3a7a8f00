package eval

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tarnstore/tarn/log/row"
)

const (
	microsPerSecond = 1_000_000
	microsPerMinute = 60 * microsPerSecond
	microsPerHour   = 60 * microsPerMinute
	microsPerDay    = 24 * microsPerHour

	microsMin = -62135596800 * microsPerSecond   // 0001-01-01T00:00:00
	microsMax = 253402300800*microsPerSecond - 1 // 9999-12-31T23:59:59.999999
)

// A moment is a DATE or a timestamp.
func momentValue(kind row.Kind, micros int64) (Value, error) {
	if micros < microsMin || micros > microsMax {
		return Value{}, errCalendar
	}
	return Value{kind: kind, n: micros}, nil
}

// roundDown counts from year 1, which began on a Monday, so that it works for weeks too.
func roundDown(micros, step int64) int64 { return micros - (micros-microsMin)%step }

// truncated returns a moment as a value of the temporal type t.
func truncated(micros int64, t *row.Type) Value {
	if t.Kind == row.KindDate {
		return Value{kind: t.Kind, n: roundDown(micros, microsPerDay)}
	}
	return Value{kind: t.Kind, n: roundDown(micros, powersOfTen[secondDigitsMax-t.Precision])}
}

// shifted returns the moment that is count units later.
func shifted(kind row.Kind, micros, count, unitMicros int64) (Value, error) {
	if by, fits := multiplyInt64(count, unitMicros); fits {
		if sum, fits := addInt64(micros, by); fits {
			return momentValue(kind, sum)
		}
	}
	return Value{}, errCalendar
}

// addMonths keeps the day of the month, or takes the last of a month that is too short.
func addMonths(v Value, months int64) (Value, error) {
	if months < -12*10_000 || months > 12*10_000 {
		return Value{}, errCalendar
	}
	from := v.time()
	to := from.AddDate(0, int(months), 0)
	if to.Day() != from.Day() {
		to = to.AddDate(0, 0, -to.Day())
	}
	return momentValue(v.kind, to.UnixMicro())
}

func inCalendar(t time.Time) bool { return 1 <= t.Year() && t.Year() <= 9999 }

func notTime(v Value, kind row.Kind) error {
	example := "2026-02-28 08:00:00"
	if kind == row.KindDate {
		example = "2026-02-28"
	}
	return fmt.Errorf("%s is not a valid %s; write it like '%s'", v, kind, example)
}

var timePattern = regexp.MustCompile(`^(\d{4})-(\d\d?)-(\d\d?)` +
	`(?:[Tt ](\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d{1,9}))?)?` +
	` ?(?:[Zz]|UTC|([+-])(0\d|1[0-8])(?::?([0-5]\d))?)?)?$`)

// parseTime reads a date, then perhaps a time of day and an offset from UTC.
func parseTime(text string) (time.Time, bool) {
	match := timePattern.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return time.Time{}, false
	}
	year, month, date := digitsValue(match[1]), time.Month(digitsValue(match[2])), digitsValue(match[3])
	hour, minute, second := digitsValue(match[4]), digitsValue(match[5]), digitsValue(match[6])
	nanos := digitsValue((match[7] + "000000000")[:9])
	local := time.Date(year, month, date, hour, minute, second, nanos, time.UTC)
	// time.Date turns February 30 into March 2 rather than refuse it.
	if local.Month() != month || local.Hour() != hour || local.Minute() != minute {
		return time.Time{}, false
	}
	offset := time.Duration(digitsValue(match[9]))*time.Hour + time.Duration(digitsValue(match[10]))*time.Minute
	if match[8] == "-" {
		offset = -offset
	}
	utc := local.Add(-offset)
	return utc, inCalendar(utc)
}

// digitsValue returns the number in a matched group, or zero for an absent one.
func digitsValue(group string) int {
	n, _ := strconv.Atoi("0" + group)
	return n
}
