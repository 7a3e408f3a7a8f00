package raft

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

func (c *testCluster) failure(node NodeID) (err error) {
	c.Helper()
	c.until("the replica has stopped", func() bool { err = c.host(node).Failures()[c.ref(node)]; return err != nil })
	return err
}

func TestAFailedSyncStopsOneReplicaUntilItsDiskWorks(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	rows := c.writeRange(0, 3)
	sick := c.leader().node()
	c.setFault(sick, func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSyncData || op.Kind == errorfs.OpFileSync {
			return errorfs.ErrInjected
		}
		return nil
	})
	rows = append(rows, c.writeRange(3, 6)...)
	if err := c.failure(sick); !errors.Is(err, errorfs.ErrInjected) || c.leader().node() == sick {
		t.Fatalf("node %d leads, and the sick one says %v", c.leader().node(), err)
	}
	c.setFault(sick, nil)
	c.expectRows(rows, 1, 2, 3)
}

// The library panics when it cannot store a term.
func TestAReplicaThatCannotStoreItsVoteCastsNone(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	c.expectRows(c.writeRange(0, 1), 1, 2, 3)
	follower := c.leader().node()%3 + 1
	c.setFault(follower, func(op errorfs.Op) error {
		if strings.Contains(op.Path, voteFile) {
			return errorfs.ErrInjected
		}
		return nil
	})
	from := members(c.leader().node())[0]
	ask := &Message{Kind: KindVote, Shard: rowShard, From: from, To: ReplicaID(follower), Term: 99, Index: 99, LogTerm: 98, Forced: true}
	if reply, err := c.host(follower).Deliver(t.Context(), ask); err == nil || reply.OK {
		t.Fatalf("it answered %+v, %v", reply, err)
	}
	c.writeRange(1, 2)
}

func TestALeaderWhoseDiskHangsIsReplaced(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	rows := c.writeRange(0, 3)
	hung, release := c.leader().node(), make(chan struct{})
	c.setFault(hung, func(errorfs.Op) error { <-release; return nil })
	func() {
		defer close(release)
		rows = append(rows, c.writeRange(3, 5)...)
	}()
	c.expectRows(rows, 1, 2, 3)
}

func TestDamageFoundByAReaderStopsThatReplicaAndANewOneReplacesIt(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	rows := c.writeRange(0, 100)
	c.expectRows(rows, 1, 2, 3)
	l := c.leader()
	fs, path := c.disks[l.node()], l.shard.dir+"/log/0000000000000001.seg"
	data, err := disk.ReadFile(fs, path)
	c.check(err)
	data[len(data)/2] ^= 1
	c.check(disk.Replace(fs, path, data))

	if _, err := readRows(l.shard); !errors.Is(err, disk.ErrCorrupt) || !errors.Is(c.failure(l.node()), disk.ErrCorrupt) {
		t.Fatalf("the read gave %v", err)
	}
	ask := &Message{Kind: KindCanvass, Shard: rowShard, To: ReplicaID(l.node())}
	if _, err := c.host(l.node()).Deliver(t.Context(), ask); !errors.Is(err, ErrNoReplica) {
		t.Fatalf("the damaged replica still answers: %v", err)
	}
	c.add(4, nil)
	c.steerTo(members(l.node()%3+1, (l.node()+1)%3+1, 4))
	c.expectRows(rows, 4)
}

func TestAReplicaWithADamagedVoteOrMarkerDoesNotOpen(t *testing.T) {
	for _, file := range []string{"/vote", "/log/marker"} {
		t.Run(file, func(t *testing.T) {
			c := newCluster(t, rowShard, 1)
			c.writeRange(0, 3)
			path := c.leader().shard.dir + file
			c.stop(1)
			c.check(disk.Replace(c.disks[1], path, []byte("something else entirely")))
			c.start(1)
			if err := c.failure(1); !errors.Is(err, disk.ErrCorrupt) {
				t.Fatal(err)
			}
		})
	}
}

func TestAnUnreadableSectorCountsAsDamage(t *testing.T) {
	c := newCluster(t, rowShard, 1)
	c.writeRange(0, 3)
	l := c.leader()
	c.setFault(1, func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileReadAt {
			return &os.PathError{Op: "read", Path: op.Path, Err: syscall.EIO}
		}
		return nil
	})
	if _, err := readRows(l.shard); err == nil || !errors.Is(c.failure(1), disk.ErrCorrupt) {
		t.Fatalf("the read gave %v, and the replica %v", err, c.failure(1))
	}
	c.stop(1)
	c.start(1)
	if err := c.failure(1); !errors.Is(err, disk.ErrCorrupt) {
		t.Fatalf("at the next start: %v", err)
	}
}

func TestElectionsFinishOnSlowDisks(t *testing.T) {
	c := newCluster(t, rowShard, 1, 2, 3)
	rows := c.writeRange(0, 1)
	c.expectRows(rows, 1, 2, 3)
	for node := range NodeID(4) {
		c.setFault(node, func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileSync && !strings.Contains(op.Path, logDir) {
				time.Sleep(candidacyMax / 5) // the disk's own slowness
			}
			return nil
		})
	}
	old := c.leader().node()
	c.stop(old)
	c.expectRows(append(rows, c.writeRange(1, 2)...), old%3+1)
}

func TestDamageToBoltNeitherCrashesNorDropsAnEntry(t *testing.T) {
	page := os.Getpagesize()
	for name, damage := range map[string]func([]byte) []byte{
		"cut short":        func(data []byte) []byte { return data[:2*page] },
		"first meta page":  func(data []byte) []byte { data[40]++; return data },
		"second meta page": func(data []byte) []byte { data[page+40]++; return data },
		"other pages":      func(data []byte) []byte { copy(data[2*page:], bytes.Repeat([]byte{0xff}, len(data))); return data },
	} {
		opts := log.Options{FS: vfs.Default, Dir: t.TempDir()}
		err := createBoltLog(opts, log.Tip{})
		b, openErr := openBoltLog(opts)
		for i := log.Index(1); i <= 3 && openErr == nil; i++ {
			err = errors.Join(err, b.Append([]log.Entry{log.NewEntry(log.Header{Index: i}, nil)}))
		}
		path := filepath.Join(opts.Dir, boltFile)
		data, readErr := os.ReadFile(path)
		if err := errors.Join(err, openErr, readErr, b.Close(), os.WriteFile(path, damage(data), 0o600)); err != nil {
			t.Fatal(err)
		}
		if b, err = openBoltLog(opts); err == nil {
			if _, tip := b.Bounds(); b.Close() != nil || tip.Index != 3 {
				t.Errorf("%s: opened with %d of 3 entries", name, tip.Index)
			}
		} else if !errors.Is(err, disk.ErrCorrupt) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheMetadataLogReusesTheSpaceOfATrimmedBurst(t *testing.T) {
	c, opts := &testCluster{T: t}, log.Options{FS: vfs.Default, Dir: t.TempDir()}
	t.Parallel()
	c.check(createBoltLog(opts, log.Tip{}))
	b, err := openBoltLog(opts)
	c.check(err)
	var sizes []int64
	for range 8 {
		_, tip := b.Bounds()
		var burst []log.Entry
		for i := range log.Index(300) {
			burst = append(burst, log.NewEntry(log.Header{Index: tip.Index + i + 1}, make([]byte, 1000)))
		}
		c.check(errors.Join(b.Append(burst), b.TrimThrough(tip.Index+300)))
		info, err := os.Stat(filepath.Join(opts.Dir, boltFile))
		c.check(err)
		sizes = append(sizes, info.Size())
	}
	if c.check(b.Close()); sizes[7] > sizes[1] {
		t.Fatalf("after each burst the file had %v bytes", sizes)
	}
}
