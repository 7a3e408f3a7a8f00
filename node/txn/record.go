package txn

import (
	"time"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/rpc/pb"
)

const recordVersion = 2 // 1 has no Kafka producers

// record is one name's durable state. Its methods read no clock and do no I/O. That of an unknown
// name has the epoch 0.
type record struct {
	ended   batch.Txn // in the present epoch; it and all before it are decided or dead
	nonce   uint64    // of the request that began the epoch
	timeout time.Duration
	usedAt  int64 // in Unix microseconds

	committed  batch.Txn // the latest
	rejected   int64     // of its rows, once it is finished
	unfinished []uint64  // its shards, until then

	kafka *kafkaState // nil for a transactor of the SDK
}

func (r *record) encode() []byte {
	data := disk.AppendUints(nil, recordVersion, r.ended.Epoch, r.nonce, uint64(r.timeout.Microseconds()), uint64(r.usedAt), r.ended.Number)
	data = disk.AppendUints(data, r.committed.Epoch, r.committed.Number, uint64(r.rejected), uint64(len(r.unfinished)))
	data = disk.AppendUints(data, r.unfinished...)
	if k := r.kafka; k != nil {
		epoch := uint64(k.epoch) << 1
		if k.renewed {
			epoch |= 1
		}
		data = disk.AppendUints(data, uint64(k.producer), epoch, k.open, uint64(k.deadline), uint64(len(k.shards)))
		data = disk.AppendUints(disk.AppendUints(data, k.shards...), uint64(len(k.groups)))
		for _, key := range k.groups {
			data = disk.AppendBytes(data, []byte(key))
		}
	}
	return data
}

func decodeRecord(owner [16]byte, data []byte) (record, error) {
	r := record{ended: batch.Txn{Owner: owner}, committed: batch.Txn{Owner: owner}}
	if data == nil {
		return r, nil
	}
	f := disk.ReadFields(data)
	if version := f.Uint(); version > recordVersion {
		return r, disk.Newer("a transactor's record", uint32(version), recordVersion)
	}
	r.ended.Epoch, r.nonce, r.timeout, r.usedAt, r.ended.Number = f.Uint(), f.Uint(), time.Duration(f.Uint())*time.Microsecond, int64(f.Uint()), f.Uint()
	r.committed.Epoch, r.committed.Number, r.rejected = f.Uint(), f.Uint(), int64(f.Uint())
	for range f.Count() {
		r.unfinished = append(r.unfinished, f.Uint())
	}
	if f.More() {
		r.kafka = decodeKafka(f)
	}
	return r, f.Finish("a transactor's record")
}

func decodeKafka(f *disk.Fields) *kafkaState {
	producer, epoch := f.Uint(), f.Uint()
	k := &kafkaState{producer: int64(producer), epoch: int16(epoch >> 1), renewed: epoch&1 == 1, open: f.Uint(), deadline: int64(f.Uint())}
	for range f.Count() {
		k.shards = append(k.shards, f.Uint())
	}
	for range f.Count() {
		k.groups = append(k.groups, string(f.Bytes()))
	}
	return k
}

func (r *record) known() bool { return r.ended.Epoch != 0 }

// undecided reports whether t can still commit.
func (r *record) undecided(t batch.Txn) bool {
	return r.known() && t.Epoch == r.ended.Epoch && t.Number > r.ended.Number
}

// outcome is for a transaction that is not undecided.
func (r *record) outcome(t batch.Txn) *pb.EndTransactionResponse {
	response := &pb.EndTransactionResponse{Outcome: pb.Outcome_OUTCOME_ABORTED, Fenced: !r.known() || t.Epoch != r.ended.Epoch}
	if order := t.Compare(r.committed); order < 0 || !r.known() || t.Epoch > r.ended.Epoch {
		response.Outcome = pb.Outcome_OUTCOME_FORGOTTEN
	} else if order == 0 {
		response.Outcome, response.Rejected = pb.Outcome_OUTCOME_COMMITTED, r.rejected
	}
	return response
}

// floor is the transaction up to which all are finished or dead.
func (r *record) floor() batch.Txn {
	floor := r.ended
	if len(r.unfinished) > 0 {
		floor.Number--
	}
	return floor
}
