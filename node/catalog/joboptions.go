package catalog

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/row"
)

// The values of a job's options.
const (
	ExactlyOnce = "exactly-once"
	AtLeastOnce = "at-least-once"
	Earliest    = "earliest"
	Latest      = "latest"
	Fail        = "fail"
	Skip        = "skip"
)

const jobPeriodMin, jobPeriodMax = 10 * time.Millisecond, time.Hour

var jobOptionNames = []string{"guarantee", "checkpoint.interval", "from", "until", "on-error", "watermark.delay", "watermark.idle-timeout"}

// JobOptions are a job's settings.
type JobOptions struct {
	Guarantee string        `json:"guarantee"`
	Interval  time.Duration `json:"interval_ns"`
	OnError   string        `json:"on_error"`
	// From is Earliest or Latest, or else empty, and FromTime is set. Times are of arrival.
	From     string    `json:"from,omitempty"`
	FromTime time.Time `json:"from_time,omitzero"`
	Until    time.Time `json:"until,omitzero"`
	// UntilNow means the sources' ends, whatever their clocks say. Backfill means that Until had come when it was set.
	UntilNow bool `json:"until_now,omitempty"`
	Backfill bool `json:"backfill,omitempty"`

	Delay       *time.Duration `json:"delay_ns,omitempty"`
	IdleTimeout time.Duration  `json:"idle_timeout_ns"`
}

// DefaultJobOptions is a job made without any.
func DefaultJobOptions() JobOptions {
	return JobOptions{Guarantee: ExactlyOnce, Interval: 2 * time.Second, OnError: Fail, From: Earliest, IdleTimeout: time.Second}
}

// Set changes one option.
func (o *JobOptions) Set(name, value string, now time.Time) (err error) {
	folded := Fold(strings.TrimSpace(value))
	switch name = Fold(name); name {
	case "guarantee":
		o.Guarantee, err = oneOf(folded, ExactlyOnce, AtLeastOnce)
	case "checkpoint.interval":
		o.Interval, err = jobPeriod(folded)
	case "on-error":
		o.OnError, err = oneOf(folded, Fail, Skip)
	case "from":
		if o.From = folded; folded != Earliest && folded != Latest {
			o.From = ""
			if o.FromTime, err = parseInstant(value, "earliest, latest"); o.FromTime.After(now) {
				err = errors.New("that time is yet to come; to start with new rows, use latest")
			}
		}
	case "until":
		if o.Until, o.UntilNow = now, folded == "now"; !o.UntilNow {
			o.Until, err = parseInstant(value, "now")
		}
		o.Backfill = !o.Until.After(now)
	case "watermark.delay":
		o.Delay = new(time.Duration)
		if *o.Delay, err = spec.ParsePeriod(folded); *o.Delay == Forever {
			err = errors.New("no window would ever close")
		}
	case "watermark.idle-timeout":
		o.IdleTimeout, err = jobPeriod(folded)
	default:
		return noSuchOption(name, "job", jobOptionNames)
	}
	if err != nil {
		return fmt.Errorf("option '%s' cannot be %.100q: %w", name, value, err)
	}
	return nil
}

func jobPeriod(text string) (time.Duration, error) {
	period, err := spec.ParsePeriod(text)
	if err != nil || period < jobPeriodMin || period > jobPeriodMax {
		return 0, errors.New("write a whole number and a unit, from '10ms' to '1h'")
	}
	return period, nil
}

func parseInstant(text, words string) (time.Time, error) {
	schema, err := row.NewSchema([]row.Field{{Name: "time", Type: row.Type{Kind: row.KindTimestampLTZ, Precision: 6, NotNull: true}}})
	if err != nil {
		return time.Time{}, err
	}
	encoded, err := schema.Append(nil, []row.Text{row.Text(strings.TrimSpace(text))})
	if err != nil {
		return time.Time{}, fmt.Errorf("it must be %s, or a time like '2026-02-28 08:00:00' (UTC)", words)
	}
	r, _, _ := schema.Next(encoded) // the schema has just encoded it
	return r.Values()[0].(time.Time), nil
}
