package catalog

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tarnstore/tarn/bucket/spec"
)

const (
	// Forever is a retention that never ends. Adding it to a time overflows: compare ages with it.
	Forever time.Duration = math.MaxInt64

	archiveIntervalMin = 100 * time.Millisecond
)

const (
	optInterval  = "archive.interval"
	optHot       = "hot.retention"
	optRetention = "retention"
	optVersions  = "version.retention"
)

var keepingOptions = []string{optInterval, optHot, optRetention, optVersions}

// Keeping is how often a dataset is archived, and how long its parts are kept.
type Keeping struct {
	Interval time.Duration // between versions
	Hot      time.Duration // of archived rows on the nodes' disks
	Rows     time.Duration // of a stream's rows, or a table's changes
	Versions time.Duration // of versions that are neither tagged nor the latest
}

// Keeping fills in the defaults. It does not allocate.
func (d *Definition) Keeping() Keeping {
	k := d.Options.Keeping()
	if d.Table != nil {
		k.Rows = d.Table.ChangelogRetention()
	}
	return k
}

// Keeping is [Definition.Keeping], except that for a table its Rows is Forever.
func (o Options) Keeping() Keeping {
	return Keeping{
		Interval: periodOr(o.ArchiveInterval, 2*time.Minute),
		Hot:      periodOr(o.HotRetention, time.Hour),
		Rows:     periodOr(o.Retention, Forever),
		Versions: periodOr(o.VersionRetention, 7*24*time.Hour),
	}
}

func periodOr(text string, otherwise time.Duration) time.Duration {
	if text == "" {
		return otherwise
	}
	period, err := spec.ParsePeriod(text)
	if err != nil {
		return Forever // Set stores no such value, and none may cost rows
	}
	return period
}

// period returns where one of keepingOptions is stored.
func (o *Options) period(name string) *string {
	switch name {
	case optInterval:
		return &o.ArchiveInterval
	case optHot:
		return &o.HotRetention
	case optRetention:
		return &o.Retention
	}
	return &o.VersionRetention
}

func (o *Options) setPeriod(name, text string) error {
	period, err := spec.ParsePeriod(text)
	switch {
	case name != optInterval:
	case err != nil:
		err = errors.New("write a whole number and a unit, like '30s', '2min' or '1 h'")
	case period == Forever:
		err = errors.New("archiving cannot be turned off, since only archived rows can leave the nodes' disks")
	case period < archiveIntervalMin:
		err = fmt.Errorf("it must be at least %v", archiveIntervalMin)
	}
	if err == nil {
		*o.period(name) = text
	}
	return err
}
