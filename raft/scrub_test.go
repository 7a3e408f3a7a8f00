package raft

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log/disk"
)

const firstSegment = "/log/0000000000000001.seg"

func TestAScrubFindsDamageThatNoReaderHasMet(t *testing.T) {
	for name, harm := range map[string]struct {
		file string
		edit func([]byte) // nil removes the file
	}{
		"old rows":         {firstSegment, flipMiddle},
		"end of a segment": {firstSegment, func(data []byte) { data[len(data)-1] ^= 1 }},
		"segment header":   {firstSegment, func(data []byte) { data[20] ^= 1 }},
		"missing segment":  {firstSegment, nil},
		"watermark":        {"/log/watermark", flipMiddle},
		"marker":           {"/log/marker", flipMiddle},
		"missing marker":   {"/log/marker", nil},
		"vote":             {"/vote", flipMiddle},
		"missing vote":     {"/vote", nil},
	} {
		t.Run(name, func(t *testing.T) {
			c := newTrimmingCluster(t, never, 1)
			c.writeRange(0, 100)
			c.markAll(1)
			s := c.leader().shard
			if read, err := s.Scrub(t.Context(), new(Pace)); err != nil || read < 100*100 {
				t.Fatalf("a sound replica: %d bytes, %v", read, err)
			}
			if harm.edit == nil {
				c.check(c.disks[1].Remove(s.dir + harm.file))
			} else {
				c.editFile(1, s.dir+harm.file, harm.edit)
			}
			if _, err := s.Scrub(t.Context(), new(Pace)); !errors.Is(err, disk.ErrCorrupt) || !errors.Is(c.failure(1), disk.ErrCorrupt) {
				t.Fatalf("the scrub gave %v", err)
			}
		})
	}
}

func TestAScrubFindsDamageInTheMetadataGroup(t *testing.T) {
	c := newCluster(t, MetadataShard)
	c.choresEvery = never
	c.add(1, members(1))
	l := c.leader()
	command := bytes.Repeat([]byte("command;"), 10)
	c.check(l.Command(t.Context(), command))
	_, err := l.shard.Scrub(t.Context(), new(Pace))
	c.check(err)
	c.editFile(1, l.shard.dir+"/log/"+boltFile, func(data []byte) {
		copy(data, bytes.ReplaceAll(data, command, bytes.ToUpper(command)))
	})
	if _, err := l.shard.Scrub(t.Context(), new(Pace)); !errors.Is(err, disk.ErrCorrupt) || !errors.Is(c.failure(1), disk.ErrCorrupt) {
		t.Fatalf("the scrub gave %v", err)
	}
}

func TestAScrubTakesNoWriteTrimOrMarkerForDamage(t *testing.T) {
	c := newTrimmingCluster(t, time.Millisecond, 1)
	s := c.leader().shard
	ctx, cancel := context.WithCancel(t.Context())
	var scrubber sync.WaitGroup
	defer scrubber.Wait()
	defer cancel()
	scrubber.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Microsecond) {
			if _, err := s.Scrub(t.Context(), new(Pace)); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for n := 0; n < 600; n += 20 {
		c.writeRange(n, n+20)
		c.awaitStart(c.archive(Retention{}).End, 1)
	}
}

func TestAScrubKeepsItsPaceAndCanBeAbandoned(t *testing.T) {
	c := newCluster(t, rowShard, 1)
	c.writeRange(0, 200)
	s, pace := c.leader().shard, new(Pace)
	all, err := s.Scrub(t.Context(), pace)
	c.check(err)
	pace.SetRate(1)
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if read, err := s.Scrub(brief, pace); !errors.Is(err, context.DeadlineExceeded) || read >= all || s.Err() != nil {
		t.Fatalf("it read %d of %d bytes, with %v; the replica says %v", read, all, err, s.Err())
	}
}
