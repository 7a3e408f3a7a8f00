package peer

import (
	"testing"
	"time"

	"github.com/tarnstore/tarn/raft"
)

func TestOnlyAMajorityOverrulesANodesClock(t *testing.T) {
	const day = 24 * time.Hour
	for name, story := range map[string]struct {
		others       []time.Duration // how far ahead each is
		lastIsLost   bool
		now, reached time.Duration
	}{
		"alone":                       {},
		"one other is ahead":          {others: []time.Duration{day}},
		"one other is behind":         {others: []time.Duration{-day}, reached: -day},
		"one of two others is behind": {others: []time.Duration{-day, 0}},
		"two of three are behind":     {others: []time.Duration{0, -day, -day}, reached: -day},
		"those two are heard first":   {others: []time.Duration{-day, -day, 0}, now: -day, reached: -day},
		"both are ahead":              {others: []time.Duration{day, day}, now: day, reached: day},
		"both are behind":             {others: []time.Duration{-day, -day}, now: -day, reached: -day},
		"both are a little ahead":     {others: []time.Duration{strayMax / 2, strayMax / 2}},
		"one of the two is then lost": {others: []time.Duration{day, day}, lastIsLost: true, now: day},
	} {
		t.Run(name, func(t *testing.T) {
			var c Clocks
			hear := func(others []time.Duration) {
				for i, ahead := range others {
					c.note(raft.NodeID(i), time.Now().Add(ahead).Round(0))
				}
			}
			if hear(story.others); story.lastIsLost {
				c.readings[1] = reading{c.readings[1].shown, time.Now().Add(-2 * readingLasts)}
				hear(story.others[:1])
			}
			now, reached := time.Until(c.Now()).Round(strayMax/2), time.Until(c.Reached()).Round(strayMax/2)
			if now != story.now || reached != story.reached {
				t.Errorf("Now is %v ahead, and Reached %v", now, reached)
			}
		})
	}
}
