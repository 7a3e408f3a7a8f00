package row

import (
	"strings"
	"time"
)

const (
	microsPerSecond = 1_000_000
	microsPerDay    = 24 * 60 * 60 * microsPerSecond

	microsMin = -62135596800 * microsPerSecond   // 0001-01-01T00:00:00
	microsMax = 253402300800*microsPerSecond - 1 // 9999-12-31T23:59:59.999999
)

// timeUnits returns the length of the unit that a DATE or timestamp is stored
// in, and the least difference in those units that its precision allows.
func timeUnits(t *Type) (tickMicros, step int64) {
	switch {
	case t.Kind == KindDate:
		return microsPerDay, 1
	case t.Precision <= 3:
		return 1000, int64(powersOfTen[3-t.Precision].low)
	}
	return 1, int64(powersOfTen[fractionDigitsMax-t.Precision].low)
}

func (n *node) time(ticks int64) time.Time { return time.UnixMicro(ticks * n.tickMicros).UTC() }

// appendTime truncates t to the column's precision. For a DATE that is the day
// on t's own calendar, as midnight in Tokyo does not mean the day before.
func (n *node) appendTime(dst []byte, t time.Time) ([]byte, error) {
	if n.kind == KindDate {
		year, month, day := t.Date()
		t = time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	}
	if seconds := t.Unix(); seconds < microsMin/microsPerSecond || seconds > microsMax/microsPerSecond {
		return nil, n.refuse(t.Format(time.RFC3339Nano), n.reasonRange())
	}
	micros := t.UnixMicro()
	// Counting from year 1 rounds down before 1970 too.
	micros -= (micros - microsMin) % (n.tickMicros * n.step)
	return n.putLong(dst, micros/n.tickMicros), nil
}

func (n *node) printTime(dst []byte, ticks int64) []byte {
	t := n.time(ticks)
	if n.kind == KindDate {
		year, month, day := t.Date()
		dst = append(appendPadded(dst, uint64(year), 4), '-')
		dst = append(appendPadded(dst, uint64(month), 2), '-')
		return appendPadded(dst, uint64(day), 2)
	}
	dst = t.AppendFormat(dst, time.RFC3339Nano)
	if n.kind == KindTimestamp {
		return dst[:len(dst)-len("Z")]
	}
	return dst
}

// appendTimeText encodes a written date or time. A DATE takes a time only if it
// is midnight in UTC, so that nothing is cut.
func (n *node) appendTimeText(dst []byte, s string) ([]byte, error) {
	var w writtenTime
	if !w.parse(s) {
		if n.kind == KindDate {
			return nil, n.refuse(s, "write it like 2026-02-28")
		}
		return nil, n.refuse(s, "write it like 2026-02-28T08:00:00.25, with an optional Z or offset")
	}
	micros, exists := w.micros()
	switch {
	case !exists:
		return nil, n.refuse(s, "there is no such day or time")
	case micros < microsMin || micros > microsMax:
		return nil, n.refuse(s, n.reasonRange())
	case n.kind == KindDate && (w.fraction != "" || w.offsetMinutes != 0 || micros%microsPerDay != 0):
		return nil, n.refuse(s, "it has a time of day")
	case len(w.fraction) > n.typ.Precision:
		return nil, n.refuse(s, reasonFraction(n.typ.Precision))
	}
	return n.putLong(dst, micros/n.tickMicros), nil
}

// writtenTime reads ISO 8601: a date, then optionally a time and a zone. The
// time package is no help here, as it drops fraction digits past the ninth and
// would need a layout for each optional part.
type writtenTime struct {
	rest string // what is not yet read

	year, month, day, hour, minute, second int
	fraction                               string // without trailing zeros
	offsetMinutes                          int
}

func (w *writtenTime) parse(s string) bool {
	w.rest = s
	date := w.number(4, &w.year) && w.skip("-") && w.number(2, &w.month) && w.skip("-") && w.number(2, &w.day)
	if !date || w.rest == "" {
		return date
	}
	return (w.skip("T") || w.skip(" ") || w.skip("t")) && w.clock() && w.zone() && w.rest == ""
}

func (w *writtenTime) clock() bool {
	switch {
	case !w.number(2, &w.hour) || !w.skip(":") || !w.number(2, &w.minute):
		return false
	case !w.skip(":"):
		return true
	case !w.number(2, &w.second):
		return false
	case !w.skip("."):
		return true
	}
	var digits string
	digits, w.rest = cutDigits(w.rest)
	w.fraction = strings.TrimRight(digits, "0")
	return digits != ""
}

func (w *writtenTime) zone() bool {
	if w.rest == "" {
		return true
	}
	w.skip(" ")
	if w.skip("Z") || w.skip("z") || w.skip("UTC") {
		return true
	}
	var hours, minutes int
	west := w.skip("-")
	if !west && !w.skip("+") || !w.number(2, &hours) {
		return false
	}
	if (w.skip(":") || w.rest != "") && !w.number(2, &minutes) {
		return false
	}
	if w.offsetMinutes = hours*60 + minutes; west {
		w.offsetMinutes = -w.offsetMinutes
	}
	return hours < 24 && minutes < 60
}

func (w *writtenTime) skip(prefix string) (found bool) {
	w.rest, found = strings.CutPrefix(w.rest, prefix)
	return found
}

func (w *writtenTime) number(width int, v *int) bool {
	if len(w.rest) < width {
		return false
	}
	for i := range width {
		if !digit(w.rest[i]) {
			return false
		}
		*v = *v*10 + int(w.rest[i]-'0')
	}
	w.rest = w.rest[width:]
	return true
}

// micros returns the time since 1970 in UTC, and whether the calendar has it.
func (w *writtenTime) micros() (micros int64, exists bool) {
	t := time.Date(w.year, time.Month(w.month), w.day, w.hour, w.minute, w.second, 0, time.UTC)
	for i := range fractionDigitsMax {
		if micros *= 10; i < len(w.fraction) {
			micros += int64(w.fraction[i] - '0')
		}
	}
	micros += (t.Unix() - int64(w.offsetMinutes)*60) * microsPerSecond
	return micros, int(t.Month()) == w.month && w.hour < 24 && w.minute < 60 && w.second < 60
}
