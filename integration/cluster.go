// Package integration tests real tarn processes, on loopback. The files that are not tests are
// the harness; nothing here is public API.
package integration

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/tarnstore/tarn/rpc/client"
)

const patience = time.Minute

// Cluster is some nodes, which end with the test.
type Cluster struct {
	testing.TB
	Nodes []*Node
	// Archive is the first node's --archive. If that has no such flag, and this is empty, it
	// becomes a directory outside the data directories.
	Archive string
	// Secure has the first node start with --secure, and the others with its join token.
	Secure bool
	// Kafka gives each new node a gateway.
	Kafka bool
	// Token is the admin's, and CA and JoinToken are files, once a secure first node has started.
	Token, CA, JoinToken string
}

// Node is a data directory, and at times a process that serves it.
type Node struct {
	cluster *Cluster
	Dir     string
	Address string
	Broker  string // its gateway's address
	Flags   []string
	Env     []string // beside the test's own
	Binary  string   // if it is not the one that Main built
	process *exec.Cmd
	exited  chan struct{}

	logMu sync.Mutex
	log   []string
}

// StartCluster returns once n nodes are healthy.
func StartCluster(t testing.TB, n int) *Cluster {
	t.Helper()
	c := &Cluster{TB: t}
	for range n {
		c.AddNode()
	}
	c.WaitHealthy()
	return c
}

// AddNode starts a node that joins the first.
func (c *Cluster) AddNode(flags ...string) *Node {
	c.Helper()
	n := c.NewNode(flags...)
	n.Start()
	return n
}

// NewNode is AddNode without the start.
func (c *Cluster) NewNode(flags ...string) *Node {
	c.Helper()
	n := &Node{cluster: c, Dir: filepath.Join(c.TempDir(), "data"), Address: FreeAddress(c), Flags: flags}
	if len(c.Nodes) > 0 {
		n.Flags = append(n.Flags, "--join", c.Nodes[0].Address)
	} else if i := slices.Index(flags, "--archive"); i >= 0 {
		c.Archive = flags[i+1]
	} else {
		c.Archive = cmp.Or(c.Archive, filepath.Join(c.TempDir(), "archive"))
		n.Flags = append(n.Flags, "--archive", c.Archive)
	}
	if c.Secure && len(c.Nodes) == 0 {
		n.Flags = append(n.Flags, "--secure")
	} else if c.Secure {
		n.Flags = append(n.Flags, "--join-token-file", c.JoinToken)
	}
	if c.Kafka {
		n.Broker = FreeAddress(c)
		n.Flags = append(n.Flags, "--kafka", n.Broker)
	}
	c.Nodes = append(c.Nodes, n)
	c.Cleanup(func() {
		if n.Kill(); c.Failed() {
			c.Logf("log of %s:\n%s", n.Address, n.Log())
		}
	})
	return n
}

// Brokers are the addresses of the gateways.
func (c *Cluster) Brokers() (addresses []string) {
	for _, n := range c.Nodes {
		addresses = append(addresses, n.Broker)
	}
	return addresses
}

var portsTried atomic.Int64

// FreeAddress gives out ports below the system's own range, so that no outgoing connection
// takes one while its node is down. Holding the UDP port keeps other test processes off it.
func FreeAddress(t testing.TB) string {
	t.Helper()
	const first, count = 20000, 12000
	for range count {
		address := fmt.Sprint("127.0.0.1:", first+(int64(os.Getpid())*500+portsTried.Add(1))%count)
		claim, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
	t.Fatal("found no free port")
	return ""
}

// Start returns once the node takes calls.
func (n *Node) Start() {
	n.cluster.Helper()
	if !n.TryStart() {
		n.cluster.Fatalf("the node exited at once:\n%s", n.Log())
	}
}

// TryStart reports whether the node came to take calls.
func (n *Node) TryStart() bool {
	c := n.cluster
	c.Helper()
	n.process = exec.Command(cmp.Or(n.Binary, Binary), slices.Concat([]string{"serve", "--data", n.Dir, "--listen", n.Address}, n.Flags)...)
	n.process.Env = append(os.Environ(), n.Env...)
	logs, err := n.process.StderrPipe()
	c.Check(err)
	c.Check(n.process.Start())
	process, serving, exited := n.process, make(chan struct{}), make(chan struct{})
	n.exited = exited
	go func() {
		defer close(exited)
		for lines := bufio.NewScanner(logs); lines.Scan(); {
			n.logMu.Lock()
			n.log = append(n.log, lines.Text())
			n.logMu.Unlock()
			if strings.Contains(lines.Text(), "msg=serving") {
				close(serving)
			} else if strings.HasPrefix(lines.Text(), "panic:") || strings.HasPrefix(lines.Text(), "fatal error:") || strings.Contains(lines.Text(), "DATA RACE") {
				c.Errorf("%s: %s", n.Address, lines.Text())
			}
		}
		_ = process.Wait() // Stop reads the status
	}()
	select {
	case <-serving:
		if c.Secure && c.Token == "" {
			c.TrustIn(n)
		}
		return true
	case <-exited:
		return false
	}
}

// TrustIn copies the files that a secure first node has written, for clients and later nodes to use.
func (c *Cluster) TrustIn(n *Node) {
	c.Helper()
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(n.Dir, name))
		c.Check(err)
		return string(data)
	}
	c.Secure, c.Token = true, strings.TrimSpace(read("admin.token"))
	c.CA, c.JoinToken = c.File("ca.pem", read("ca.pem")), c.File("join.token", read("join.token"))
}

func (c *Cluster) authority() []byte {
	data, _ := os.ReadFile(c.CA) // without it, connecting fails
	return data
}

// KafkaOptions are what franz-go needs to sign in. Any goroutine may call it.
func (c *Cluster) KafkaOptions() []kgo.Opt {
	if !c.Secure {
		return nil
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.authority())
	return []kgo.Opt{kgo.DialTLSConfig(&tls.Config{RootCAs: roots}), kgo.SASL(plain.Auth{User: "admin", Pass: c.Token}.AsMechanism())}
}

// Options are what a client needs to sign in, and then some more. Any goroutine may call it.
func (c *Cluster) Options(more ...client.Option) []client.Option {
	if c.CA == "" {
		return more
	}
	return append([]client.Option{client.WithToken(c.Token), client.WithCA(c.authority())}, more...)
}

// Running reports whether a process has been started, and has not ended.
func (n *Node) Running() bool {
	select {
	case <-n.exited:
		return false
	default:
		return n.exited != nil
	}
}

// Log is what the node's processes have written so far.
func (n *Node) Log() string {
	n.logMu.Lock()
	defer n.logMu.Unlock()
	return strings.Join(n.log, "\n")
}

// Signal sends the process a signal, such as SIGSTOP.
func (n *Node) Signal(signal syscall.Signal) { n.cluster.Check(n.process.Process.Signal(signal)) }

// Kill ends the process with SIGKILL, if it is running.
func (n *Node) Kill() {
	if n.exited != nil {
		_ = n.process.Process.Kill() // fails only if it has ended
		<-n.exited
	}
}

// Stop ends the process with SIGTERM, and expects it to exit cleanly.
func (n *Node) Stop() {
	n.cluster.Helper()
	n.Signal(syscall.SIGTERM)
	if <-n.exited; !n.process.ProcessState.Success() {
		n.cluster.Fatalf("after SIGTERM: %v", n.process.ProcessState)
	}
}

// Pid is the running process's.
func (n *Node) Pid() int { return n.process.Process.Pid }

// URL is that of a path on the node.
func (n *Node) URL(path string) string {
	if n.cluster.CA != "" {
		return "https://" + n.Address + path
	}
	return "http://" + n.Address + path
}

// Get fetches a path over HTTP.
func (n *Node) Get(path string) (status int, body string) {
	n.cluster.Helper()
	status, body, err := n.Request(http.MethodGet, path, "")
	n.cluster.Check(err)
	return status, body
}

// Request is made as the admin. Any goroutine may call it.
func (n *Node) Request(method, path, content string) (status int, body string, err error) {
	request, err := http.NewRequest(method, n.URL(path), strings.NewReader(content))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Authorization", "Bearer "+n.cluster.Token)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(n.cluster.authority())
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}).Do(request)
	if err != nil {
		return 0, "", err
	}
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), errors.Join(err, response.Body.Close())
}

// Check fails the test on an error.
func (c *Cluster) Check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// Until polls a condition.
func (c *Cluster) Until(what string, holds func() bool) {
	c.Helper()
	// A poll often starts a process, so a long wait must not be a busy one.
	for started := time.Now(); !holds(); time.Sleep(min(20*time.Millisecond+time.Since(started)/4, 400*time.Millisecond)) {
		if time.Since(started) > patience {
			c.Fatalf("gave up waiting until %s; status: %s", what, c.Run("", "status").Out)
		}
	}
}

// Addresses is every node's, for --server.
func (c *Cluster) Addresses() string {
	var addresses []string
	for _, n := range c.Nodes {
		addresses = append(addresses, n.Address)
	}
	return strings.Join(addresses, ",")
}

// Connect returns a client that is closed with the test.
func (c *Cluster) Connect(options ...client.Option) *client.Client {
	c.Helper()
	connection, err := client.Connect(context.Background(), c.Addresses(), c.Options(options...)...)
	c.Check(err)
	c.Cleanup(connection.Close)
	return connection
}

// Status is what tarn status prints.
type Status struct {
	Healthy                    bool
	Nodes, Survives            int
	Problems, Warnings, Advice []string
}

// Status runs tarn status.
func (c *Cluster) Status() (s Status) {
	c.Helper()
	c.Check(json.Unmarshal([]byte(c.Must("status")), &s))
	return s
}

// WaitHealthy waits for all nodes and replicas.
func (c *Cluster) WaitHealthy() {
	c.Helper()
	c.Until("the cluster is healthy", func() bool { s := c.Status(); return s.Healthy && s.Nodes == len(c.Nodes) })
}

// Partition is a row of SHOW PARTITIONS or SHOW BUCKETS.
type Partition struct {
	Leader   string
	Replicas []string
	End      int `json:"end_offset"`
}

// Partitions runs SHOW PARTITIONS.
func (c *Cluster) Partitions(stream string) []Partition {
	c.Helper()
	return Decode[Partition](c, c.Must("sql", "SHOW PARTITIONS FROM "+stream))
}

// Buckets runs SHOW BUCKETS.
func (c *Cluster) Buckets(table string) []Partition {
	c.Helper()
	return Decode[Partition](c, c.Must("sql", "SHOW BUCKETS FROM "+table))
}

// Leader waits for the node that leads a partition.
func (c *Cluster) Leader(stream string, partition int) *Node {
	c.Helper()
	return c.nodeAt(func() string { return c.Partitions(stream)[partition].Leader })
}

// BucketLeader waits for the node that leads a bucket.
func (c *Cluster) BucketLeader(table string, bucket int) *Node {
	c.Helper()
	return c.nodeAt(func() string { return c.Buckets(table)[bucket].Leader })
}

func (c *Cluster) nodeAt(leaderAddress func() string) (leader *Node) {
	c.Helper()
	c.Until("the shard has a leader", func() bool {
		address := leaderAddress()
		if i := slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Address == address }); i >= 0 {
			leader = c.Nodes[i]
		}
		return leader != nil
	})
	return leader
}
