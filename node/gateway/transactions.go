package gateway

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/group/roster"
	"github.com/tarnstore/tarn/node/txn"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

func (c *call) producer(name string, id int64, epoch int16) txn.Producer {
	return txn.Producer{Settler: c.Transactions, Leader: c.leader, Name: name, ID: id, Epoch: epoch}
}

// fencing gives a version of a request the code that it knows for a fenced producer.
func fencing(err error, known bool) error {
	if err == error(kerr.ProducerFenced) && !known {
		return kerr.InvalidProducerEpoch
	}
	return err
}

func (c *call) initProducer(request *kmsg.InitProducerIDRequest, response *kmsg.InitProducerIDResponse) (err error) {
	if request.TransactionalID == nil || *request.TransactionalID == "" {
		err = kerr.InvalidRequest
	} else {
		p := c.producer(*request.TransactionalID, request.ProducerID, request.ProducerEpoch)
		response.ProducerID, response.ProducerEpoch, err = p.Init(c.ctx, time.Duration(request.TransactionTimeoutMillis)*time.Millisecond)
	}
	if err != nil {
		response.ProducerID, response.ProducerEpoch = -1, -1
	}
	response.ErrorCode, err = codeOf(fencing(err, request.Version >= 4))
	return err
}

// addPartitions leaves out a table's buckets, which each batch enlists for itself.
func (c *call) addPartitions(request *kmsg.AddPartitionsToTxnRequest, response *kmsg.AddPartitionsToTxnResponse) (err error) {
	var cm commit
	var shards []uint64
	for _, t := range request.Topics {
		answers := make([]kmsg.AddPartitionsToTxnResponseTopicPartition, len(t.Partitions))
		response.Topics = append(response.Topics, kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic, Partitions: answers})
		for i, number := range t.Partitions {
			d, refusal := c.partition(t.Topic, number, catalog.Editor)
			if answers[i].Partition = number; refusal != nil {
				answers[i].ErrorCode, err = refusal.Code, kerr.OperationNotAttempted
			} else if cm.codes = append(cm.codes, &answers[i].ErrorCode); d.Table == nil {
				shards = append(shards, uint64(d.Shards[number]))
			}
		}
	}
	if err == nil {
		_, err = c.producer(request.TransactionalID, request.ProducerID, request.ProducerEpoch).Add(c.ctx, shards, true)
	}
	return cm.finish(fencing(err, request.Version >= 2))
}

func (c *call) addOffsets(request *kmsg.AddOffsetsToTxnRequest, response *kmsg.AddOffsetsToTxnResponse) error {
	_, err := c.producer(request.TransactionalID, request.ProducerID, request.ProducerEpoch).Add(c.ctx, nil, true)
	response.ErrorCode, err = codeOf(fencing(err, request.Version >= 2))
	return err
}

func (c *call) intendOffsets(request *kmsg.TxnOffsetCommitRequest, response *kmsg.TxnOffsetCommitResponse) error {
	var cm commit
	for _, t := range request.Topics {
		answers := make([]kmsg.TxnOffsetCommitResponseTopicPartition, len(t.Partitions))
		response.Topics = append(response.Topics, kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, Partitions: answers})
		for i, p := range t.Partitions {
			answers[i].Partition = p.Partition
			c.gather(&cm, &answers[i].ErrorCode, catalog.Viewer, t.Topic, p.Partition, p.Offset, p.Metadata)
		}
	}
	return cm.finish(c.onRoster(request.Group, func(r *roster.Roster) error {
		if request.Generation >= 0 || request.MemberID != "" {
			if refusal := r.Hear(request.MemberID, request.InstanceID, request.Generation, time.Now()); refusal != nil {
				return refusal
			}
		}
		return fencing(c.producer(request.TransactionalID, request.ProducerID, request.ProducerEpoch).Intend(c.ctx, request.Group, cm.positions), false)
	}))
}

func (c *call) end(request *kmsg.EndTxnRequest, response *kmsg.EndTxnResponse) (err error) {
	err = c.producer(request.TransactionalID, request.ProducerID, request.ProducerEpoch).End(c.ctx, request.Commit, c.mayWrite)
	response.ErrorCode, err = codeOf(fencing(err, request.Version >= 2))
	return err
}

func (c *call) mayWrite(shards []uint64) (err error) {
	shards = slices.DeleteFunc(slices.Clone(shards), func(id uint64) bool { return c.state.ShardDropped(raft.ShardID(id)) })
	for i := 0; i < len(shards) && err == nil; i++ {
		err = c.Guard.NeedOnShard(c.ctx, catalog.Editor, shards[i])
	}
	return err
}

// Enlist implements the Kafka service.
func (s *Service) Enlist(ctx context.Context, request *peerpb.EnlistRequest) (*peerpb.EnlistResponse, error) {
	c, err := s.begin(ctx, request.Shard)
	if err == nil {
		err = c.mayWrite(request.Shards)
	}
	if err != nil {
		return nil, err
	}
	t, err := c.producer(string(request.TransactionalId), request.Producer, int16(request.Epoch)).Add(ctx, request.Shards, false)
	if _, theirs := err.(*kerr.Error); err != nil && !theirs {
		return nil, err
	}
	code, _ := codeOf(fencing(err, false))
	return &peerpb.EnlistResponse{ErrorCode: int32(code), Transaction: pb.TransactionOf(t)}, nil
}
