package convert

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/spelling"
)

// FirstYear starts the hundred years that two digits usually mean, as in POSIX.
const FirstYear = 1969

// FirstYearMax starts the last hundred years that a date can be in.
const FirstYearMax = 9900

var orderNames = map[spelling.Order]string{spelling.DMY: "day first", spelling.MDY: "month first", spelling.YMD: "year first"}

var rivals = map[spelling.Order]spelling.Order{spelling.DMY: spelling.MDY, spelling.MDY: spelling.DMY, spelling.YMD: spelling.DMY}

func (c *Column) time(text string) (string, error) {
	if len(text) == len("2006-01-02Z") {
		text = strings.TrimSuffix(text, "Z")
	}
	t, ok := spelling.ParseTime(text)
	if spelling.Numeral(text) && (!ok || c.habits.EpochUnit != "" || c.habits.Origin == Events || t.Clock == "" && c.Type.Kind != row.KindDate) {
		return c.epoch(text)
	} else if !ok {
		return text, nil
	}
	first, why := cmp.Or(c.habits.FirstYear, FirstYear), []string{}
	order := t.Order
	if order == "" {
		var err error
		if order, err = c.dateOrder(text, t, first); err != nil || order == "" {
			return text, err
		} else if c.order.Answer != "" {
			why = append(why, orderNames[order]+", "+c.order.ground)
		}
	}
	iso, exists := t.ISO(order, first)
	if len(why) > 0 {
		_, otherwise := t.ISO(rivals[order], first)
		if err := c.weigh(text, why[0], exists, otherwise); err != nil {
			return "", err
		}
	}
	if t.ShortYear {
		why = append(why, fmt.Sprintf("years are from %d to %d; see %s", first, first+99, c.habits.Flag("first-year", "")))
	}
	if iso = c.fitted(iso); exists {
		c.Tell([]string{"date", "order", "year"}[len(why)], text, iso, strings.Join(why, "; "))
	}
	return iso, nil
}

// weigh takes whether a date exists in the column's order, and in its rival.
func (c *Column) weigh(text, why string, exists, otherwise bool) error {
	if exists {
		if !otherwise {
			c.support++
		}
		return nil
	}
	err := c.errorf(text, "is no date with the %s", why)
	if otherwise {
		return c.against(c.order, "date-order", err)
	}
	return err
}

// dateOrder returns "" for what is no date in any.
func (c *Column) dateOrder(text string, t spelling.Time, firstYear int) (spelling.Order, error) {
	if c.order.Answer != "" {
		return spelling.Order(c.order.Answer), nil
	}
	orders := []spelling.Order{spelling.DMY, spelling.MDY}
	if t.ShortYear && t.Between == '-' {
		orders = append(orders, spelling.YMD)
	}
	var readings [][2]string
	alike := true
	for _, order := range orders {
		if iso, exists := t.ISO(order, firstYear); exists {
			readings = append(readings, [2]string{string(order), iso})
			alike = alike && iso == readings[0][1]
		}
	}
	if len(readings) == 0 {
		return "", nil
	} else if len(readings) == 1 {
		c.order.Witness(readings[0][0], text)
	}
	if alike {
		return spelling.Order(readings[0][0]), nil
	}
	var usual spelling.Order
	if t.Between == '.' {
		usual = spelling.DMY
	}
	answer, err := c.habits.Settle(c.order, string(usual))
	if err == nil && answer == "" {
		err = c.ambiguous(text, "date-order", readings...)
	}
	return spelling.Order(answer), err
}

// fitted drops the midnight that spreadsheets and epochs give a DATE.
func (c *Column) fitted(iso string) string {
	if date, clock, _ := strings.Cut(iso, "T"); c.Type.Kind == row.KindDate && strings.Trim(clock, "0:.+Z") == "" {
		return date
	}
	return iso
}

// yearMicros is so near 1970 that a number of microseconds is more likely one of milliseconds.
const yearMicros = 365 * 86400 * 1e6

func (c *Column) epoch(numeral string) (string, error) {
	unit := c.habits.EpochUnit
	if c.habits.Origin == Events {
		unit = c.eventUnit(numeral)
	}
	if unit == "" {
		return "", c.errorf(numeral, "is a number without a unit; if it counts from 1970 give %s, ms or us, and for a spreadsheet's days %s",
			c.habits.Flag("epoch-unit", "s"), c.habits.Flag("epoch-unit", "excel"))
	}
	iso, ok := spelling.Epoch(numeral, unit)
	if !ok {
		return "", c.errorf(numeral, "is no time in the years 1 to 9999 with %s", c.habits.Flag("epoch-unit", unit))
	} else if iso = c.fitted(iso); c.habits.EpochUnit == "" {
		c.Tell("epoch", numeral, iso, "the event has no schema, so the unit goes by the column's type; see "+c.habits.Flag("epoch-unit", ""))
	}
	return iso, nil
}

// eventUnit is the one that Debezium chooses for a column of this type, unless the number belies that.
func (c *Column) eventUnit(numeral string) string {
	n, _ := strconv.ParseFloat(numeral, 64)
	unit := "us"
	switch {
	case c.Type.Kind == row.KindDate:
		return "d"
	case c.habits.EpochUnit != "":
		return c.habits.EpochUnit
	case c.Type.Precision <= 3:
		unit, n = "ms", n*1e3
	}
	if n != 0 && max(n, -n) < yearMicros {
		return ""
	}
	return unit
}

// clock spells a time of day, or a span, as the readers of Avro and Parquet do.
func clock(numeral, unit string) (string, bool) {
	perSecond := map[string]int64{"ms": 1e3, "us": 1e6, "ns": 1e9}[unit]
	n, err := strconv.ParseInt(numeral, 10, 64)
	sign, seconds, nanos := "", n/perSecond, n%perSecond*(1e9/perSecond)
	if n < 0 {
		sign, seconds, nanos = "-", -seconds, -nanos
	}
	fraction := strings.TrimRight(fmt.Sprintf(".%09d", nanos), ".0")
	return fmt.Sprintf("%s%02d:%02d:%02d%s", sign, seconds/3600, seconds/60%60, seconds%60, fraction), err == nil
}
