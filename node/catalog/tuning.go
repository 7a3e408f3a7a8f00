package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tarnstore/tarn/bucket/spec"
)

// The options of a cluster that Tuning holds.
const (
	OptRepairAfter = "repair.after"
	OptCopyRate    = "rebalance.rate"
)

// Tuning is how the cluster moves replicas. Zero stands for the default.
type Tuning struct {
	RepairAfter time.Duration `json:"repair_after_ns,omitempty"` // of a node's silence
	CopyRate    int64         `json:"copy_rate,omitempty"`       // bytes a second, from each node
}

// Tuned fills in the defaults.
func (s *State) Tuned() Tuning {
	t := *cmp.Or(s.Tuning, new(Tuning))
	return Tuning{RepairAfter: cmp.Or(t.RepairAfter, time.Minute), CopyRate: cmp.Or(t.CopyRate, 64e6)}
}

// Set takes one of the options.
func (t *Tuning) Set(name, value string) (err error) {
	if name == OptRepairAfter {
		if t.RepairAfter, err = spec.ParsePeriod(value); err == nil && t.RepairAfter < time.Second {
			err = errors.New("it must be at least 1s")
		}
		return err
	}
	rate, err := parseRate(Fold(strings.TrimSpace(value)))
	if err == nil && (rate < 1e6 || rate > 1e12) {
		err = errors.New("it must be from 1MB/s to 1000GB/s")
	}
	t.CopyRate = int64(rate)
	return err
}

// Texts gives the options in forms that Set takes back.
func (t Tuning) Texts() (repairAfter, copyRate string) {
	switch {
	case t.RepairAfter == Forever:
		repairAfter = "forever"
	case t.RepairAfter%time.Minute == 0:
		repairAfter = fmt.Sprintf("%dm", int64(t.RepairAfter/time.Minute))
	case t.RepairAfter%time.Second == 0:
		repairAfter = fmt.Sprintf("%ds", int64(t.RepairAfter/time.Second))
	default:
		repairAfter = fmt.Sprintf("%dms", t.RepairAfter.Milliseconds())
	}
	return repairAfter, strconv.FormatFloat(float64(t.CopyRate)/1e6, 'f', -1, 64) + "MB/s"
}

// parseRate gives infinity for too large a number.
func parseRate(text string) (bytesPerSecond float64, err error) {
	parts := throughputForm.FindStringSubmatch(text)
	if parts == nil {
		return 0, errors.New("write it like 20MB/s, in KB, MB or GB")
	}
	amount, _ := strconv.ParseFloat(parts[1], 64)
	return amount * throughputUnits[parts[2]], nil
}
