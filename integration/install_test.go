package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheVersionIsPrinted(t *testing.T) {
	t.Parallel()
	c := &Cluster{TB: t}
	if line := c.Must("version"); !regexp.MustCompile(`^tarn \S+ \(go.*, \w+/\w+\)\n$`).MatchString(line) || c.Must("--version") != line {
		t.Errorf("got %q, and %q", line, c.Must("--version"))
	}
}

func TestServeTakesItsFlagsFromTheEnvironment(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	n, ignored := c.NewNode(), filepath.Join(t.TempDir(), "ignored")
	n.Flags, n.Env = nil, []string{"TARN_JOIN=" + c.Nodes[0].Address, "TARN_ZONE=rack-b", "TARN_PROFILING=true", "TARN_KAFKA=", "TARN_DATA=" + ignored, "TARN_SERVER=elsewhere",
		"TARN_ARCHVE=x", "TARN_DATA_DIR=x", "TARN_JOIN_TOKEN=x", "TARN_PORT=1"}
	n.Start()
	c.WaitHealthy()
	if status, _ := n.Get("/debug/pprof/"); status != http.StatusOK || !strings.Contains(c.Must("node", "list"), "rack-b") {
		t.Errorf("profiles have status %d, and the nodes are %s", status, c.Must("node", "list"))
	}
	if _, err := os.Stat(ignored); err == nil {
		t.Error("a variable won over its flag")
	}
	if log := n.Log(); strings.Count(log, "a variable is ignored") != 3 || !strings.Contains(log, "name=TARN_JOIN_TOKEN did_you_mean=TARN_JOIN_TOKEN_FILE") {
		t.Errorf("three variables are mistyped, and the log has:\n%s", log)
	}
	for variable, want := range map[string]string{"TARN_SECURE=maybe": "TARN_SECURE is", "TARN_KAFKA=9092": "TARN_KAFKA sets --kafka"} {
		serve := c.Command("serve", "--data", ignored, "--listen", FreeAddress(t))
		serve.Env = append(serve.Env, variable)
		if said, _ := serve.CombinedOutput(); serve.ProcessState.ExitCode() != 2 || !strings.Contains(string(said), want) {
			t.Errorf("exit %d: %s", serve.ProcessState.ExitCode(), said)
		}
	}
}

func TestTheShellIsOfferedNamesAndChoices(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", "CREATE STREAM clicks (n INT); CREATE DATABASE shop; CREATE TABLE shop.orders (n INT PRIMARY KEY)")
	for line, want := range map[string]string{
		"read cl": "clicks :4", "get sh": "shop.orders :4", "changes shop.o": "shop.orders :4", "read default.": "default.clicks :4", "read clicks ": ":4",
		"write clicks ": ":0", "node drain ": c.Nodes[0].Address + " :4", "serve --log-format ": "text json :4",
		"write --date-order ": "dmy mdy ymd :4",
	} {
		// Cobra's scripts ask like this. The last line has their directive: 4 offers no files.
		if got := strings.Join(strings.Fields(c.Must(append([]string{"__completeNoDesc"}, strings.Split(line, " ")...)...)), " "); got != want {
			t.Errorf("%q is offered %q, want %q", line, got, want)
		}
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		if !strings.Contains(c.Must("completion", shell), "__complete") {
			t.Errorf("the script for %s does not ask tarn", shell)
		}
	}
}
