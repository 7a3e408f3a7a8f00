package raft

import (
	"errors"
	"testing"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

func TestADamagedFollowerThatIsMadeLeaderPassesNothingOn(t *testing.T) {
	c := newTrimmingCluster(t, never, 1, 2, 3)
	l, damaged, behind := c.trio()
	c.stop(behind)
	c.writeRange(1, 100)
	c.editFile(damaged, c.caughtUp(damaged).dir+firstSegment, flipMiddle)
	c.steerLeaderTo(damaged)
	// Only replication reads those bytes.
	c.start(behind)
	if err := c.failure(damaged); !errors.Is(err, disk.ErrCorrupt) {
		t.Fatal(err)
	}
	c.write(1, 100)
	c.expectRows(firstRows(101), l.node(), behind)
}

func TestAReplicaThatLostItsLastBatchElectsNobodyWhoLacksIt(t *testing.T) {
	shorten := func(by int) func(*testCluster, NodeID, string) {
		return func(c *testCluster, node NodeID, dir string) {
			data, err := disk.ReadFile(c.disks[node], dir+firstSegment)
			c.check(err)
			c.check(disk.Replace(c.disks[node], dir+firstSegment, data[:len(data)-by]))
		}
	}
	data, _ := oneRow(1, 1)
	last := log.NewEntry(log.Header{}, data)
	for name, harm := range map[string]func(*testCluster, NodeID, string){
		"flipped": func(c *testCluster, node NodeID, dir string) {
			c.editFile(node, dir+firstSegment, func(data []byte) { data[len(data)-1] ^= 1 })
		},
		"cut short":     shorten(1),
		"cut off whole": shorten(last.Size()),
		"wiped":         func(c *testCluster, node NodeID, dir string) { c.check(c.disks[node].RemoveAll(dir)) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newTrimmingCluster(t, never, 1, 2, 3)
			l, harmed, lacking := c.trio()
			c.stop(lacking)
			c.write(1, 1)
			dir := c.open(harmed).dir
			c.kill(l.node(), harmed)
			harm(c, harmed, dir)
			c.check(c.disks[harmed].Remove(c.dirs[harmed] + "/journal-0")) // which would put the batch back
			c.start(harmed)
			c.start(lacking)
			if err := c.failure(harmed); !errors.Is(err, disk.ErrCorrupt) {
				t.Fatal(err)
			}
			s := c.open(lacking)
			c.until("the two nodes hear each other", s.QuorumAlive)
			vote := Message{Kind: KindVote, Term: l.term + 1, Index: s.Stored().Index, LogTerm: s.Stored().Term, Forced: true}
			if voters, elected := s.poll(vote, nil, func(r Reply) bool { return r.OK }); elected {
				t.Fatalf("%v would elect a replica that lacks an acknowledged row", voters)
			}
			c.start(l.node())
			c.expectRows(firstRows(2), l.node(), lacking)
		})
	}
}
