package syntax

import (
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tarnstore/tarn/log/suggest"
)

// intervalMonthsMax spans the whole calendar.
const intervalMonthsMax = 12 * 10_000

type intervalUnit struct {
	name   string
	size   time.Duration
	months int // for the units that have no fixed size

	// For the forms like '1 02:30' DAY TO MINUTE: what comes before this field
	// when it is not the first.
	separator string
}

var intervalUnits = []intervalUnit{
	{name: "YEAR", months: 12},
	{name: "MONTH", months: 1, separator: "-"},
	{name: "WEEK", size: 7 * 24 * time.Hour},
	{name: "DAY", size: 24 * time.Hour},
	{name: "HOUR", size: time.Hour, separator: " "},
	{name: "MINUTE", size: time.Minute, separator: ":"},
	{name: "SECOND", size: time.Second, separator: ":"},
	{name: "MILLISECOND", size: time.Millisecond},
	{name: "MICROSECOND", size: time.Microsecond},
}

// amountPattern bounds the digits so that an amount is cheap to read exactly.
var amountPattern = regexp.MustCompile(`^[+-]?(\d{1,19}(\.\d{0,9})?|\.\d{1,9})$`)

// atInterval reports whether an interval's amount comes next. Only a unit tells
// INTERVAL -1 DAY from a column called interval, minus one.
func (p *parser) atInterval() bool {
	if p.token.is("-") || p.token.is("+") {
		amount := p.peek()
		_, isUnit := findUnit(scan(p.text, amount.end()).text)
		return isUnit && (amount.kind == tokenNumber || amount.kind == tokenString)
	}
	return p.token.kind == tokenNumber || p.token.kind == tokenString
}

// interval parses what follows INTERVAL.
func (p *parser) interval(pos Pos) *Interval {
	sum := intervalSum{pos: p.token.pos}
	if _, isUnit := findUnit(p.peek().text); p.token.kind == tokenString && !isUnit {
		if text := unquote(p.token); strings.ContainsAny(strings.TrimSpace(text), " \t") {
			p.advance()
			sum.addPhrase(text)
			return &Interval{Pos: pos, Months: sum.wholeMonths(), Value: sum.duration(), Unit: sum.unit}
		}
	}
	for more := true; more; more = p.atInterval() {
		amount, unit := p.intervalAmount(), p.intervalUnit()
		if p.accept("TO") {
			sum.addClock(amount, unit, p.intervalUnit())
			break
		}
		sum.add(amount, intervalUnits[unit])
	}
	return &Interval{Pos: pos, Months: sum.wholeMonths(), Value: sum.duration(), Unit: sum.unit}
}

func (p *parser) intervalAmount() string {
	sign := ""
	if p.token.is("-") || p.token.is("+") {
		sign = p.advance().text
	}
	if p.token.kind == tokenNumber {
		return sign + p.advance().text
	}
	return sign + strings.TrimSpace(p.stringLiteral("an amount of time"))
}

// intervalUnit consumes a unit and returns its index in intervalUnits.
func (p *parser) intervalUnit() int {
	if p.token.kind != tokenWord {
		p.failExpected("a unit such as SECOND or DAY")
	}
	t := p.advance()
	return requireUnit(t.text, t.pos)
}

func findUnit(word string) (int, bool) {
	index := slices.IndexFunc(intervalUnits, func(u intervalUnit) bool { return isUnitName(word, u.name) })
	return index, index >= 0
}

func isUnitName(word, singular string) bool {
	return strings.EqualFold(word, singular) || strings.EqualFold(word, singular+"S")
}

func requireUnit(word string, pos Pos) int {
	index, ok := findUnit(word)
	if ok {
		return index
	}
	names := make([]string, len(intervalUnits))
	for i, unit := range intervalUnits {
		names[i] = unit.name
	}
	fail(pos, "unknown unit of time %q%s", Excerpt(word), suggest.Hint(word, names))
	return 0
}

// intervalSum adds up the parts of one interval exactly.
type intervalSum struct {
	pos           Pos
	months, nanos big.Rat
	unit          time.Duration // the smallest so far
}

func (s *intervalSum) add(amount string, unit intervalUnit) {
	if !amountPattern.MatchString(amount) {
		fail(s.pos, "%q is not a number of %ss", Excerpt(amount), strings.ToLower(unit.name))
	}
	if s.unit == 0 || unit.size != 0 && unit.size < s.unit {
		s.unit = unit.size
	}
	part, _ := new(big.Rat).SetString(amount) // the pattern admits only numbers
	s.months.Add(&s.months, new(big.Rat).Mul(part, big.NewRat(int64(unit.months), 1)))
	s.nanos.Add(&s.nanos, part.Mul(part, big.NewRat(int64(unit.size), 1)))
}

// addPhrase adds text like "1 day 2 hours".
func (s *intervalSum) addPhrase(text string) {
	amount := ""
	for word := range strings.FieldsSeq(text) {
		if amount == "" {
			amount = word
			continue
		}
		s.add(amount, intervalUnits[requireUnit(word, s.pos)])
		amount = ""
	}
	if amount != "" {
		fail(s.pos, "%q needs a unit such as SECOND or DAY", Excerpt(amount))
	}
}

// addClock adds text like "1 02:30", whose fields run from one unit to another.
func (s *intervalSum) addClock(text string, first, last int) {
	if first >= last || slices.ContainsFunc(intervalUnits[first+1:last+1], func(u intervalUnit) bool { return u.separator == "" }) {
		fail(s.pos, "TO must join a larger to a smaller of DAY, HOUR, MINUTE and SECOND, or YEAR to MONTH")
	}
	sign := ""
	if rest, negative := strings.CutPrefix(text, "-"); negative {
		sign, text = "-", rest
	}
	for i := first; i < last; i++ {
		field, rest, found := strings.Cut(text, intervalUnits[i+1].separator)
		if !found || !isDigit(byteAt(rest, 0)) {
			fail(s.pos, "expected the fields from %s to %s, as in '1 02:30:45' DAY TO SECOND",
				intervalUnits[first].name, intervalUnits[last].name)
		}
		s.add(sign+field, intervalUnits[i])
		text = rest
	}
	s.add(sign+text, intervalUnits[last])
}

func (s *intervalSum) wholeMonths() int {
	if !s.months.IsInt() || s.months.Num().CmpAbs(big.NewInt(intervalMonthsMax)) > 0 {
		fail(s.pos, "an INTERVAL of months must be whole months, and at most 10000 years")
	}
	return int(s.months.Num().Int64())
}

func (s *intervalSum) duration() time.Duration {
	if !s.nanos.IsInt() || !s.nanos.Num().IsInt64() || s.nanos.Num().Int64()%int64(time.Microsecond) != 0 {
		fail(s.pos, "an INTERVAL must be whole microseconds, and at most 292 years")
	}
	return time.Duration(s.nanos.Num().Int64())
}
