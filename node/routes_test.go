package node

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	web "github.com/tarnstore/tarn/rpc/http"
)

func TestEveryRouteHasAPermissionAndThePublicOnesADescription(t *testing.T) {
	t.Parallel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	config := Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", Secure: true, Profiling: true, Logger: slog.New(slog.DiscardHandler)}
	n, err := Start(t.Context(), config)
	check(err)
	defer func() { check(n.Close()) }()
	ca, err := os.ReadFile(filepath.Join(config.Dir, "ca.pem"))
	check(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	browser := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}
	var document struct{ Paths map[string]map[string]any }
	ask := func(method, url string) int {
		request, err := http.NewRequest(method, url, nil)
		check(err)
		response, err := browser.Do(request)
		check(err)
		if document.Paths == nil {
			check(json.NewDecoder(response.Body).Decode(&document))
		}
		check(response.Body.Close())
		return response.StatusCode
	}
	ask(http.MethodGet, n.URL()+"/v1/openapi.json")
	forAnyone := []string{"GET /healthz", "GET /readyz", "GET /v1/openapi.json", "GET /{$}", "GET /console/{file}"}
	for _, route := range n.routes(config) {
		method, pattern, _ := strings.Cut(route.Pattern, " ")
		path := strings.NewReplacer("{$}", "", "{file}", "main.js", "{name}", "s").Replace(pattern)
		switch refused := ask(method, n.URL()+path) == http.StatusUnauthorized; {
		case route.Access == 0:
			t.Errorf("%s has no declared permission", route.Pattern)
		case refused == slices.Contains(forAnyone, route.Pattern):
			t.Errorf("%s without a token is refused: %v", route.Pattern, refused)
		case (ask(method, "http://"+n.Address()+path) == http.StatusUnauthorized) == (route.Access == web.Probe):
			t.Errorf("%s is wrong without TLS", route.Pattern)
		}
		own := pattern == "/{$}" || strings.HasPrefix(pattern, "/console/") || strings.HasPrefix(pattern, "/debug/")
		if described := document.Paths[pattern][strings.ToLower(method)] != nil; described == own {
			t.Errorf("%s is in openapi.json: %v", route.Pattern, described)
		}
		delete(document.Paths[pattern], strings.ToLower(method))
	}
	for path, methods := range document.Paths {
		if len(methods) > 0 {
			t.Errorf("openapi.json has %s, which is not served", path)
		}
	}
}
