package auth_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/tarnstore/tarn/node"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// site is one secure node, and the tokens of its users.
type site struct {
	*testing.T
	node   *node.Node
	ca     []byte
	tokens map[string]string
}

func start(t *testing.T, users ...string) *site {
	t.Parallel()
	dir, logger := t.TempDir(), slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	s := &site{T: t, node: must(node.Start(t.Context(), node.Config{Dir: dir, Listen: "127.0.0.1:0", Secure: true, Profiling: true, Logger: logger}))}
	t.Cleanup(func() { s.check(s.node.Close()) })
	s.ca, s.tokens = must(os.ReadFile(filepath.Join(dir, "ca.pem"))), map[string]string{"admin": strings.TrimSpace(string(must(os.ReadFile(filepath.Join(dir, "admin.token")))))}
	for _, user := range users {
		s.tokens[user] = s.exec("CREATE USER " + user)
	}
	return s
}

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) expect(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got %v, want %v", err, want)
	}
}

func (s *site) connect(user string) (*client.Client, error) {
	c, err := client.Connect(s.Context(), s.node.Address(), client.WithToken(s.tokens[user]), client.WithCA(s.ca))
	if err == nil {
		s.Cleanup(c.Close)
	}
	return c, err
}

func (s *site) as(user string) *client.Client { return must(s.connect(user)) }

// exec runs as the admin, and returns the last result's first value, as text.
func (s *site) exec(sql string) (value string) {
	s.Helper()
	c := s.as("admin")
	defer c.Close()
	results, err := c.Exec(s.Context(), sql)
	s.check(err)
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		for _, text := range rows[0].Texts() {
			return string(text)
		}
	}
	return ""
}

func (s *site) await(sql, want string) {
	s.Helper()
	s.until(sql+" gives "+want, func() bool { return s.exec(sql) == want })
}

func (s *site) until(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (s *site) tls() *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.ca)
	return &tls.Config{RootCAs: roots}
}

// channel has no TLS for a nil config.
func (s *site) channel(config *tls.Config) *grpc.ClientConn {
	channel := must(wire.Dial(s.node.Address(), wire.Secured(wire.DialTCP, config, "h2")))
	s.Cleanup(func() { s.check(channel.Close()) })
	return channel
}

func (s *site) open(user, method, path, body string) (status int, answer io.Reader) {
	request := must(http.NewRequestWithContext(s.Context(), method, s.node.URL()+path, strings.NewReader(body)))
	if user != "" {
		request.Header.Set("Authorization", "Bearer "+s.tokens[user])
	}
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: s.tls()}}).Do(request)
	s.check(err)
	s.Cleanup(func() { _ = response.Body.Close() })
	return response.StatusCode, response.Body
}

func (s *site) request(user, method, path, body string) (status int, answer string) {
	status, in := s.open(user, method, path, body)
	return status, string(must(io.ReadAll(in)))
}
