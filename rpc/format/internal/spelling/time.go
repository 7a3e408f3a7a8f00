package spelling

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const timeBytesMax = 100

// Order is how a date of three numbers is read.
type Order string

// The orders.
const (
	DMY Order = "dmy"
	MDY Order = "mdy"
	YMD Order = "ymd"
)

// Time is a written date, perhaps with a time of day and a zone.
type Time struct {
	parts [3]int
	// Order is empty unless the form itself shows it, by a leading year or the name of a month.
	Order     Order
	ShortYear bool
	Between   byte // what follows the first number
	// Clock is empty, or as in T08:00:00.25+01:00.
	Clock string
	Zoned bool
}

var (
	clockForm = regexp.MustCompile(`(?i)(?:\s+at\s+|\s+-\s+|[\sT,:_])\s*(\d{1,2})(?::(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?:\s*([ap])\.?m\b\.?)?|\s*([ap])\.?m\b\.?)` +
		`(?:\s*(Z\b|UTC?|GMT))?(?:\s*([+-])(\d\d?)(?::?(\d\d))?(?:\s+[a-z]{3,5}$|\s*\([a-z ]+\)$|\[[\w/+-]+\]$)?)?`)
	compactForm = regexp.MustCompile(`^((?:19|2[01])\d\d)(\d\d)(\d\d)(?:[T _]?(\d\d)(\d\d)(\d\d)|$)`)
	dateToken   = regexp.MustCompile(`^[\s,./年月日-]*(?:(\d{1,4})(?:st|nd|rd|th)?|([a-z]+))[\s,./年月日-]*`)
	oddSpaces   = strings.NewReplacer("\u00a0", " ", "\u202f", " ")
)

// ParseTime knows the English names of months and days. A zone must be UTC, or have an offset.
func ParseTime(text string) (t Time, ok bool) {
	if len(text) > timeBytesMax {
		return t, false
	}
	text = oddSpaces.Replace(text)
	if m := compactForm.FindStringSubmatch(text); m != nil && m[4] != "" {
		text = fmt.Sprintf("%s-%s-%s %s:%s:%s%s", m[1], m[2], m[3], m[4], m[5], m[6], text[len(m[0]):])
	} else if m != nil {
		text = strings.Join(m[1:4], "-")
	}
	if m := clockForm.FindStringSubmatch(text); m != nil {
		before, after, _ := strings.Cut(text, m[0])
		if text = before + " " + after; !t.readClock(m) {
			return t, false
		}
	}
	return t, t.readDate(strings.ToLower(text))
}

func number(digits string) int {
	n, _ := strconv.Atoi(digits) // none is zero
	return n
}

func (t *Time) readClock(m []string) bool {
	hour := number(m[1])
	if half := strings.ToLower(m[5] + m[6]); half != "" {
		if hour < 1 || hour > 12 {
			return false
		} else if hour %= 12; half == "p" {
			hour += 12
		}
	}
	if t.Clock = fmt.Sprintf("T%02d:%02d:%02d", hour, number(m[2]), number(m[3])); m[4] != "" {
		t.Clock += "." + m[4]
	}
	if t.Zoned = m[7]+m[8] != ""; m[8] != "" {
		t.Clock += fmt.Sprintf("%s%02d:%02d", m[8], number(m[9]), number(m[10]))
	}
	return hour < 24 && number(m[2]) < 60 && number(m[3]) < 60
}

func (t *Time) readDate(text string) bool {
	var numbers []string
	month, monthAt := 0, 0
	for text != "" {
		m := dateToken.FindStringSubmatch(text)
		if m == nil {
			return false
		} else if text = text[len(m[0]):]; m[1] != "" {
			if m[0][len(m[0])-1]-'0' <= 9 && text != "" && text[0]-'0' <= 9 {
				return false // a number of over four digits
			} else if numbers = append(numbers, m[1]); len(numbers) == 1 {
				t.Between = m[0][len(m[0])-1]
			}
		} else if named := indexOfName(m[2], 12, func(i int) string { return time.Month(i + 1).String() }); named >= 0 && month == 0 {
			month, monthAt = named+1, len(numbers)
		} else if len(numbers) > 0 || indexOfName(m[2], 7, func(i int) string { return time.Weekday(i).String() }) < 0 {
			return false
		}
	}
	if month > 0 {
		numbers, t.Order = slices.Insert(numbers, monthAt, strconv.Itoa(month)), map[int]Order{0: MDY, 1: DMY}[monthAt]
	}
	if len(numbers) != 3 || len(numbers[1]) > 2 || month > 0 && t.Order == "" {
		return false
	}
	t.parts = [3]int{number(numbers[0]), number(numbers[1]), number(numbers[2])}
	if len(numbers[0]) == 4 {
		t.Order = YMD
		return len(numbers[2]) <= 2
	}
	t.ShortYear = len(numbers[2]) == 2
	return len(numbers[0]) <= 2 && (t.ShortYear || len(numbers[2]) == 4)
}

// indexOfName takes a name or its abbreviation.
func indexOfName(word string, count int, name func(int) string) int {
	for i := range count {
		if whole := name(i); len(word) >= 3 && len(word) <= len(whole) && strings.EqualFold(word, whole[:len(word)]) {
			return i
		}
	}
	return -1
}

// ISO reads the date in an order, unless it has its own, and reports whether there is such a day.
// A year of two digits is one of the hundred from firstYear on.
func (t Time) ISO(order Order, firstYear int) (text string, exists bool) {
	if t.Order != "" {
		order = t.Order
	}
	year, month, day := t.parts[2], t.parts[1], t.parts[0]
	switch order {
	case MDY:
		month, day = day, month
	case YMD:
		year, day = day, year
	case DMY:
	}
	if t.ShortYear {
		year = firstYear + (year-firstYear%100+100)%100
	}
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	return fmt.Sprintf("%04d-%02d-%02d%s", year, month, day, t.Clock), int(date.Month()) == month && date.Day() == day
}

// ParseISO is a quick look for a valid date as programs write it. It sets only Clock and Zoned.
func ParseISO(text string) (t Time, ok bool) {
	layout := time.DateOnly
	if date := len(layout); len(text) < date || text[4] != '-' {
		return t, false
	} else if len(text) > date {
		t.Clock, t.Zoned = text[date:], strings.ContainsAny(text[date:], "Z+-")
		if layout = time.RFC3339; !t.Zoned && text[date] == ' ' {
			layout = time.DateTime
		} else if !t.Zoned {
			layout = "2006-01-02T15:04:05"
		}
	}
	parsed, err := time.Parse(layout, text)
	return t, err == nil && parsed.Year() > 0 && !strings.Contains(text, ",")
}
