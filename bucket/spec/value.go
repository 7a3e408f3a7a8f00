package spec

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
)

const (
	textBytesMax = 256
	listBytesMax = 1 << 18
	fileBytesMin = 1 << 10
)

// form checks an option's value, and returns it as it is stored. fields are those that the
// value may name.
type form func(value string, fields []row.Field) (string, error)

func fold(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

var boolean = oneOf("true", "false")

func oneOf(choices ...string) form {
	return func(value string, _ []row.Field) (string, error) {
		if value = fold(value); slices.Contains(choices, value) {
			return value, nil
		}
		last := len(choices) - 1
		return "", fmt.Errorf("it must be %s or %s%s", strings.Join(choices[:last], ", "), choices[last], suggest.Hint(value, choices))
	}
}

func positive(most int64) form {
	return func(value string, _ []row.Field) (string, error) {
		n, err := strconv.ParseInt(fold(value), 10, 64)
		if err != nil || n < 1 || n > most {
			return "", fmt.Errorf("it must be a whole number from 1 to the limit of %d", most)
		}
		return strconv.FormatInt(n, 10), nil
	}
}

// bucketsOr is a number of buckets, or -1 with the given meaning.
func bucketsOr(meaning string) form {
	return func(value string, _ []row.Field) (string, error) {
		if fold(value) == "-1" {
			return "-1", nil
		}
		count, err := positive(bucketsMax)(value, nil)
		if err != nil {
			return "", fmt.Errorf("%w, or -1 for %s", err, meaning)
		}
		return count, nil
	}
}

func bucketCount(value string, _ []row.Field) (string, error) {
	if fold(value) == "-2" {
		return "", errors.New("postponed buckets are not supported; use -1 for dynamic buckets")
	}
	return bucketsOr("dynamic buckets")(value, nil)
}

func text(value string, _ []row.Field) (string, error) {
	if len(value) > textBytesMax {
		return "", fmt.Errorf("it is over the limit of %d bytes", textBytesMax)
	}
	return value, nil
}

// columnList gives known columns their declared spelling. What an unknown one means depends on
// the other options. Paimon trims the names in some lists and not in others.
func columnList(trim bool) form {
	return func(value string, fields []row.Field) (string, error) {
		if len(value) > listBytesMax {
			return "", fmt.Errorf("it is over the limit of %d bytes", listBytesMax)
		}
		names := splitOutsideQuotes(value)
		for n, name := range names {
			if trim {
				name = strings.TrimSpace(name)
			}
			if i := position(fields, unquote(name)); i >= 0 {
				name = joinNames([]string{fields[i].Name})
			}
			names[n] = name
		}
		return strings.Join(names, ","), nil
	}
}

// parsable is the form of the values that parse takes. They keep their units.
func parsable[T any](parse func(string) (T, error)) form {
	return func(value string, _ []row.Field) (string, error) {
		value = fold(value)
		if _, err := parse(value); err != nil {
			return "", err
		}
		return text(value, nil)
	}
}

type unit struct {
	amount    int64
	spellings []string
}

var sizeUnits = []unit{
	{1, []string{"", "b", "byte", "bytes"}},
	{1 << 10, []string{"k", "kb", "kib", "kibibytes"}},
	{1 << 20, []string{"m", "mb", "mib", "mebibytes"}},
	{1 << 30, []string{"g", "gb", "gib", "gibibytes"}},
	{1 << 40, []string{"t", "tb", "tib", "tebibytes"}},
}

var durationUnits = []unit{
	{int64(time.Nanosecond), []string{"ns", "nano", "nanos", "nanosecond", "nanoseconds"}},
	{int64(time.Microsecond), []string{"us", "µs", "micro", "micros", "microsecond", "microseconds"}},
	{int64(time.Millisecond), []string{"", "ms", "milli", "millis", "millisecond", "milliseconds"}},
	{int64(time.Second), []string{"s", "sec", "secs", "second", "seconds"}},
	{int64(time.Minute), []string{"m", "min", "mins", "minute", "minutes"}},
	{int64(time.Hour), []string{"h", "hour", "hours"}},
	{int64(24 * time.Hour), []string{"d", "day", "days"}},
}

// parseAmount reads a whole number and a unit, in lower case.
func parseAmount(text string, units []unit, examples string) (int64, error) {
	spelling := strings.TrimLeft(text, "0123456789")
	digits := text[:len(text)-len(spelling)]
	at := slices.IndexFunc(units, func(u unit) bool { return slices.Contains(u.spellings, strings.TrimSpace(spelling)) })
	if digits == "" || at < 0 {
		return 0, fmt.Errorf("write a whole number and a unit, like %s", examples)
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || n > math.MaxInt64/units[at].amount {
		return 0, errors.New("it is too large")
	}
	return n * units[at].amount, nil
}

func parseSize(text string) (int64, error) {
	return parseAmount(text, sizeUnits, "'512 kb', '256 mb' or '1 gb'")
}

func parseFileSize(text string) (int64, error) {
	size, err := parseSize(text)
	if err == nil && size < fileBytesMin {
		err = errors.New("it must be at least 1 kb; a number without a unit is in bytes")
	}
	return size, err
}

func parseSizeOrUnlimited(text string) (int64, error) {
	if text == "unlimited" {
		return math.MaxInt64, nil
	}
	return parseSize(text)
}

func parseRetention(text string) (time.Duration, error) {
	if text == "forever" {
		return math.MaxInt64, nil
	}
	n, err := parseAmount(text, durationUnits, "'30s', '1 h' or '7d', or else 'forever'")
	return time.Duration(n), err
}

// ParsePeriod reads how long data is kept, in lower case: math.MaxInt64 for 'forever'. Paimon's
// options take a bare number for milliseconds, but here a '30' that meant days would cost rows.
func ParsePeriod(value string) (time.Duration, error) {
	if _, err := text(value, nil); err != nil {
		return 0, err
	}
	period, err := parseRetention(value)
	if err == nil && period != 0 && strings.TrimLeft(value, "0123456789") == "" {
		return 0, errors.New("it needs a unit, like '30s', '1 h' or '7d'")
	}
	return period, err
}

func parseInterval(text string) (time.Duration, error) {
	n, err := parseAmount(text, durationUnits, "'30s', '2min' or '1 h'")
	if err == nil && n == 0 {
		err = fmt.Errorf("it must be above zero; to compact after every batch, set '%s' = '1'", optDeltaCommits)
	}
	return time.Duration(n), err
}
