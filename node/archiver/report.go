package archiver

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/tarnstore/tarn/node/catalog"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const (
	// lateAfter is how long a row may wait past two intervals before that is a problem.
	lateAfter     = time.Minute
	surveyTimeout = 2 * time.Second
	namedMax      = 3
)

// troubles sums up each dataset's backlog in the shards that this node leads, and its failures here.
func (a *Archiver) troubles(state *catalog.State) map[catalog.DatasetID]*peerpb.Trouble {
	all := map[catalog.DatasetID]*peerpb.Trouble{}
	for id, dataset := range state.Datasets {
		t := &peerpb.Trouble{Dataset: uint64(id)}
		var failure error
		for position, shard := range dataset.Shards {
			leader, err := a.Cluster.Host.Leader(shard)
			if err != nil {
				continue
			}
			if bytes, since := backlog(state, dataset, position, leader.Shard()); since > 0 {
				t.LagBytes, t.LagMicros = t.LagBytes+bytes, max(t.LagMicros, a.Cluster.Host.Now().UnixMicro()-int64(since), 1)
			}
			if leader.Shard().Origin() == 0 { // another leader may have loaded it since this one failed
				a.noting(func() { failure = cmp.Or(failure, a.seeding[shard]) })
			}
		}
		a.noting(func() {
			if j := a.jobs[id]; j != nil {
				failure = cmp.Or(failure, lasting(j.rounds.failure), lasting(j.sweeps.failure), j.firstDamageLocked())
			}
		})
		if all[id] = t; failure != nil {
			t.Error = strings.ToValidUTF8(strings.ReplaceAll(failure.Error(), "\n", "; "), "?")
		}
	}
	return all
}

// Troubles implements the Archiver service.
func (a *Archiver) Troubles(_ context.Context, request *peerpb.TroublesRequest) (*peerpb.TroublesResponse, error) {
	response := new(peerpb.TroublesResponse)
	for _, t := range a.troubles(a.Cluster.Catalog()) {
		if t.LagMicros > 0 || t.Error != "" {
			response.Troubles = append(response.Troubles, t)
		}
	}
	return response, a.Cluster.Network.Admit(request.Addressee)
}

// Condition is the archive's part of the cluster's status.
type Condition struct {
	Location   string
	InsideNode string // the address of the node whose data directory has it, if one does
	// Lag is how long the oldest row that is not archived has waited, and LagBytes how much does.
	Lag      time.Duration
	LagBytes int64
	Problems []string
}

// Survey asks the store, and every live node.
func (a *Archiver) Survey(ctx context.Context, state *catalog.State) Condition {
	if state.Site == nil {
		return Condition{}
	}
	c := Condition{Location: state.Site.Location, InsideNode: a.Site.InsideNode()}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	var asked sync.WaitGroup
	var storeErr error
	asked.Go(func() { storeErr = a.Site.CheckOwner(ctx, state.Site.Epoch) })
	all := a.gatherTroubles(ctx, state)
	if asked.Wait(); state.Site.Fenced {
		c.Problems = append(c.Problems, state.Site.Refusal().Error())
	} else if storeErr != nil {
		c.Problems = append(c.Problems, fmt.Sprintf("the archive cannot be used, so rows stay on the nodes' disks: %v", storeErr))
	}
	troubled := 0
	for _, t := range catalog.InOrder(all) {
		dataset, lag := state.Datasets[catalog.DatasetID(t.Dataset)], time.Duration(t.LagMicros)*time.Microsecond
		c.Lag, c.LagBytes = max(c.Lag, lag), c.LagBytes+t.LagBytes
		if dataset == nil || t.Error == "" && (lag-lateAfter)/2 < dataset.Keeping().Interval {
			continue
		} else if troubled++; troubled <= namedMax {
			c.Problems = append(c.Problems, describe(dataset, t, lag))
		}
	}
	if troubled > namedMax {
		c.Problems = append(c.Problems, fmt.Sprintf("the archive of %d more streams and tables lags or fails", troubled-namedMax))
	}
	return c
}

func describe(dataset *catalog.Dataset, t *peerpb.Trouble, lag time.Duration) string {
	problem := "the archive of " + dataset.FullName() + " fails"
	if lag > 0 {
		problem = fmt.Sprintf("the archive of %s lags by %v and %.1f MB", dataset.FullName(), lag.Round(time.Second), float64(t.LagBytes)/1e6)
	}
	if t.Error != "" {
		problem += ": " + t.Error
	}
	return problem
}

func (a *Archiver) gatherTroubles(ctx context.Context, state *catalog.State) map[uint64]*peerpb.Trouble {
	all := map[uint64]*peerpb.Trouble{}
	var mu sync.Mutex
	var asked sync.WaitGroup
	for node := range state.Nodes {
		asked.Go(func() {
			// A node that does not answer is a problem of its own.
			_ = a.call(ctx, node, func(ctx context.Context, peer *grpc.ClientConn, to *peerpb.Addressee) error {
				response, err := peerpb.NewArchiverClient(peer).Troubles(ctx, &peerpb.TroublesRequest{Addressee: to})
				mu.Lock()
				defer mu.Unlock()
				for _, t := range response.GetTroubles() {
					other := all[t.Dataset]
					t.LagMicros, t.LagBytes, t.Error = max(t.LagMicros, other.GetLagMicros()), t.LagBytes+other.GetLagBytes(), cmp.Or(t.Error, other.GetError())
					all[t.Dataset] = t
				}
				return err
			})
		})
	}
	asked.Wait()
	return all
}
