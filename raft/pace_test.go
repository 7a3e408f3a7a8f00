package raft

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// The tests of Pace alone run on synctest's clock, so their times are exact.

func TestAPaceHoldsAllItsUsersToOneRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pace Pace
		spend := func() time.Duration {
			start := time.Now()
			var users sync.WaitGroup
			for range 4 {
				users.Go(func() {
					for range 5 {
						if err := pace.Wait(t.Context(), 500); err != nil {
							t.Error(err)
						}
					}
				})
			}
			users.Wait()
			return time.Since(start)
		}
		if took := spend(); took != 0 {
			t.Errorf("without a rate it took %v", took)
		}
		// A rest earns no burst, and setting the same rate forgives nothing.
		for range 2 {
			pace.SetRate(1000)
			time.Sleep(time.Hour)
			took := spend()
			pace.SetRate(1000)
			if again := spend(); took != 9500*time.Millisecond || again != 10*time.Second {
				t.Errorf("10,000 bytes took %v, and then %v", took, again)
			}
		}
	})
}

func TestARaisedRateFreesThoseWhoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pace Pace
		pace.SetRate(1)
		start := time.Now()
		time.AfterFunc(time.Second, func() { pace.SetRate(1 << 20) })
		for range 3 {
			if err := pace.Wait(t.Context(), 1<<20); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(start); took != 2*time.Second {
			t.Fatalf("it took %v", took)
		}
	})
}

func TestAWaitThatIsGivenUpCostsOthersNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pace Pace
		pace.SetRate(1)
		start := time.Now()
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		first, second, third := pace.Wait(brief, 10), pace.Wait(brief, 1000), pace.Wait(t.Context(), 1)
		if first != nil || !errors.Is(second, context.DeadlineExceeded) || third != nil || time.Since(start) != 10*time.Second {
			t.Fatal(first, second, third, time.Since(start))
		}
	})
}

func TestOnlyCopiesToReplicasWithoutAVoteArePaced(t *testing.T) {
	c := newCluster(t, rowShard)
	c.add(1, members(1, 2, 3))
	c.add(2, members(1, 2, 3))
	rows := c.writeRange(0, 100)
	c.markAll(1, 2)
	l := c.leader()
	copying := &l.shard.host.Copying
	copying.SetRate(1)
	c.add(4, nil)
	c.steerTo(append(members(1, 2, 3), Member{Replica: 4, Node: 4}))
	c.until("the copy has to wait", func() bool {
		copying.mu.Lock()
		defer copying.mu.Unlock()
		return time.Until(copying.paidOff) > 0
	})
	pacedTurns := l.shard.host.peer(3).images[true]
	c.check(pacedTurns.Acquire(t.Context(), imagesMax)) // as other shards' slow copies would
	c.add(3, members(1, 2, 3))
	c.expectRows(rows, 3)
	if tip := c.open(4).Stored(); tip.End > 0 || c.images.Load() != 1 {
		t.Fatalf("after %d images the paced replica has %+v", c.images.Load(), tip)
	}
	copying.SetRate(0)
	c.expectRows(rows, 4)
}
