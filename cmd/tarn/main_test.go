package main

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestOnlySQLHasItsCommentsShielded(t *testing.T) {
	for _, c := range []struct{ args, want []string }{
		{[]string{"sql", "-- all\nSHOW TABLES"}, []string{"sql", " -- all\nSHOW TABLES"}},
		{[]string{"--timeout", "1s", "sql", "--file=a b", "-- x"}, []string{"--timeout", "1s", "sql", "--file=a b", " -- x"}},
		{[]string{"get", "t", "--", "-- a key"}, []string{"get", "t", "--", "-- a key"}},
		{[]string{"write", "t", "--null", "-- none --"}, []string{"write", "t", "--null", "-- none --"}},
	} {
		if got := shieldComments(newRoot(), c.args); !slices.Equal(got, c.want) {
			t.Errorf("%q gave %q", c.args, got)
		}
	}
}

func TestWrongUsageIsRefusedBeforeAnythingIsDone(t *testing.T) {
	// Should a mistake get through, this one stops the command before it connects.
	const client = "--timeout=0s "
	for line, want := range map[string]string{
		"help raed":           `did you mean "read"?`,
		"help node bogus":     `unknown command "bogus"`,
		"completion bogus":    `unknown command "bogus"`,
		"completion bash zsh": "wrong number of arguments",

		client + "write t --on-error=skip --rejects=": "--rejects is empty",
		client + "write t --idempotency-key=":         "--idempotency-key is empty",
		client + "write t ":                           "FILE is empty",
		client + "sql --file=":                        "--file is empty",
		client + "read t --group=":                    "--group is empty",
		client + "read t --from=0":                    "is not earliest",
		client + "sql SHOW TABLES":                    "in quotes",
		client + "write main.go absent":               "tarn write absent main.go",
		client + "status --token=main.go":             "not its file",
		"serve --listen=7400":                         "is not host:port",
		"serve --listen=0.0.0.0:0":                    "add --advertise",
		"serve --listen=127.0.0.1:0 --join=7400":      "is not a node's host:port",
		client + "bench write --keep=":                "--keep is empty",
	} {
		root := newRoot()
		root.SetArgs(strings.Split(line, " "))
		root.SetOut(io.Discard)
		if err := root.ExecuteContext(t.Context()); !errors.As(err, new(usageError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", line, err, want)
		}
	}
}
