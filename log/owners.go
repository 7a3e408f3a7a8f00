package log

import (
	"container/list"
	"slices"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/disk"
)

// Staged is a batch that waits in the log. It is open until all its rows are released, or its transaction ends.
type Staged struct {
	Txn             batch.Txn
	Index           Index
	Count, Released uint32 // rows
	Bytes           uint32 // of its entry
}

// Owners is what a shard knows of transactions: for each owner a floor, at or below which all have
// ended, and its open batches. Like Producers it is a function of the entries recorded, and is not
// safe for concurrent use.
type Owners struct {
	byID   map[[16]byte]*owner
	staged map[Index]*Staged
	bytes  int64     // of all those
	busy   list.List // of *owner: those with open batches, which never expire
	// The others, idlest first. Jobs' are in [1], so that a crowd of transactors cannot push out a fence.
	idle [2]list.List
}

type owner struct {
	floor   batch.Txn
	last    Micros
	open    []*Staged // in log order
	queue   *list.List
	element *list.Element
}

// Ended reports whether t is at or below its owner's floor.
func (os *Owners) Ended(t batch.Txn) bool {
	o := os.byID[t.Owner]
	return o != nil && t.Compare(o.floor) <= 0
}

// Open counts the open batches of one owner, and of all.
func (os *Owners) Open(id [16]byte) (own, all int) {
	if o := os.byID[id]; o != nil {
		own = len(o.open)
	}
	return own, len(os.staged)
}

// Bytes is the size of all open batches.
func (os *Owners) Bytes() int64 { return os.bytes }

// Empty reports whether no owner is known.
func (os *Owners) Empty() bool { return len(os.byID) == 0 }

// Unreleased returns the batches of exactly t that have rows left, in log order.
func (os *Owners) Unreleased(t batch.Txn) (batches []Staged) {
	if o := os.byID[t.Owner]; o != nil {
		for _, s := range o.open {
			if s.Txn == t && s.Released < s.Count {
				batches = append(batches, *s)
			}
		}
	}
	return batches
}

// Oldest returns the first open batch of each owner that has any.
func (os *Owners) Oldest() (batches []Staged) {
	for element := os.busy.Front(); element != nil; element = element.Next() {
		batches = append(batches, *element.Value.(*owner).open[0])
	}
	return batches
}

// Stage notes a committed entry of KindStaged. It ignores one of a transaction that has ended.
func (os *Owners) Stage(s Staged, at Micros) {
	if os.Ended(s.Txn) {
		return
	}
	o := os.owner(s.Txn.Owner)
	os.add(o, &s)
	os.file(o, at)
}

func (os *Owners) add(o *owner, s *Staged) {
	o.open, os.staged[s.Index] = append(o.open, s), s
	os.bytes += int64(s.Bytes)
}

// forget leaves the owner's list to the caller.
func (os *Owners) forget(s *Staged) {
	delete(os.staged, s.Index)
	os.bytes -= int64(s.Bytes)
}

// Release notes a committed entry whose producer is batch.Releaser.
func (os *Owners) Release(h batch.Header, at Micros) {
	s := os.staged[Index(h.Sequence)]
	if s == nil {
		return
	}
	s.Released += h.Count
	if s.Released < s.Count {
		return
	}
	// Batches are released in order, so the shorter part of the list is before this one.
	o := os.byID[s.Txn.Owner]
	copy(o.open[1:], o.open[:slices.Index(o.open, s)])
	o.open[0] = nil
	o.open = o.open[1:]
	os.forget(s)
	os.file(o, at)
}

// Settle notes a committed entry of KindSettled. It returns the last batch that this drops, or 0.
func (os *Owners) Settle(t batch.Txn, at Micros) (dropped Index) {
	o := os.owner(t.Owner)
	if t.Compare(o.floor) > 0 {
		o.floor = t
	}
	o.open = slices.DeleteFunc(o.open, func(s *Staged) bool {
		ended := s.Txn.Compare(t) <= 0
		if ended {
			os.forget(s)
			dropped = s.Index
		}
		return ended
	})
	os.file(o, at)
	os.expire(at)
	return dropped
}

// expire forgets the idle owners that are too many or too old, by the limits for producers.
func (os *Owners) expire(at Micros) {
	for i := range os.idle {
		for queue := &os.idle[i]; queue.Len() > 0; {
			idlest := queue.Front().Value.(*owner)
			if queue.Len() <= producersMax && at-idlest.last <= producerIdleMax {
				break
			}
			queue.Remove(idlest.element)
			delete(os.byID, idlest.floor.Owner)
		}
	}
}

// owner makes one if it must, which then has to be filed.
func (os *Owners) owner(id [16]byte) *owner {
	if os.byID == nil {
		os.byID, os.staged = map[[16]byte]*owner{}, map[Index]*Staged{}
	}
	if os.byID[id] == nil {
		os.byID[id] = &owner{floor: batch.Txn{Owner: id}}
	}
	return os.byID[id]
}

// file puts an owner at the end of the queue that it now belongs in.
func (os *Owners) file(o *owner, at Micros) {
	if o.queue != nil {
		o.queue.Remove(o.element)
	}
	switch _, job := o.floor.Job(); {
	case len(o.open) > 0:
		o.queue = &os.busy
	case job:
		o.open, o.queue = nil, &os.idle[1]
	default:
		o.open, o.queue = nil, &os.idle[0]
	}
	o.element, o.last = o.queue.PushBack(o), at
}

// Encode appends the owners, in an order that every replica shares.
func (os *Owners) Encode(dst []byte) []byte {
	dst = disk.AppendUints(dst, uint64(len(os.byID)))
	for _, queue := range []*list.List{&os.busy, &os.idle[0], &os.idle[1]} {
		for element := queue.Front(); element != nil; element = element.Next() {
			o := element.Value.(*owner)
			dst = disk.AppendUints(disk.AppendBytes(dst, o.floor.Owner[:]), o.floor.Epoch, o.floor.Number, uint64(o.last), uint64(len(o.open)))
			for _, s := range o.open {
				dst = disk.AppendUints(dst, s.Txn.Epoch, s.Txn.Number, uint64(s.Index), uint64(s.Count), uint64(s.Released), uint64(s.Bytes))
			}
		}
	}
	return dst
}

// DecodeOwners reverses Encode.
func DecodeOwners(data []byte) (*Owners, error) {
	f, os := disk.ReadFields(data), new(Owners)
	for range f.Count() {
		id := f.Bytes()
		if len(id) != len(batch.Txn{}.Owner) || os.byID[[16]byte(id)] != nil {
			return nil, disk.Corruptf("the record of a transaction's owner is malformed")
		}
		o := os.owner([16]byte(id))
		o.floor.Epoch, o.floor.Number = f.Uint(), f.Uint()
		last := Micros(f.Uint())
		for range f.Count() {
			t := batch.Txn{Owner: o.floor.Owner, Epoch: f.Uint(), Number: f.Uint()}
			os.add(o, &Staged{t, Index(f.Uint()), uint32(f.Uint()), uint32(f.Uint()), uint32(f.Uint())})
		}
		os.file(o, last)
	}
	return os, f.Finish("the list of open transactions")
}
