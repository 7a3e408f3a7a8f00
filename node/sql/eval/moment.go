package eval

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

const day = 24 * time.Hour

// A moment is a DATE or a timestamp.
type moment struct {
	kind row.Kind
	time time.Time // in UTC

	// fromClock marks a reading of the clock. Nobody wrote its last digits, so
	// nobody loses them when a column has fewer.
	fromClock bool
}

func (m moment) String() string {
	if m.kind == row.KindDate {
		return m.time.Format(time.DateOnly)
	}
	return m.time.Format("2006-01-02 15:04:05.999999999")
}

func (m moment) add(by time.Duration, pos syntax.Pos) (any, error) {
	if m.kind == row.KindDate && by%day != 0 {
		m.kind = row.KindTimestamp
	}
	if m.time = m.time.Add(by); !inCalendar(m.time) {
		return nil, syntax.Errorf(pos, "the result is outside the years 1 to 9999")
	}
	return m, nil
}

// truncate returns m as a value of the temporal type t.
func (m moment) truncate(t row.Type) moment {
	step := day
	if t.Kind != row.KindDate {
		step = time.Second / time.Duration(math.Pow10(t.Precision))
	}
	return moment{kind: t.Kind, time: m.time.Truncate(step)}
}

func inCalendar(t time.Time) bool { return 1 <= t.Year() && t.Year() <= 9999 }

func timeLiteral(e *syntax.TimeLiteral) (any, error) {
	t, ok := parseTime(e.Text)
	if !ok || e.Kind == row.KindDate && !t.Equal(t.Truncate(day)) {
		return nil, notTime(value{e.Pos, e.Text}, e.Kind)
	}
	return moment{kind: e.Kind, time: t}, nil
}

func notTime(v value, kind row.Kind) error {
	example := "2026-02-28 08:00:00"
	if kind == row.KindDate {
		example = "2026-02-28"
	}
	return syntax.Errorf(v.pos, "%s is not a valid %s; write it like '%s'", v, kind, example)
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
