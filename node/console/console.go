// Package console is the web console: its pages, which are plain modules that need no build, and the
// routes under /console/api that they ask. It is not public API, and nor are those routes.
//
// A page changes things only through SQL and the HTTP API, and builds its elements from text nodes. The
// content security policy has the browser refuse any other way.
package console

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/health"
	"github.com/tarnstore/tarn/node/job"
	"github.com/tarnstore/tarn/rpc/client"
	web "github.com/tarnstore/tarn/rpc/http"
)

// requestsMax are answered at once.
const requestsMax = 32

//go:embed static
var static embed.FS

// The system's own table of types differs by machine.
var contentTypes = map[string]string{".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}

// Console needs its fields only once a user can sign in.
type Console struct {
	Inspector *health.Inspector
	Jobs      *job.Host
	Client    func(context.Context) (*client.Client, error) // with the caller's rights
}

// Routes lists the console's.
func (c *Console) Routes() []web.Route {
	routes := []web.Route{
		{Pattern: "GET /{$}", Access: web.Public, Handle: func(x *web.Exchange) error { return serveFile(x, "index.html") }},
		{Pattern: "GET /console/{file}", Access: web.Public, Handle: func(x *web.Exchange) error { return serveFile(x, x.Request.PathValue("file")) }},
		{Pattern: "POST /console/api/sql", Access: web.SignedIn, Handle: web.Queued(semaphore.NewWeighted(requestsMax), c.sql)},
	}
	slots := semaphore.NewWeighted(requestsMax)
	for path, answer := range map[string]func(*request) (any, error){
		"overview": (*request).overview, "cluster": (*request).cluster, "jobs": (*request).jobs, "jobs/{name}": (*request).jobs,
		"datasets/{name}": (*request).dataset, "datasets/{name}/tail": (*request).tail, "datasets/{name}/versions": (*request).versions,
	} {
		routes = append(routes, web.Route{Pattern: "GET /console/api/" + path, Access: web.SignedIn, Handle: web.Queued(slots, func(x *web.Exchange) error {
			return c.serve(x, answer)
		})})
	}
	return routes
}

func serveFile(x *web.Exchange, name string) error {
	content, err := static.ReadFile("static/" + name)
	if err != nil {
		return &web.Error{Status: http.StatusNotFound, Code: "not_found", Message: "the console has no such file"}
	}
	x.Header().Set("Content-Type", contentTypes[path.Ext(name)])
	x.Header().Set("Cache-Control", "no-cache")
	x.Header().Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(x, x.Request, name, time.Time{}, bytes.NewReader(content))
	return nil
}

// request is one of a page's.
type request struct {
	*Console
	*http.Request
	ctx    context.Context
	rights auth.Rights
	view   *catalog.State
}

// serve does without the catalog's leader, since its loss is when the console is wanted most.
func (c *Console) serve(x *web.Exchange, answer func(*request) (any, error)) error {
	r, members := &request{Console: c, Request: x.Request, ctx: x.Request.Context()}, c.Inspector.Cluster
	state, err := members.Sync(r.ctx)
	if err != nil {
		state = members.Latest(r.ctx)
	}
	if r.rights, err = auth.RightsIn(r.ctx, state); err != nil {
		return err
	}
	r.view = r.rights.View()
	v, err := answer(r)
	if err != nil {
		return err
	}
	return x.JSON(v)
}
