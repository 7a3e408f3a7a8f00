package log

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/tarnstore/tarn/log/batch"
)

func batchOf(producer, n int) batch.Header {
	h := batch.Header{Sequence: uint64(10 * n), Count: 10, Checksum: uint32(n)}
	binary.LittleEndian.PutUint64(h.Producer[:], uint64(producer))
	return h
}

func TestRetriesGetTheirFirstAnswerAfterASnapshot(t *testing.T) {
	before := new(Producers)
	for n := range 20 {
		before.Record(batchOf(1, n), Offset(100*n), Micros(n))
	}
	ps, err := DecodeProducers(before.Encode(nil))
	check(t, err)
	p := ps.Get(batchOf(1, 0).Producer)
	for n := 20 - ReceiptsMax; n < 20; n++ {
		if r, err := p.Judge(batchOf(1, n)); err != nil || r.Offset != Offset(100*n) || r.Time != Micros(n) {
			t.Fatalf("retry of batch %d: %+v, %v", n, r, err)
		}
	}
	if r, err := p.Judge(batchOf(1, 20)); r != nil || err != nil {
		t.Fatalf("the next batch: %+v, %v", r, err)
	}
	otherRows := batchOf(1, 19)
	otherRows.Checksum++
	for name, h := range map[string]batch.Header{"gap": batchOf(1, 21), "too old": batchOf(1, 0), "other rows": otherRows} {
		if _, err := p.Judge(h); !errors.Is(err, ErrSequence) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAProducersDigestIsThatOfItsLastBatch(t *testing.T) {
	var ps, adopter Producers
	id := batchOf(1, 0).Producer
	if digest := ps.Get(id).Digest(); digest != 0 {
		t.Errorf("an unknown producer has the digest %d", digest)
	}
	for n := range 3 {
		h := batchOf(1, n)
		h.Spread, h.Digest, h.Schema = 1, uint32(100+n), 7
		ps.Record(h, 0, 1)
	}
	restored, err := DecodeProducers(ps.Encode(nil))
	check(t, errors.Join(err, adopter.Adopt(ps.Resumable())))
	for name, all := range map[string]*Producers{"recorded": &ps, "restored": restored, "adopted": &adopter} {
		if p := all.Get(id); p.Digest() != 102 || p.Schema != 7 {
			t.Errorf("%s: %+v", name, p)
		}
	}
}

func TestProducersExpireByLogTime(t *testing.T) {
	var ps Producers
	ps.Record(batchOf(1, 0), 0, 5)
	ps.Record(batchOf(2, 0), 10, 6)
	ps.Record(batchOf(3, 0), 20, 6+producerIdleMax)
	if _, err := ps.Get(batchOf(1, 0).Producer).Judge(batchOf(1, 1)); !errors.Is(err, ErrUnknownProducer) {
		t.Errorf("expired producer: %v", err)
	}
	if ps.Get(batchOf(2, 0).Producer).Next() != 10 || ps.Forgotten() != 5 {
		t.Errorf("the producer at the edge was lost; forgotten is %d", ps.Forgotten())
	}
}

func TestACrowdDoesNotPushOutAResumableProducer(t *testing.T) {
	var ps Producers
	resumable := batchOf(1, 0)
	resumable.Spread = 4
	ps.Record(resumable, 0, 1)
	for id := 2; id < 2*producersMax; id++ {
		ps.Record(batchOf(id, 0), 0, 1)
	}
	if len(ps.byID) != producersMax+1 || ps.Get(resumable.Producer).Spread != 4 {
		t.Fatalf("%d producers; the resumable one is %+v", len(ps.byID), ps.Get(resumable.Producer))
	}
	restored, err := DecodeProducers(ps.Encode(nil))
	check(t, err)
	if !bytes.Equal(restored.Encode(nil), ps.Encode(nil)) {
		t.Fatal("a restored replica would expire producers in another order")
	}
}

func TestAdoptedProducersExpireFirstAndReplaceNone(t *testing.T) {
	resumable := func(id, n int) batch.Header { h := batchOf(id, n); h.Spread = 1; return h }
	var from, to Producers
	for id := 1; id <= 2; id++ {
		from.Record(resumable(id, 0), 0, 1)
	}
	to.Record(resumable(2, 0), 0, 5)
	to.Record(resumable(2, 1), 10, 5)
	check(t, to.Adopt(from.Resumable()))
	adopted := to.Get(batchOf(1, 0).Producer).Next()
	to.Record(batchOf(3, 0), 20, 2+producerIdleMax)
	if adopted != 10 || to.Forgotten() != 1 || to.Get(batchOf(2, 0).Producer).Next() != 20 {
		t.Fatalf("the adopted one was at %d; forgotten is %d", adopted, to.Forgotten())
	}
}

func FuzzDecodeProducers(f *testing.F) {
	var ps Producers
	ps.Record(batchOf(1, 0), 0, 1)
	f.Add(ps.Encode(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if ps, err := DecodeProducers(data); err == nil {
			check(t, new(Producers).Adopt(resumableFormat.Seal(data)))
			ps.Record(batchOf(1, 0), 0, 1)
			_, err = DecodeProducers(ps.Encode(nil))
			check(t, err)
		}
	})
}
