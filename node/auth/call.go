package auth

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/port"
	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

// Before returns a registrar whose services are guarded. It panics on a call that has no permission.
func (g *Guard) Before(server grpc.ServiceRegistrar) grpc.ServiceRegistrar {
	return registrar{g, server}
}

type registrar struct {
	*Guard
	server grpc.ServiceRegistrar
}

func (r registrar) RegisterService(service *grpc.ServiceDesc, implementation any) {
	guarded := *service
	guarded.Methods, guarded.Streams = nil, nil
	add := func(d grpc.StreamDesc) {
		name := "/" + service.ServiceName + "/" + d.StreamName
		p, declared := permissions[name]
		if !declared {
			panic(fmt.Sprintf("%s has no declared permission", name))
		}
		handle := d.Handler
		d.Handler = func(server any, stream grpc.ServerStream) error {
			return r.serve(p, stream, func(stream grpc.ServerStream) error { return handle(server, stream) })
		}
		guarded.Streams = append(guarded.Streams, d)
	}
	for _, stream := range service.Streams {
		add(stream)
	}
	// As a stream, which is the same on the wire, a call is signed in before its request is read.
	for _, method := range service.Methods {
		add(grpc.StreamDesc{StreamName: method.MethodName, ServerStreams: true, Handler: func(server any, stream grpc.ServerStream) error {
			response, err := method.Handler(server, stream.Context(), stream.RecvMsg, nil)
			if err != nil {
				return err
			}
			return stream.SendMsg(response)
		}})
	}
	if r.secure {
		service = &guarded
	}
	r.server.RegisterService(service, implementation)
}

func credentialsOf(ctx context.Context) Credentials {
	first := func(key string) string { return append(metadata.ValueFromIncomingContext(ctx, key), "")[0] }
	from, _ := peer.FromContext(ctx)
	return Credentials{from.Addr.(port.Origin), first("authorization"), first(wire.ActingKey), first(wire.AddressKey)}
}

func (g *Guard) serve(p permission, stream grpc.ServerStream, handle func(grpc.ServerStream) error) error {
	shown := credentialsOf(stream.Context())
	if shown.Node && shown.acting == "" {
		return handle(stream)
	} else if p.nodesOnly || p.relayed && !shown.Node {
		return g.refuse(pb.Refuse(pb.Code_CODE_UNAUTHENTICATED, "the cluster is secure, and only a node that has its join token may make this call"))
	}
	ctx, err := g.SignIn(stream.Context(), shown)
	if err == nil {
		err = g.NeedOnCluster(ctx, p.onCluster)
	}
	if err != nil {
		return err
	}
	c := &call{ServerStream: stream, guard: g, permission: p, Caller: CallerOf(ctx)}
	c.ctx, c.end = context.WithCancelCause(ctx)
	defer c.end(nil)
	defer c.unwatch()
	err = handle(c)
	if revoked := pb.ErrorOf(context.Cause(c.ctx)); revoked != nil {
		return revoked
	}
	return err
}

// call is one of a user's. It checks each request as it is received.
type call struct {
	grpc.ServerStream
	Caller
	guard      *Guard
	permission permission
	ctx        context.Context
	end        context.CancelCauseFunc

	// Guarded by Guard.mu.
	reading map[uint64]bool // shards
	since   uint64          // the latest version of the catalog that has allowed it any
}

func (c *call) Context() context.Context { return c.ctx }

func (c *call) RecvMsg(request any) error {
	if err := c.ServerStream.RecvMsg(request); err != nil || c.permission.check == nil {
		return err
	}
	return c.permission.check(c, request)
}

func (c *call) SendMsg(response any) error {
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	return c.ServerStream.SendMsg(response)
}

func (c *call) allow(check func(Rights) error) error { return c.guard.allow(c.ctx, check) }

// read allows a shard's rows to be sent for as long as the caller stays its viewer.
func (c *call) read(shard uint64) error {
	var allowed uint64
	err := c.allow(func(r Rights) error {
		allowed = r.state.Version
		return r.onShard(catalog.Viewer, shard)
	})
	if err != nil {
		return err
	}
	g := c.guard
	g.mu.Lock()
	defer g.mu.Unlock()
	if c.reading == nil {
		c.reading, g.watched[c] = map[uint64]bool{}, struct{}{}
	}
	c.reading[shard], c.since = true, max(c.since, allowed)
	if state := g.cluster.Catalog(); state.Version > allowed { // Run may have been through that already
		c.review(state)
	}
	return nil
}

// review leaves a shard that was dropped to the handler.
func (c *call) review(state *catalog.State) {
	if state.Version < c.since {
		return
	}
	rights, err := c.rights(state)
	for shard := range c.reading {
		if err == nil && !dropped(state, shard) {
			err = rights.onShard(catalog.Viewer, shard)
		}
	}
	if err != nil {
		c.end(err)
	}
}

func (c *call) unwatch() {
	c.guard.mu.Lock()
	defer c.guard.mu.Unlock()
	delete(c.guard.watched, c)
	c.reading = map[uint64]bool{} // a request that is still being received must not have it watched again
}
