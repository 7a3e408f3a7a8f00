package log

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/tarnstore/tarn/log/batch"
)

func someOwners() (owners *Owners, job func(epoch, number uint64) batch.Txn) {
	job = func(epoch, number uint64) batch.Txn {
		return batch.Txn{Owner: batch.JobOwner(7), Epoch: epoch, Number: number}
	}
	owners = new(Owners)
	for i, t := range []batch.Txn{job(1, 1), job(1, 2), job(2, 1), job(1, 2), {Owner: batch.NamedOwner("a"), Epoch: 1, Number: 1}} {
		owners.Stage(Staged{Txn: t, Index: Index(10 + i), Count: 5, Bytes: 100}, 0)
	}
	owners.Release(batch.Header{Sequence: 11, Count: 5}, 0)
	owners.Release(batch.Header{Sequence: 13, Count: 2}, 0)
	owners.Settle(job(1, 1), 0)
	return owners, job
}

func TestSettlingDropsEarlierBatchesAndFencesThem(t *testing.T) {
	before, job := someOwners()
	owners, err := DecodeOwners(before.Encode(nil))
	if err != nil {
		t.Fatal(err)
	}
	if left := owners.Unreleased(job(1, 2)); len(left) != 1 || left[0] != (Staged{Txn: job(1, 2), Index: 13, Count: 5, Released: 2, Bytes: 100}) {
		t.Fatalf("left to release: %+v", left)
	}
	owners.Settle(job(2, 0), 0)
	owners.Settle(job(1, 2), 0)
	owners.Stage(Staged{Txn: job(1, 3), Index: 20, Count: 1}, 0)
	if own, all := owners.Open(batch.JobOwner(7)); own != 1 || all != 2 || !owners.Ended(job(1, 99)) || owners.Ended(job(2, 1)) {
		t.Fatalf("after a fence, %d and %d batches are open: %+v", own, all, owners.Oldest())
	}
}

func TestABatchIsOpenOnlyUntilItsLastRowIsReleased(t *testing.T) {
	before, job := someOwners()
	owners, err := DecodeOwners(before.Encode(nil))
	if err != nil || owners.Bytes() != 300 {
		t.Fatalf("%d bytes are open; %v", before.Bytes(), err)
	}
	owners.Release(batch.Header{Sequence: 13, Count: 3}, 0)
	owners.Release(batch.Header{Sequence: 14, Count: 5}, 0)
	if open := owners.Oldest(); len(open) != 1 || open[0].Index != 12 || owners.Bytes() != 100 {
		t.Fatalf("%d bytes are open, from %+v", owners.Bytes(), open)
	}
	if none, last := owners.Settle(job(1, 2), 0), owners.Settle(job(2, 1), 0); none != 0 || last != 12 || owners.Bytes() != 0 {
		t.Fatalf("entries %d and %d were dropped, which leaves %d bytes", none, last, owners.Bytes())
	}
}

func TestOnlyOwnersWithoutOpenBatchesExpire(t *testing.T) {
	owners, job := someOwners()
	owners.Settle(job(3, 0), 0)
	named := func(n int) batch.Txn { return batch.Txn{Owner: batch.NamedOwner(fmt.Sprint(n)), Epoch: 1} }
	for n := range producersMax + 1 {
		owners.Settle(named(n), 1)
	}
	if owners.Ended(named(0)) || !owners.Ended(named(1)) || !owners.Ended(job(2, 1)) {
		t.Fatal("a crowd must push out its own idlest, and no job")
	}
	owners.Settle(named(0), 2+producerIdleMax)
	if len(owners.byID) != 2 || len(owners.Oldest()) != 1 {
		t.Fatalf("after a week %d owners are left, with %+v open", len(owners.byID), owners.Oldest())
	}
}

func FuzzOwners(f *testing.F) {
	owners, job := someOwners()
	f.Add(owners.Encode(nil))
	f.Add(TxnPayload(job(1, 1), []byte("rows")))
	f.Fuzz(func(t *testing.T, data []byte) {
		if txn, rest, err := ParseTxnPayload(data); err == nil && !bytes.Equal(TxnPayload(txn, rest)[1:], data[1:]) {
			t.Fatalf("%x is read as %+v and %x", data, txn, rest)
		}
		owners, err := DecodeOwners(data)
		if err != nil {
			return
		}
		again, err := DecodeOwners(owners.Encode(nil))
		if err != nil || !bytes.Equal(again.Encode(nil), owners.Encode(nil)) {
			t.Fatalf("%x does not survive: %v", data, err)
		}
		for _, staged := range owners.Oldest() {
			owners.Settle(staged.Txn, 0)
		}
	})
}
