package archiver

import (
	"errors"
	"testing"
)

func TestALastingFailureIsToldOnceAlsoAfterAPassingOne(t *testing.T) {
	var p pace
	away := errors.New("the store is away")
	for i, step := range []struct {
		err  error
		told bool
	}{{errOvertaken, false}, {away, true}, {away, false}, {nil, false}, {away, true}} {
		if failing, _ := p.note(step.err, retryMax); failing != step.told {
			t.Errorf("attempt %d, with %v: told is %v", i, step.err, failing)
		}
	}
}

func TestPassingFailuresThatGoOnAreToldOnce(t *testing.T) {
	var p pace
	var toldAt []int
	for i := range 20 {
		if _, heldUp := p.note(errOvertaken, retryMax); heldUp {
			toldAt = append(toldAt, i)
		}
	}
	if len(toldAt) != 1 || toldAt[0] < 3 {
		t.Errorf("told at the attempts %v", toldAt)
	}
}
