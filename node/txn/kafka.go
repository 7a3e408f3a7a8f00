package txn

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/group"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

// groupsMax bounds the pairs of a group and a dataset in one Kafka transaction.
const groupsMax = 1024

// kafkaState is the part of a record that the SDK's transactors keep for themselves. A Kafka producer
// has no number for its transaction, and any process that knows its ID and epoch may end that.
type kafkaState struct {
	producer int64
	epoch    int16
	renewed  bool // the producer of the epoch before asked for this one, and may ask again

	open     uint64 // the number of the transaction under way, or 0
	deadline int64  // of that, in Unix microseconds
	shards   []uint64
	groups   []string // the keys of the records that have its intents
}

// Producer is a transactional Kafka producer, as a request names it. Its methods' errors are
// Kafka's, or else ours.
type Producer struct {
	Settler *Settler
	Leader  *raft.Leader
	Name    string
	ID      int64
	Epoch   int16
}

// owner is apart from that of the SDK's transactor with the same name.
func (p Producer) owner() [16]byte { return batch.NamedOwner("\xffkafka/" + p.Name) }

func (p Producer) hold(ctx context.Context, work func(*name) error) error {
	return p.Settler.hold(ctx, p.Leader, auth.CallerOf(ctx).Own(p.owner()), func(n *name) error {
		if err := n.finish(ctx); err != nil {
			return err
		}
		return work(n)
	})
}

// holdCurrent refuses a producer that has lost its name.
func (p Producer) holdCurrent(ctx context.Context, work func(*name) error) error {
	return p.hold(ctx, func(n *name) error {
		if n.kafka == nil || n.kafka.producer != p.ID && n.kafka.epoch > 0 {
			return kerr.InvalidProducerIDMapping
		} else if n.kafka.producer != p.ID || n.kafka.epoch != p.Epoch {
			return kerr.ProducerFenced
		}
		return work(n)
	})
}

// Init aborts what is open, and fences all earlier producers of the name. The first has the epoch 0.
func (p Producer) Init(ctx context.Context, timeout time.Duration) (id int64, epoch int16, err error) {
	if timeout <= 0 || timeout > timeoutMax {
		return 0, 0, kerr.InvalidTransactionTimeout
	}
	err = p.hold(ctx, func(n *name) error {
		next := kafkaState{producer: rand.Int64(), renewed: p.ID >= 0}
		if k := n.kafka; k != nil {
			if k.renewed && p.ID == k.producer && p.Epoch == k.epoch-1 {
				id, epoch = k.producer, k.epoch
				return nil
			} else if p.ID >= 0 && (p.ID != k.producer || p.Epoch != k.epoch) {
				return kerr.ProducerFenced
			} else if err := n.abortKafka(ctx); err != nil {
				return err
			} else if k.epoch < math.MaxInt16-1 {
				next.producer, next.epoch = k.producer, k.epoch+1
			}
		}
		n.kafka, id, epoch = &next, next.producer, next.epoch
		return n.open(ctx, &pb.OpenTransactorRequest{TimeoutMicros: timeout.Microseconds()})
	})
	return id, epoch, err
}

func (n *name) openTxn() batch.Txn {
	return batch.Txn{Owner: n.ended.Owner, Epoch: n.ended.Epoch, Number: n.kafka.open}
}

// checkOpen refuses a transaction that has expired, for good, so that no part of it can commit without the rest.
func (n *name) checkOpen(ctx context.Context) error {
	switch t := n.openTxn(); {
	case t.Number == 0:
		return kerr.InvalidTxnState
	case !n.undecided(t):
	case n.now().UnixMicro() <= n.kafka.deadline:
		return nil
	default:
		n.ended = t
		if err := n.save(ctx); err != nil {
			return err
		}
	}
	return kerr.ProducerFenced
}

// Add puts shards in the transaction, and names that as a client would. Only with begin may it be a new one.
func (p Producer) Add(ctx context.Context, shards []uint64, begin bool) (t batch.Txn, err error) {
	if err := p.Settler.checkShards(ctx, shards); err != nil {
		return t, err
	}
	err = p.holdCurrent(ctx, func(n *name) error {
		k, before := n.kafka, len(n.kafka.shards)
		if begin = begin && k.open == 0; begin {
			k.open, k.deadline = n.ended.Number+1, n.now().Add(n.timeout).UnixMicro()
		} else if err := n.checkOpen(ctx); err != nil {
			return err
		}
		t, k.shards = n.openTxn(), slices.Compact(slices.Sorted(slices.Values(append(k.shards, shards...))))
		if len(k.shards) > shardsMax {
			return errTooManyShards()
		} else if !begin && len(k.shards) == before {
			return nil
		}
		return n.save(ctx)
	})
	t.Owner = p.owner()
	return t, err
}

// Intend has positions commit with the transaction.
func (p Producer) Intend(ctx context.Context, groupName string, positions group.Positions) error {
	return p.holdCurrent(ctx, func(n *name) error {
		if err := n.checkOpen(ctx); err != nil {
			return err
		}
		k := n.kafka
		if k.groups = slices.Compact(slices.Sorted(slices.Values(append(k.groups, positions.Keys(groupName)...)))); len(k.groups) > groupsMax {
			return kerr.InvalidCommitOffsetSize
		}
		made, err := p.Settler.Groups.Intend(ctx, n.leader, groupName, positions, n.ended.Owner, time.UnixMicro(k.deadline), n.put())
		if err == nil && !made {
			return kerr.UnknownMemberID
		}
		return err
	})
}

// End can be repeated. allow may refuse a commit for the shards that it would write to.
func (p Producer) End(ctx context.Context, commit bool, allow func(shards []uint64) error) error {
	err := p.holdCurrent(ctx, func(n *name) error {
		k := n.kafka
		switch committed := n.ended.Number > 0 && n.committed == n.ended; {
		case k.open == 0 && committed && commit:
			return nil
		case k.open == 0 && committed:
			return kerr.InvalidTxnState
		case !commit:
			return n.abortKafka(ctx)
		}
		if err := n.checkOpen(ctx); err != nil {
			return err
		} else if err := allow(k.shards); err != nil {
			return err
		}
		t := n.openTxn()
		decided := *n
		decided.ended, decided.committed, decided.rejected, decided.unfinished, decided.kafka = t, t, 0, k.shards, k.closed()
		lapsed, err := p.Settler.Groups.Conclude(ctx, n.leader, k.groups, t.Owner, true, decided.put())
		if err != nil {
			return err
		} else if !lapsed {
			return decided.finish(ctx)
		}
		k.deadline = 0
		return n.checkOpen(ctx)
	})
	// Flink commits again when it restores, by when the name may be forgotten. It goes on only after this error.
	if err == kerr.InvalidProducerIDMapping {
		return kerr.InvalidTxnState
	}
	return err
}

func (k *kafkaState) closed() *kafkaState {
	return &kafkaState{producer: k.producer, epoch: k.epoch, renewed: k.renewed}
}

func (n *name) abortKafka(ctx context.Context) error {
	k, t := n.kafka, n.openTxn()
	if t.Number == 0 {
		return nil
	} else if n.undecided(t) {
		n.ended = t
	}
	n.kafka = k.closed()
	if _, err := n.settler.Groups.Conclude(ctx, n.leader, k.groups, t.Owner, false, n.put()); err != nil {
		return err
	}
	if t.Compare(n.ended) <= 0 {
		n.settler.drop(ctx, k.shards, t)
	}
	return nil
}
