package format

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/rpc/format/internal/chars"
	"github.com/tarnstore/tarn/rpc/format/internal/convert"
	"github.com/tarnstore/tarn/rpc/format/internal/spelling"
)

const (
	formatCSV      = "csv"
	formatTSV      = "tsv"
	formatJSON     = "json"
	formatJSONL    = "jsonl"
	formatDebezium = "debezium-json"
	formatAvro     = "avro"
	formatParquet  = "parquet"
	formatTable    = "table"
)

// Option is a flag of the command, and a parameter of the HTTP route.
type Option struct {
	Name    string
	Usage   string // with a word for the value in backticks, unless there are Choices
	Choices []string

	formats []string // those that it is for, unless it is for all
	check   func(value string) error
}

// ReadOptions lists what can be said about an input.
var ReadOptions = []Option{
	{Name: "format", Usage: "format of the input (default guessed from its name and content)",
		Choices: []string{formatCSV, formatTSV, formatJSONL, formatJSON, formatDebezium, formatAvro, formatParquet}},
	{Name: "date-order", Usage: "how to read a date such as 03/04/2026", Choices: []string{"dmy", "mdy", "ymd"}},
	{Name: "epoch-unit", Usage: "unit of a number given for a date or time; all but excel count from 1970", Choices: spelling.EpochUnits},
	{Name: "decimal-mark", Usage: "how to read a number such as 1,234", Choices: []string{convert.Point, convert.Comma}},
	{Name: "first-year", Usage: "a year of two digits is one of the hundred from `YEAR` on (default 1969)", check: between(1, convert.FirstYearMax)},
	{Name: "null", Usage: "only `WORD` means null, and it does so in text too", formats: []string{formatCSV, formatJSONL}},
	{Name: "separator", Usage: "the `CHARACTER` between cells, or tab (default guessed)", formats: []string{formatCSV},
		check: func(value string) error { _, err := separatorOf(value); return err }},
	{Name: "header", Usage: "the `LINE` that names the columns, or 0 if none does (default guessed)", formats: []string{formatCSV}, check: between(0, 1e6)},
	{Name: "encoding", Usage: "the `NAME` of the text's encoding, such as shift_jis (default guessed)", formats: []string{formatCSV, formatJSONL, formatDebezium},
		check: func(value string) error { _, err := chars.Encoding(value); return err }},
	{Name: "decimals", Usage: "how Debezium events without a schema write a DECIMAL", Choices: []string{convert.Base64, convert.Text}, formats: []string{formatDebezium}},
}

// Options are values of ReadOptions, by name. Give them with Set.
type Options map[string]string

// Set checks a value, and keeps it.
func (o Options) Set(option Option, value string) error {
	if option.Choices != nil {
		if value = strings.ToLower(value); !slices.Contains(option.Choices, value) {
			return fmt.Errorf("it must be one of %s%s", strings.Join(option.Choices, ", "), suggest.Hint(value, option.Choices))
		}
	} else if option.check != nil {
		if err := option.check(value); err != nil {
			return err
		}
	}
	o[option.Name] = value
	return nil
}

func between(least, most int) func(string) error {
	return func(value string) error {
		if n, err := strconv.Atoi(value); err != nil || n < least || n > most {
			return fmt.Errorf("it must be a number from %d to %d", least, most)
		}
		return nil
	}
}

func separatorOf(value string) (string, error) {
	if value == "tab" || value == `\t` {
		return "\t", nil
	} else if len(value) != 1 || value[0] >= 0x80 || strings.ContainsAny(value, "\"\r\n") {
		return "", fmt.Errorf("it must be tab, or one ASCII character other than a quote or a line end")
	}
	return value, nil
}

func (o Options) number(name string) int {
	n, _ := strconv.Atoi(o[name]) // Set has checked it
	return n
}

func (o Options) forValues() convert.Options {
	values := convert.Options{
		DateOrder: spelling.Order(o["date-order"]), EpochUnit: o["epoch-unit"], DecimalMark: o["decimal-mark"],
		Decimals: o["decimals"], FirstYear: o.number("first-year"),
	}
	if word, given := o["null"]; given {
		values.Null = &word
	}
	return values
}

// checkOptions refuses one that would do nothing.
func (f *File) checkOptions(format string) error {
	for _, name := range slices.Sorted(maps.Keys(f.Options)) {
		option := ReadOptions[slices.IndexFunc(ReadOptions, func(o Option) bool { return o.Name == name })]
		if option.formats != nil && !slices.Contains(option.formats, format) {
			return fmt.Errorf("%s is for %s, and the input is read as %s", f.Flag(name, ""), strings.Join(option.formats, " and "), format)
		}
	}
	return nil
}
