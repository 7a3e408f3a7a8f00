package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/direct"
)

const (
	retryFirst, retryMax = 50 * time.Millisecond, 3 * time.Second
	callsMax             = 16 // at once, when asking each shard
	// rewindShift puts the epochs after a loss of checkpoints above all before it.
	rewindShift = 40
)

// keeper runs or rests one job, as the catalog says, for as long as one leadership lasts.
type keeper struct {
	*Host
	id     catalog.JobID
	leader *raft.Leader
	logger *slog.Logger

	// Used by the keeper's goroutine only.
	client *client.Client
	record record

	mu     sync.Mutex // guards shown
	ledger *bucket.Ledger
	shown  shown
}

// Now is the clock that arrival times go by.
func (k *keeper) Now() time.Time { return k.cluster.Host.Now() }

// shown is what others are told.
type shown struct {
	loaded   bool
	record   record      // as of the last checkpoint that is published
	current  *checkpoint // one that is under way
	revision uint64      // that has taken effect
	run      *run
	obstacle string
}

func (k *keeper) show(change func(*shown)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change(&k.shown)
}

// failure is an error that a restart would only meet again.
type failure struct{ error }

func lasting(err error) bool {
	is := func(kind error) bool { return errors.Is(err, kind) }
	return errors.As(err, new(failure)) ||
		slices.ContainsFunc([]error{client.ErrOutOfRange, client.ErrSchemaChanged, client.ErrInvalid, client.ErrTooLarge, client.ErrRefused}, is)
}

func (k *keeper) keep(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	watcher.Go(func() {
		defer cancel()
		select {
		case <-k.leader.Done():
		case <-ctx.Done():
		}
	})
	var last ending
	for delay := retryFirst; ctx.Err() == nil && k.job() != nil; {
		started := time.Now()
		if last = k.serve(ctx, last); last.err == nil || ctx.Err() != nil {
			continue
		}
		k.logger.Warn("the job has stopped", "error", last.err, "failed", last.fails)
		k.show(func(s *shown) { s.obstacle = last.err.Error() })
		if time.Since(started) > retryMax {
			delay = retryFirst
		}
		pause(ctx, delay)
		delay = min(2*delay, retryMax)
	}
}

func (k *keeper) job() *catalog.Job { return k.cluster.Catalog().Jobs[k.id] }

// ending is why an epoch ended. The next one records it.
type ending struct {
	err      error
	fails    bool
	revision uint64
}

// serve is one epoch: it mends what the last one left, and then runs or rests until the job changes.
func (k *keeper) serve(ctx context.Context, last ending) ending {
	job, err := k.begin(ctx, last)
	switch {
	case err != nil && last.fails:
		return last // which is still to be recorded
	case err != nil:
		return ending{err: err, revision: last.revision}
	case job == nil:
		return ending{}
	}
	if err = k.fence(ctx, job); err == nil && k.record.Open {
		err = k.runUntilChange(ctx, job)
	} else if err == nil {
		k.show(func(s *shown) { s.obstacle = "" })
		k.awaitChange(ctx, job.Revision)
	}
	return ending{err, lasting(err), job.Revision}
}

// begin returns no job if it was dropped.
func (k *keeper) begin(ctx context.Context, last ending) (job *catalog.Job, err error) {
	if k.client, err = k.connect(ctx); err != nil {
		return nil, err
	}
	ledger, err := bucket.OpenLedger(ctx, k.leader)
	if err == nil {
		k.record, err = loadRecord(ledger)
	}
	if err != nil {
		return nil, err
	}
	k.show(func(s *shown) {
		if k.ledger, s.current = ledger, nil; !s.loaded {
			s.loaded, s.record = true, k.record
		}
	})
	if err := k.publish(ctx); err != nil {
		return nil, err
	}
	r := &k.record
	// This node's catalog can be behind that of the last leader.
	if k.awaitChange(ctx, max(r.Revision, 1)-1); ctx.Err() != nil {
		return nil, ctx.Err()
	} else if job = k.job(); job == nil {
		return nil, nil
	}
	if r.Open {
		r.Number++
		cause := cmp.Or(last.err, errors.New("its node stopped or handed it over"))
		r.note(checkpoint{Number: r.Number, Status: failed, Started: time.Now(), Error: cause.Error()})
	}
	if last.fails {
		r.Failure, r.FailedAt = last.err.Error(), last.revision
	}
	r.Epoch, r.Revision = max(r.Epoch+1, job.Rewinds<<rewindShift), job.Revision
	r.Open = r.state(job) == running
	if err := k.commit(ctx, new(bucket.Edits)); err != nil {
		return nil, err
	}
	k.show(func(s *shown) { s.record, s.revision = *r, job.Revision })
	return job, nil
}

// awaitChange returns once the job is past a revision, or gone.
func (k *keeper) awaitChange(ctx context.Context, revision uint64) {
	for ctx.Err() == nil {
		state, changed := k.cluster.WatchCatalog()
		if job := state.Jobs[k.id]; job == nil || job.Revision > revision {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// commit stores the record along with some edits.
func (k *keeper) commit(ctx context.Context, edits *bucket.Edits) error {
	if err := k.record.put(edits); err != nil {
		return err
	}
	return k.ledger.Commit(ctx, edits)
}

func (k *keeper) txn(epoch, number uint64) batch.Txn {
	return batch.Txn{Owner: batch.JobOwner(uint64(k.id)), Epoch: epoch, Number: number}
}

// fence has the sinks drop and refuse all that earlier epochs send.
func (k *keeper) fence(ctx context.Context, job *catalog.Job) error {
	state := k.cluster.Catalog()
	graph, err := Plan(state, job)
	if err != nil && k.record.Open {
		return failure{err}
	} else if err != nil {
		return nil // a job at rest fails only once it is resumed
	}
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(callsMax)
	for _, sink := range graph.Sinks {
		for _, shard := range state.Datasets[catalog.DatasetID(sink.ID)].Shards {
			calls.Go(func() error {
				_, err := direct.Of(k.client).Settle(ctx, uint64(shard), k.txn(k.record.Epoch, 0), false)
				return about(sink.FullName, err)
			})
		}
	}
	return calls.Wait()
}

func about(dataset string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", dataset, err)
}
