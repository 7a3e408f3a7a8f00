package client

import (
	"context"
	"crypto/tls"
	"errors"

	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
)

// This is all that a node gets of the SDK beyond its public API. Package direct describes each.
func init() {
	direct.Of = func(c any) direct.Shards { return shards{c.(*Client)} }
	direct.JobsOf = func(c any) direct.Jobs { return jobs{c.(*Client)} }
	direct.RelaysOf = func(c any) direct.Relays { return relays{c.(*Client)} }
	direct.Open = func(ctx context.Context, c any, id uint64, schema uint32) (direct.Dataset, error) {
		return c.(*Client).openDataset(ctx, id, schema)
	}

	direct.AsNode = func(config *tls.Config) any { return Option(func(c *Client) { c.tls = config }) }
	direct.ActingFor = func(node any, user, address string) any { return node.(*Client).actingFor(user, address) }

	direct.Received = func(sent *pb.Error) error { return publicError(sent) }
	direct.Sent = func(err error) *pb.Error {
		if e, ok := errors.AsType[*Error](err); ok {
			return e.sent
		}
		return nil
	}

	direct.WithinBatch = func(sub any) bool { return len(sub.(*Subscription).current.rows) > 0 }
	direct.IntakeOf = func(producer any) (any, direct.Intake) {
		p := producer.(*Producer)
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.stream, p.stream.intake
	}
	direct.Replaying = func(producer any) bool {
		p := producer.(*Producer)
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.replayingLocked()
	}
}
