package txn

import (
	"reflect"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log/batch"
)

func decided() record {
	t := batch.Txn{Owner: batch.NamedOwner("a"), Epoch: 5, Number: 3}
	return record{ended: t, nonce: 9, timeout: time.Minute, usedAt: 1, committed: t, unfinished: []uint64{10, 11}}
}

func TestADecisionIsAboveTheFloorAndIsKeptUntilItIsFinished(t *testing.T) {
	r := decided()
	if r.floor().Compare(r.committed) >= 0 || r.undecided(r.committed) || r.idle(time.Now(), false) {
		t.Fatalf("%+v", r)
	}
	if r.unfinished = nil; r.floor() != r.committed || !r.idle(time.Now(), false) {
		t.Fatalf("%+v", r)
	}
}

func FuzzRecord(f *testing.F) {
	seed := decided()
	f.Add(seed.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := decodeRecord(seed.ended.Owner, data)
		if r.timeout = r.timeout.Abs().Truncate(time.Microsecond); err != nil {
			return
		}
		if again, err := decodeRecord(seed.ended.Owner, r.encode()); err != nil || !reflect.DeepEqual(again, r) {
			t.Fatalf("%+v comes back as %+v, %v", r, again, err)
		}
	})
}
