package raft

import (
	"bytes"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

func later(f disk.Format) disk.Format { f.Version++; return f }

// Damage would have the replica deleted and rebuilt.
func TestAReplicaFromALaterReleaseIsNamedAndNotTakenForDamaged(t *testing.T) {
	for file, format := range map[string]disk.Format{"/vote": voteFormat, "/log/marker": markerFormat} {
		t.Run(file, func(t *testing.T) {
			c := newCluster(t, rowShard, 1)
			rows := c.writeRange(0, 3)
			path := c.leader().shard.dir + file
			c.stop(1)
			body, err := format.Load(c.disks[1], path)
			c.check(errors.Join(err, later(format).Store(c.disks[1], path, body)))
			c.start(1)
			if err := c.failure(1); !errors.Is(err, disk.ErrNewer) || errors.Is(err, disk.ErrCorrupt) || !strings.Contains(err.Error(), format.Name) {
				t.Fatal(err)
			}
			c.stop(1)
			c.check(format.Store(c.disks[1], path, body))
			c.start(1)
			c.expectRows(rows, 1)
		})
	}
}

func TestAnImageFromALaterReleaseIsRefusedByName(t *testing.T) {
	c := newCluster(t, rowShard, 1)
	c.writeRange(0, 3)
	m, image := c.captureImage(c.leader().shard, 2)
	rest := bytes.NewBuffer(image)
	first, err := readChunk(rest, nil)
	c.check(err)
	var newer bytes.Buffer
	c.check(writeChunk(&newer, later(imageFormat).Seal(first[disk.EnvelopeSize:])))
	newer.Write(rest.Bytes())
	c.add(2, nil)
	if _, err := c.receiver(2, m).DeliverImage(t.Context(), m, &newer); !errors.Is(err, disk.ErrNewer) || c.open(2).Stored().Index != 0 {
		t.Fatalf("it said %v, and holds %+v", err, c.open(2).Stored())
	}
}

func TestAFollowerGoesNoFurtherThanAnEntryOfAnUnknownKind(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	l, outdated, other := c.trio()
	var refused atomic.Int32
	c.meddle(func(to NodeID, m *Message, deliver func() (Reply, error)) (Reply, error) {
		if run, err := log.ParseRun(m.Frames); err == nil && to == outdated {
			m.Frames = nil
			for _, e := range run.Entries {
				if e.Kind == log.KindRows && e.Offset == 1 {
					e.Kind = 200
				}
				m.Frames = e.AppendFrame(m.Frames)
			}
		}
		reply, err := deliver()
		if errors.Is(err, disk.ErrNewer) {
			refused.Add(1)
		}
		return reply, err
	})
	c.writeRange(1, 5)
	c.until("it has refused the entry again", func() bool { return refused.Load() > 1 })
	if tip := c.open(outdated).Stored(); tip.End != 1 {
		t.Fatalf("its log goes on to %+v", tip)
	}
	c.lose(nil) // as by an upgrade
	c.expectRows(firstRows(5), l.node(), outdated, other)
}

func TestAnEmptyNodeReplacesEachVoterInTurnUnderLoad(t *testing.T) {
	c := newTrimmingCluster(t, often, 1, 2, 3)
	acknowledged, stop := c.startWriters(2)
	for _, step := range []struct {
		gone, fresh NodeID
		want        []Member
	}{{1, 4, members(2, 3, 4)}, {2, 5, members(3, 4, 5)}} {
		before := acknowledged.count()
		c.until("writes go on", func() bool { return acknowledged.count() > before+20 })
		c.markAll(step.want[0].Node, step.want[1].Node)
		c.stop(step.gone)
		c.add(step.fresh, nil)
		c.steerTo(step.want)
	}
	stop()
	c.stop(3)
	rows, err := readRows(c.caughtUp(5))
	c.check(err)
	for offset, text := range acknowledged.rows {
		if int(offset) >= len(rows) || rows[offset] != text {
			t.Fatalf("%s was acknowledged at offset %d, and is not there", text, offset)
		}
	}
	if c.expectAgreement(4, 5); c.images.Load() == 0 {
		t.Fatal("no node got an image")
	}
}

func TestAShardWithoutTransactionsLeavesOwnersOutOfItsMarkerAndAudit(t *testing.T) {
	c := newCluster(t, rowShard, 1)
	c.writeRange(0, 3)
	s := c.leader().shard
	s.mu.Lock()
	defer s.mu.Unlock()
	st := &s.state
	bare := disk.AppendUints(encodeTip(st.tip), uint64(st.membersIndex), uint64(st.settingsIndex), 0, uint64(st.lastRows), 0, st.hash)
	for _, part := range [][]byte{st.members, st.settings, st.producers.Encode(nil), nil} {
		bare = disk.AppendBytes(bare, part)
	}
	var read state
	if err := read.decode(bare); err != nil || !bytes.Equal(read.encode(), bare) {
		t.Errorf("the marker does not survive: %v", err)
	}
	s.beginAuditLocked(&summary{payload: []byte{auditMethod}})
	if s.audit.hash != mix(st.hash, uint64(disk.Checksum(st.producers.Encode(nil)))) {
		t.Error("the audit's hash has changed, and its method has not")
	}
}
