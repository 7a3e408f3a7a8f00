package integration

import (
	"bufio"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
)

func TestServeTakesAZoneAnAddressAndProfiling(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	second := c.AddNode()
	second.Stop()
	advertised := strings.Replace(second.Address, "127.0.0.1", "localhost", 1)
	second.Flags = append(second.Flags, "--advertise", advertised)
	second.Start()
	third := c.AddNode("--zone", "rack-b", "--profiling")
	c.WaitHealthy()

	zones := map[string]string{}
	for _, n := range Decode[struct{ Address, Zone string }](c, c.Must("node", "list")) {
		zones[n.Address] = n.Zone
	}
	if _, listed := zones[advertised]; !listed || zones[third.Address] != "rack-b" {
		t.Errorf("zones by address: %v", zones)
	}
	for n, want := range map[*Node]int{second: http.StatusNotFound, third: http.StatusOK} {
		if status, _ := n.Get("/debug/pprof/"); status != want {
			t.Errorf("profiles with flags %v: status %d, want %d", n.Flags, status, want)
		}
	}
}

func TestServeLogsAsJSON(t *testing.T) {
	t.Parallel()
	c := &Cluster{TB: t}
	address := FreeAddress(t)
	serve := c.Command("serve", "--data", t.TempDir(), "--listen", address, "--log-format", "json")
	logs, err := serve.StderrPipe()
	c.Check(err)
	c.Check(serve.Start())
	t.Cleanup(func() { _ = serve.Wait() }) // the test's context has killed it
	for lines := bufio.NewScanner(logs); lines.Scan(); {
		var record struct{ Msg, Address string }
		c.Check(json.Unmarshal(lines.Bytes(), &record))
		if record.Msg == "serving" && record.Address == address {
			return
		}
	}
	t.Fatal("the node never logged that it was serving")
}

func TestServeLogsNothingBelowItsLevel(t *testing.T) {
	t.Parallel()
	c := &Cluster{TB: t}
	address := FreeAddress(t)
	serve := c.Begin("serve", "--data", t.TempDir(), "--listen", address, "--log-level", "warn")
	c.Nodes = []*Node{{Address: address}}
	c.WaitHealthy()
	c.Check(serve.Process.Kill())
	if logged := serve.End().Err; strings.Contains(logged, "level=INFO") {
		t.Fatal(logged)
	}
}
