package peer

import (
	"slices"
	"sync"
	"time"

	"github.com/tarnstore/tarn/log/outside"
	"github.com/tarnstore/tarn/raft"
)

// readingLasts is how long a node that has fallen silent still counts.
const readingLasts = time.Minute

// Clocks are the other nodes', as of their last pulses.
type Clocks struct {
	mu       sync.Mutex
	readings map[raft.NodeID]reading
}

type reading struct {
	shown time.Time
	taken time.Time // only to measure from, so a step of this node's clock does not move it
}

func (c *Clocks) note(node raft.NodeID, shown time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readings == nil {
		c.readings = map[raft.NodeID]reading{}
	}
	c.readings[node] = reading{shown, time.Now()}
}

// Agreed is a time that most clocks have reached, this node's among them. What deletes by age goes by it, so that
// one clock that is ahead costs no data.
func (c *Clocks) Agreed() time.Time {
	own := outside.Now()
	all := []time.Time{own}
	c.mu.Lock()
	defer c.mu.Unlock()
	for node, r := range c.readings {
		if age := time.Since(r.taken); age > readingLasts {
			delete(c.readings, node)
		} else {
			all = append(all, r.shown.Add(age))
		}
	}
	slices.SortFunc(all, time.Time.Compare)
	if median := all[(len(all)-1)/2]; median.Before(own) {
		return median
	}
	return own
}
