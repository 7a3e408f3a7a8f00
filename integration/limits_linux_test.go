//go:build faults

package integration

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// runCapped gives the command 400 MiB of address space to write to.
func (c *Cluster) runCapped(input io.Reader, args ...string) Outcome {
	c.Helper()
	tarn := c.Command(args...)
	cmd := exec.CommandContext(c.Context(), "sh", append([]string{"-c", `ulimit -d 409600; exec "$@"`, "sh"}, tarn.Args...)...)
	var stderr strings.Builder
	cmd.Env, cmd.Stdin, cmd.Stderr = tarn.Env, input, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		c.Fatal(err)
	}
	return Outcome{Code: cmd.ProcessState.ExitCode(), Err: stderr.String()}
}

// gigabytes returns start, and then 4 GiB of filler. Both formats read their frames as one text.
func (c *Cluster) gigabytes(codec, start, filler string) []byte {
	pack := func(text string) []byte {
		var packed bytes.Buffer
		var w io.WriteCloser = gzip.NewWriter(&packed)
		if codec == "zstd" {
			var err error
			w, err = zstd.NewWriter(&packed)
			c.Check(err)
		}
		_, err := io.WriteString(w, text)
		c.Check(errors.Join(err, w.Close()))
		return packed.Bytes()
	}
	return append(pack(start), bytes.Repeat(pack(strings.Repeat(filler, 4<<20/len(filler))), 1024)...)
}

func TestLimitsRefuseUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("the race detector needs more address space")
	}
	c := StartCluster(t, 1)
	c.Must("sql", "CREATE STREAM s (a STRING, list ARRAY<INT>)")
	for i, endless := range []struct{ start, filler, want string }{
		{"a\n", "x", "limit"},
		{"a\n\"", "x\n", "limit"},
		{"a", ",", "limit"},
		{`{"a":"`, "x", "limit"},
		{`{"list":[`, "1,", "limit"},
		{`[{"list":`, "[", "limit"},
	} {
		packed := c.gigabytes([]string{"gzip", "zstd"}[i%2], endless.start, endless.filler)
		c.expect(c.runCapped(nil, "write", "s", c.File("endless", string(packed))), 1, endless.want)
		c.expect(c.runCapped(bytes.NewReader(packed), "write", "new", "--create"), 1, endless.want)
	}

	var names, columns []string
	for i := range 2001 {
		names, columns = append(names, fmt.Sprint("c", i)), append(columns, fmt.Sprint("c", i, " INT"))
	}
	for input, want := range map[string]string{
		"a\n" + strings.Repeat("x", 8<<20+1):                        "8 MiB",
		strings.Join(names, ","):                                    "2000",
		strings.Repeat(`{"a":`, 40) + "1" + strings.Repeat("}", 40): "32",
	} {
		c.expect(c.runCapped(nil, "write", "new", c.File("input", input), "--create"), 1, want)
	}
	for statement, want := range map[string]string{
		"SELECT '" + strings.Repeat("x", 17<<20) + "'":                                                  "16 MiB",
		"SELECT " + strings.Repeat("(", 1<<20):                                                          "200",
		"CREATE STREAM new (" + strings.Join(columns, ",") + ")":                                        "2000",
		"CREATE STREAM new (a " + strings.Repeat("ARRAY<", 40) + "INT" + strings.Repeat(" >", 40) + ")": "32",
		"CREATE STREAM new (a INT) WITH ('partitions' = '1025')":                                        "1024",
	} {
		o := c.runCapped(strings.NewReader(statement), "sql")
		o.Err = strings.ReplaceAll(o.Err, ",", "")
		c.expect(o, 1, want)
	}
	c.expectRows("SELECT count(*) FROM s", "0")
}
