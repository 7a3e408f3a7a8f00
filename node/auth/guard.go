package auth

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/port"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Guard stands before everything that a node serves.
type Guard struct {
	cluster *cluster.Cluster
	secure  bool
	// Issuing is set while this node has an admin's token that the catalog lacks.
	Issuing atomic.Bool
	// Refusals counts the requests that were turned away here.
	Refusals atomic.Int64

	mu      sync.Mutex
	watched map[*call]struct{}
}

// NewGuard lets everyone do everything unless the cluster is secure.
func NewGuard(c *cluster.Cluster) *Guard {
	return &Guard{cluster: c, secure: c.Network.TLS != nil, watched: map[*call]struct{}{}}
}

// decide allows by this node's catalog, so that the catalog's leader is not on the path of a write. It
// refuses only after catching up, since a grant holds on every node once it is made.
func (g *Guard) decide(ctx context.Context, check func(*catalog.State) error) error {
	known := g.cluster.Latest(ctx)
	refusal := check(known)
	if refusal == nil {
		return nil
	}
	issuing := g.Issuing.Load()
	state, err := g.cluster.Sync(ctx)
	if err == nil {
		refusal = check(state)
	}
	switch unknown := pb.ErrorOf(refusal).GetCode() == pb.Code_CODE_UNAUTHENTICATED; {
	case refusal == nil:
		return nil
	case err != nil && (unknown || !g.cluster.Ready()):
		return pb.Refuse(pb.Code_CODE_UNAVAILABLE, "this node knows of no such token or permission, and cannot ask: %v", pb.ErrorOf(err))
	case unknown && (issuing || state.Users[catalog.Admin] == nil):
		return pb.Refuse(pb.Code_CODE_UNAVAILABLE, "the cluster has yet to store its admin's token; if this lasts, restart a node with --new-admin-token")
	}
	return g.refuse(refusal)
}

func (g *Guard) refuse(err error) error {
	g.Refusals.Add(1)
	return err
}

// Credentials are what a request shows.
type Credentials struct {
	port.Origin
	Authorization string // a header's value
	// From a node: the user that it acts for, and that user's address.
	acting, actingAddress string
}

// SignIn returns a context with the request's caller.
func (g *Guard) SignIn(ctx context.Context, shown Credentials) (context.Context, error) {
	caller := Caller{Address: shown.String()}
	scheme, token, _ := strings.Cut(strings.TrimSpace(shown.Authorization), " ")
	token = strings.TrimSpace(token)
	var err error
	switch {
	case !g.secure, shown.Node && shown.acting == "":
	case shown.Node:
		if _, err = fmt.Sscanf(shown.acting, actingForm, &caller.User, &caller.Token); err == nil {
			caller.Address = shown.actingAddress
			err = g.decide(ctx, func(state *catalog.State) error { _, err := caller.rights(state); return err })
		}
	case !shown.Encrypted:
		err = g.refuse(pb.Refuse(pb.Code_CODE_UNAUTHENTICATED, "the cluster is secure, so a client needs TLS and a token; give the command --ca and --token, or TARN_CA and TARN_TOKEN, and the SDK WithCA and WithToken"))
	case !strings.EqualFold(scheme, "Bearer") || token == "":
		err = g.refuse(pb.Refuse(pb.Code_CODE_UNAUTHENTICATED, "the cluster is secure, so a client needs a token; give --token or TARN_TOKEN, or over HTTP the header Authorization: Bearer TOKEN"))
	case claimedBy(token) == 0:
		err = g.refuse(errBadToken())
	default:
		err = g.decide(ctx, func(state *catalog.State) (err error) { caller, err = signIn(state, token); return err })
		caller.Address = shown.String()
	}
	return withCaller(ctx, caller), err
}

// NeedOnCluster refuses a context's caller who has less than a role on the whole cluster.
func (g *Guard) NeedOnCluster(ctx context.Context, role catalog.Role) error {
	return g.allow(ctx, func(r Rights) error { return r.Need(role, catalog.Scope{}) })
}

// NeedOnShard is the same for a shard's dataset.
func (g *Guard) NeedOnShard(ctx context.Context, role catalog.Role, shard uint64) error {
	return g.allow(ctx, func(r Rights) error { return r.onShard(role, shard) })
}

// CheckProduce does for a batch from this process what is done for one that a call brings.
func (g *Guard) CheckProduce(ctx context.Context, request *pb.ProduceRequest) error {
	if c := (call{Caller: CallerOf(ctx), guard: g, ctx: ctx}); c.User != 0 {
		return c.produce(request)
	}
	return nil
}

func (g *Guard) allow(ctx context.Context, check func(Rights) error) error {
	caller := CallerOf(ctx)
	if caller.User == 0 {
		return nil
	}
	return g.decide(ctx, func(state *catalog.State) error {
		rights, err := caller.rights(state)
		if err != nil {
			return err
		}
		return check(rights)
	})
}

// Run ends the calls that are sending rows to users who have lost the right to them, until ctx ends.
func (g *Guard) Run(ctx context.Context) {
	for last := new(catalog.State); g.secure; {
		state, changed := g.cluster.WatchCatalog()
		if !state.SameAccess(last) {
			g.mu.Lock()
			for c := range g.watched {
				c.review(state)
			}
			g.mu.Unlock()
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
			last = state
		}
	}
}
