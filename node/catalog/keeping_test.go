package catalog

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/bucket/spec"
)

const week = 7 * 24 * time.Hour

func TestKeeping(t *testing.T) {
	defaults := Keeping{Interval: 2 * time.Minute, Hot: time.Hour, Rows: Forever, Versions: week}
	for _, c := range []struct {
		name, value string
		want        Keeping
	}{
		{"archive.interval", "100ms", Keeping{100 * time.Millisecond, time.Hour, Forever, week}},
		{"hot.retention", "0s", Keeping{2 * time.Minute, 0, Forever, week}},
		{"hot.retention", "forever", Keeping{2 * time.Minute, Forever, Forever, week}},
		{"retention", "1 h", Keeping{2 * time.Minute, time.Hour, time.Hour, week}},
		{"version.retention", "0", Keeping{2 * time.Minute, time.Hour, Forever, 0}},
	} {
		d := Definition{Options: DefaultOptions()}
		if err := d.Options.Set(strings.ToUpper(c.name), " "+strings.ToUpper(c.value), nil); err != nil || d.Keeping() != c.want {
			t.Errorf("%+v: got %+v, %v", c, d.Keeping(), err)
		}
		if !slices.Contains(d.Options.Pairs(), [2]string{c.name, c.value}) {
			t.Errorf("%+v is shown as %v", c, d.Options.Pairs())
		}
		if n := testing.AllocsPerRun(10, func() { d.Keeping() }); n > 0 {
			t.Errorf("%+v: %v allocations", c, n)
		}
		if err := d.Options.Reset(c.name); err != nil || d.Keeping() != defaults || !slices.Equal(d.Options.Pairs(), DefaultOptions().Pairs()) {
			t.Errorf("%+v: reset to %+v, %v", c, d.Options, err)
		}
	}
}

func TestTablesKeepChanges(t *testing.T) {
	d := Definition{Options: DefaultOptions(), Table: &spec.Definition{Options: map[string]string{}}}
	if got := d.Keeping().Rows; got != week {
		t.Errorf("by default for %v", got)
	}
	d.Table.Options["changelog.retention"] = "2s"
	if got := d.Keeping().Rows; got != 2*time.Second {
		t.Errorf("for %v", got)
	}
}

func TestRefusedPeriods(t *testing.T) {
	for option, want := range map[string]string{
		"archive.interval=99ms":      "at least 100ms",
		"archive.interval=0s":        "at least 100ms",
		"archive.interval=forever":   "cannot be turned off",
		"archive.interval=soon":      "'2min'",
		"retention=30":               "needs a unit",
		"retention=-1d":              "'forever'",
		"hot.retention=":             "'forever'",
		"version.retention=9999999d": "too large",
		"changelog.retention=1d":     "'retention'",
		"snapshot.time-retained=1d":  "'version.retention'",
		"hot.retension=1d":           `did you mean "hot.retention"?`,
	} {
		o := DefaultOptions()
		name, value, _ := strings.Cut(option, "=")
		if err := o.Set(name, value, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", option, err, want)
		}
	}
}
