package client

import (
	"context"
	"io"

	"google.golang.org/grpc/metadata"

	"github.com/tarnstore/tarn/rpc/pb"
	"github.com/tarnstore/tarn/rpc/wire"
)

// getter is a call that is kept for one Get after another, since starting one costs more than a lookup.
type getter struct {
	pb.Tarn_GetEachClient
	end context.CancelFunc
}

func (cn *conn) get(ctx context.Context, request *pb.GetRequest) (response *pb.GetResponse, err error) {
	if acting, _ := metadata.FromOutgoingContext(ctx); len(acting[wire.ActingKey]) > 0 { // a kept call is the node's own
		return cn.api.Get(ctx, request)
	}
	var g *getter
	select {
	case g = <-cn.getters:
	default:
		if g, err = cn.newGetter(ctx); err != nil {
			return nil, err
		}
	}
	stop := context.AfterFunc(ctx, g.end)
	if err = g.Send(request); err == nil || err == io.EOF { // Recv tells why it has ended
		response, err = g.Recv()
	}
	if stop() && err == nil {
		select {
		case cn.getters <- g:
			return response, nil
		default:
		}
	}
	if g.end(); err != nil && ctx.Err() == nil && pb.ErrorOf(err) == nil {
		cn.dropGetters()
	}
	return response, err
}

// newGetter returns one that outlasts ctx.
func (cn *conn) newGetter(ctx context.Context) (*getter, error) {
	lasting, end := context.WithCancel(cn.life)
	defer context.AfterFunc(ctx, end)()
	call, err := cn.api.GetEach(lasting)
	if err != nil {
		end()
		return nil, err
	}
	return &getter{call, end}, nil
}

// dropGetters follows the loss of a connection, so that each of them need not fail a try of its own.
func (cn *conn) dropGetters() {
	for {
		select {
		case g := <-cn.getters:
			g.end()
		default:
			return
		}
	}
}
