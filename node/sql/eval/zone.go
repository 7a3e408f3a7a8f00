package eval

import (
	"fmt"
	"regexp"
	"sync"
	"time"
	_ "time/tzdata" // for machines without zone files

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

var (
	loadedZones sync.Map // of *time.Location, by name

	offsetPattern = regexp.MustCompile(`^(?:Z|(?:UTC|GMT|UT)?([+-])(0?\d|1[0-8])(?::?([0-5]\d))?)$`)
	// IANA's names begin with a capital; what a machine adds (localtime, posix/…) does not.
	zonePattern = regexp.MustCompile(`^[A-Z][\w+-]*(?:/[A-Z][\w+-]*)*$`)
)

func parseZone(name string) (*time.Location, error) {
	if zone, ok := loadedZones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	if match := offsetPattern.FindStringSubmatch(name); match != nil {
		seconds := 3600*digitsValue(match[2]) + 60*digitsValue(match[3])
		if match[1] == "-" {
			seconds = -seconds
		}
		return time.FixedZone(name, seconds), nil
	}
	// To Go, "Local" is the machine's zone, which must never matter.
	if zonePattern.MatchString(name) && name != "Local" {
		if zone, err := time.LoadLocation(name); err == nil {
			loadedZones.Store(name, zone)
			return zone, nil
		}
	}
	return nil, fmt.Errorf("unknown time zone %q; write one like 'Europe/Oslo' or '+01:00'", syntax.Excerpt(name))
}

func changingZone(change func(micros int64, zone *time.Location) int64) function {
	return function{2, 2, func(c *Compiler, at site, args []*Expr) *Expr {
		c.pass(at, args, aMoment, aString)
		zoneOf := prepared(args[1], parseZone)
		return c.strict(at, timestampType, args, func(args []Value) (Value, error) {
			zone, err := zoneOf(args[1])
			if err != nil {
				return Value{}, err
			}
			return momentValue(row.KindTimestamp, change(args[0].n, zone))
		})
	}}
}

func offsetMicros(utc int64, zone *time.Location) int64 {
	_, seconds := time.UnixMicro(utc).In(zone).Zone()
	return int64(seconds) * microsPerSecond
}

func fromUTC(utc int64, zone *time.Location) int64 { return utc + offsetMicros(utc, zone) }

// toUTC reads a time that the clocks skip or repeat by the offset before the change, as Java does.
func toUTC(local int64, zone *time.Location) int64 {
	byOld, byNew := local-offsetMicros(local-microsPerDay, zone), local-offsetMicros(local+microsPerDay, zone)
	if fromUTC(byOld, zone) != local && fromUTC(byNew, zone) == local {
		return byNew
	}
	return byOld
}
