package transfer

import (
	"strings"
	"testing"

	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/format"
)

func TestAStartIsNeverABareNumber(t *testing.T) {
	for from, valid := range map[string]bool{"0": false, "-0": false, "10": false, "0s": true, "10m": true, "7d": true, "d": false, "2026-02-20": true, "2026-02-28 08:00": true} {
		if err := (&Download{From: from}).Check(); (err == nil) != valid {
			t.Errorf("%q gave %v", from, err)
		}
	}
}

func TestARefusalCountsRowsWhereThereAreNoLines(t *testing.T) {
	for want, binary := range map[string]bool{"all before line 3,": false, "all before row 3,": true} {
		refusal := &format.RowError{Place: format.Place{Line: 3, Binary: binary}, Err: client.ErrRefused}
		if got := new(Upload).Describe(Tally{Stored: 2, FirstFailed: 3}, refusal, "a key"); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
