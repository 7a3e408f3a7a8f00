package peer

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tarnstore/tarn/log/outside"
	"github.com/tarnstore/tarn/raft"
)

const (
	// readingLasts is how long a node that has fallen silent still counts.
	readingLasts = time.Minute
	// strayMax is how far a clock may be from the others and still be used. It is far more than a pulse takes.
	strayMax = 10 * time.Second
)

// Clocks are the other nodes', as of their last pulses. They keep one wrong clock from doing harm.
type Clocks struct {
	majority atomic.Pointer[reading]

	mu       sync.Mutex
	readings map[raft.NodeID]reading
}

type reading struct {
	shown time.Time // without a monotonic part, so that comparing it shows a clock's step
	taken time.Time // only to measure from, so a step of this node's clock does not move it
}

// showing is what that clock shows by now, if it was read recently.
func (r *reading) showing() (_ time.Time, recent bool) {
	if r == nil {
		return time.Time{}, false
	}
	age := time.Since(r.taken)
	return r.shown.Add(age), age <= readingLasts
}

func (c *Clocks) note(node raft.NodeID, shown time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readings == nil {
		c.readings = map[raft.NodeID]reading{}
	}
	c.readings[node] = reading{shown, time.Now()}
	votes := c.votesLocked()
	if len(votes)%2 == 0 { // the time that has held so far breaks a tie
		votes = append(votes, c.Now().Round(0))
	}
	c.majority.Store(&reading{median(votes), time.Now()})
}

func (c *Clocks) votesLocked() []time.Time {
	votes := []time.Time{outside.Now().Round(0)}
	for node, r := range c.readings {
		if shown, recent := r.showing(); recent {
			votes = append(votes, shown)
		} else {
			delete(c.readings, node)
		}
	}
	return votes
}

func median(times []time.Time) time.Time {
	slices.SortFunc(times, time.Time.Compare)
	return times[(len(times)-1)/2]
}

// Now is this node's clock, unless the others outvote it. It takes no lock.
func (c *Clocks) Now() time.Time {
	own := outside.Now()
	if shown, recent := c.majority.Load().showing(); recent && own.Sub(shown).Abs() > strayMax {
		return shown
	}
	return own
}

// Reached is Now, or less unless most clocks have got that far. Rows and versions expire by it, so that
// they are safe even if only two nodes are up.
func (c *Clocks) Reached() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.MinFunc([]time.Time{c.Now(), median(c.votesLocked())}, time.Time.Compare)
}
