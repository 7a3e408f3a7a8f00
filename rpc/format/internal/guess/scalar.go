package guess

import (
	"regexp"
	"strings"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/convert"
	"github.com/tarnstore/tarn/rpc/format/internal/jsontext"
	"github.com/tarnstore/tarn/rpc/format/internal/spelling"
)

type scalars struct {
	// Words such as f and NO are booleans only beside their opposites.
	sure, truths, falsehoods bool

	readings [2]numbers // with a decimal point, and with a comma
	differ   bool
	doubtful bool
	currency string

	clocks, zoned, unzoned bool
	ruledOut               map[spelling.Order]bool
}

// Text takes a cell that is not empty. A word in quotes is no null.
func (v *Value) Text(cell string, quoted bool) {
	cell = spelling.Trim(cell)
	switch null := v.row.habits.Null; {
	case v.rest != nil:
		v.rest.Text(cell, quoted)
	case v.family == text || cell == "":
	case null != nil && cell == *null, null == nil && !quoted && spelling.NullWord(cell) != spelling.NotNull:
	case v.family != moment && v.number(cell), v.moment(cell), v.boolean(cell):
	default:
		v.join(text, cell)
	}
}

func (v *Value) jsonScalar(value string) {
	content, isString := jsontext.Unquote(value)
	switch null := v.row.habits.Null; {
	case v.family == text || value == jsontext.Null || isString && null != nil && content == *null:
	case value == "true" || value == "false":
		v.boolean(value)
	case spelling.Numeral(value) || value == "NaN" || spelling.Infinity(value) == value && strings.HasSuffix(value, "Infinity"):
		if v.join(number, value) {
			v.readings[0].add(value)
			v.readings[1].add(value)
		}
	case !isString || len(content) < len(time.DateOnly) || content[4] != '-' || !v.moment(content):
		v.join(text, value)
	}
}

func (v *Value) boolean(cell string) bool {
	canonical, ok := spelling.Boolean(cell)
	if ok && v.join(boolean, cell) {
		v.sure = v.sure || strings.EqualFold(cell, canonical)
		v.truths, v.falsehoods = v.truths || canonical == "true", v.falsehoods || canonical == "false"
	}
	return ok
}

func (v *Value) number(cell string) bool {
	n, ok := spelling.ParseNumber(cell)
	if infinite := spelling.Infinity(cell); !ok && strings.HasSuffix(infinite, "Infinity") && v.family == number {
		n, ok = spelling.Number{AsPoint: infinite, AsComma: infinite}, true
	}
	if !ok {
		return false
	}
	if v.currency == "" {
		v.currency = strings.Clone(n.Currency)
	}
	v.readings[0].add(n.AsPoint)
	v.readings[1].add(n.AsComma)
	// Addresses and telephone numbers have several dots too.
	dotted := strings.Count(cell, ".") > 1 && v.row.habits.Origin != convert.Semicolons && v.row.habits.DecimalMark != convert.Comma
	v.differ, v.doubtful = v.differ || n.AsPoint != n.AsComma, v.doubtful || n.Doubtful || dotted
	if v.readings[0].broken && v.readings[1].broken || n.Currency != "" && n.Currency != v.currency {
		v.join(text, cell)
	} else {
		v.join(number, cell)
	}
	return true
}

func (v *Value) moment(cell string) bool {
	t, ok := spelling.ParseISO(cell)
	if !ok {
		t, ok = v.parseLoose(cell, v.row.habits.DateOrder)
	}
	if _, fraction, _ := strings.Cut(t.Clock, "."); !ok || len(strings.TrimRight(fraction[:strings.IndexAny(fraction+"Z", "+-Z")], "0")) > 6 {
		return false
	}
	v.clocks, v.zoned, v.unzoned = v.clocks || t.Clock != "", v.zoned || t.Zoned, v.unzoned || !t.Zoned
	if v.zoned && v.unzoned {
		return false
	}
	v.join(moment, cell)
	return true
}

// parseLoose leaves out what is more often a code or a version, such as 12-03-45 and 1.2.10.
func (v *Value) parseLoose(cell string, given spelling.Order) (t spelling.Time, ok bool) {
	if t, ok = spelling.ParseTime(cell); !ok || spelling.Numeral(cell) {
		return t, false
	} else if t.ShortYear && t.Order == "" && t.Clock == "" && t.Between != '/' && given == "" {
		return t, false
	} else if t.Order == spelling.YMD && t.Between == '.' && len(cell) < len(time.DateOnly) {
		return t, false
	}
	orders := []spelling.Order{spelling.DMY, spelling.MDY}
	if given != "" {
		orders = []spelling.Order{given}
	} else if v.ruledOut == nil {
		v.ruledOut = map[spelling.Order]bool{}
	}
	ok = false
	for _, order := range orders {
		if _, exists := t.ISO(order, convert.FirstYear); exists {
			ok = ok || !v.ruledOut[order]
		} else if given == "" {
			v.ruledOut[order] = true
		}
	}
	return t, ok
}

var timeName = regexp.MustCompile(`(?i:time|date|epoch|(^|[_ ])(ts|at|created|updated|modified)([_ ][mun]?s)?$)|[a-z](At|Ts)$`)

func (v *Value) scalarType() row.Type {
	switch {
	case v.family == boolean && (v.sure || v.truths && v.falsehoods):
		return row.Type{Kind: row.KindBoolean}
	case v.family == moment && v.zoned:
		return row.Type{Kind: row.KindTimestampLTZ, Precision: 6}
	case v.family == moment && v.clocks:
		return row.Type{Kind: row.KindTimestamp, Precision: 6}
	case v.family == moment:
		return row.Type{Kind: row.KindDate}
	case v.family != number:
		return stringType
	}
	n := v.reading()
	switch unit := v.row.habits.EpochUnit; {
	case n.broken, v.doubtful && !n.pointed && v.currency == "":
		return stringType
	case unit == "" || !timeName.MatchString(v.Name) || !n.mayCount(unit):
		return n.fittest()
	case !n.pointed && (unit == "d" || unit == "excel"):
		return row.Type{Kind: row.KindDate}
	case unit == "excel":
		return row.Type{Kind: row.KindTimestamp, Precision: 6}
	}
	return row.Type{Kind: row.KindTimestampLTZ, Precision: 6}
}

// reading is the one that the column will be read in. If that is open, it is one whose type holds both.
func (v *Value) reading() *numbers {
	point, comma := &v.readings[0], &v.readings[1]
	switch mark := v.row.habits.DecimalMark; {
	case mark == convert.Comma || mark == "" && point.broken:
		return comma
	case mark == convert.Point || comma.broken || !v.differ:
		return point
	}
	var onlyPoint, onlyComma bool
	for _, other := range v.row.Fields {
		if other.family == number && (!other.doubtful || other.readings[0].pointed || other.readings[1].pointed) {
			onlyPoint, onlyComma = onlyPoint || other.readings[1].broken, onlyComma || other.readings[0].broken
		}
	}
	if onlyComma && !onlyPoint || onlyComma == onlyPoint && comma.pointed {
		return comma
	}
	return point
}
