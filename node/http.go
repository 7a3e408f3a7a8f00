package node

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/pprof"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/semaphore"

	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/port"
	web "github.com/tarnstore/tarn/rpc/http"
	"github.com/tarnstore/tarn/rpc/pb"
)

const scrapesMax = 8

func (n *Node) serveHTTP(config Config) {
	var hosts func(string) bool
	if n.security == nil && !config.Insecure {
		hosts = isLoopback
	}
	n.http = web.NewServer(web.Config{Routes: n.routes(config), Admit: n.admit, Hosts: hosts, Logger: config.Logger})
	requests := n.port.HTTP.Open()
	n.workers.Go(func() { n.http.Serve(requests) })
}

func (n *Node) routes(config Config) []web.Route {
	scrapes := semaphore.NewWeighted(scrapesMax)
	routes := slices.Concat(web.API(n.callersClient), n.console.Routes(), []web.Route{
		{Pattern: "GET /healthz", Access: web.Probe, Handle: answerOK},
		{Pattern: "GET /readyz", Access: web.Probe, Handle: func(x *web.Exchange) error {
			if !n.ready() {
				return pb.Refuse(pb.Code_CODE_UNAVAILABLE, "not ready: starting, stopping, or without a majority of the nodes")
			}
			return answerOK(x)
		}},
		{Pattern: "GET /metrics", Access: web.SignedIn, Handle: web.Queued(scrapes, n.scrape)},
	})
	for path, handle := range map[string]http.HandlerFunc{"": pprof.Index, "profile": pprof.Profile, "trace": pprof.Trace} {
		if config.Profiling {
			routes = append(routes, web.Route{Pattern: "GET /debug/pprof/" + path, Access: web.ClusterOwner, Handle: func(x *web.Exchange) error {
				handle(x, x.Request)
				return nil
			}})
		}
	}
	return routes
}

func answerOK(x *web.Exchange) error {
	_, err := io.WriteString(x, "ok\n")
	return err
}

func (n *Node) admit(r *http.Request, from net.Addr, access web.Access) (context.Context, error) {
	ctx, origin := r.Context(), from.(port.Origin)
	switch {
	case access == web.Probe:
		return ctx, nil
	case n.security != nil && !origin.Encrypted:
		return nil, pb.Refuse(pb.Code_CODE_UNAUTHENTICATED, "the cluster is secure; use https://, and trust its ca.pem")
	case access == web.Public:
		return ctx, nil
	case !n.started.Load():
		return nil, pb.Refuse(pb.Code_CODE_UNAVAILABLE, "the node is starting")
	}
	ctx, err := n.guard.SignIn(ctx, auth.Credentials{Origin: origin, Authorization: r.Header.Get("Authorization")})
	if err == nil && access == web.ClusterOwner {
		err = n.guard.NeedOnCluster(ctx, catalog.Owner)
	}
	return ctx, err
}

func (n *Node) scrape(x *web.Exchange) error {
	ctx := x.Request.Context()
	var gatherer prometheus.Gatherer = n.metrics.registry
	if auth.CallerOf(ctx).User != 0 {
		rights, err := auth.RightsIn(ctx, n.cluster.Latest(ctx))
		if err != nil {
			return err
		}
		gatherer = n.metrics.seenBy(rights.View())
	}
	promhttp.HandlerFor(gatherer, promhttp.HandlerOpts{}).ServeHTTP(x, x.Request)
	return nil
}
