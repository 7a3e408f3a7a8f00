//go:build shared

package kafka

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tarnstore/tarn/integration"
	"github.com/tarnstore/tarn/integration/interop"
)

func TestMain(m *testing.M) {
	if err := integration.Main(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type cluster struct {
	*integration.Cluster
	brokers string
}

func startCluster(t *testing.T) cluster {
	t.Parallel()
	c := &integration.Cluster{TB: t, Kafka: true}
	for range 3 {
		c.AddNode()
	}
	c.WaitHealthy()
	return cluster{c, strings.Join(c.Brokers(), ",")}
}

// program is a client that is running.
type program struct {
	cluster
	in io.WriteCloser

	mu    sync.Mutex
	lines []string
	ended bool
	err   error
	done  int // commands so far
}

// launch runs a function as it would a process.
func (c cluster) launch(run func(in io.Reader, out io.Writer) error) *program {
	in, commands, err := os.Pipe()
	c.Check(err)
	output, out := io.Pipe()
	p := &program{cluster: c, in: commands}
	var running sync.WaitGroup
	running.Go(func() { out.CloseWithError(errors.Join(run(in, out), in.Close())) })
	running.Go(func() {
		lines := bufio.NewScanner(output)
		for more := true; more; {
			more = lines.Scan()
			p.mu.Lock()
			p.lines, p.ended, p.err = append(p.lines, lines.Text()), !more, lines.Err()
			p.mu.Unlock()
		}
	})
	c.Cleanup(func() {
		_ = commands.Close() // it may be closed already
		if running.Wait(); c.Failed() && p.err != nil {
			c.Log(p.err)
		}
	})
	return p
}

func (c cluster) process(name string, args ...string) func(io.Reader, io.Writer) error {
	return func(in io.Reader, out io.Writer) error {
		var log bytes.Buffer
		cmd := exec.CommandContext(c.Context(), name, args...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, &log
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w\n%s", filepath.Base(name), err, log.Bytes()[max(0, log.Len()-8000):])
		}
		return nil
	}
}

// output runs a process to its end.
func (c cluster) output(input string, run func(io.Reader, io.Writer) error) string {
	c.Helper()
	var out strings.Builder
	if err := run(strings.NewReader(input), &out); err != nil {
		c.Fatalf("%v\n%s", err, &out)
	}
	return out.String()
}

// java runs a class with the jars in one of the tools' directories, and with classes of our own if there are any.
func (c cluster) java(jars, classes string, args ...string) func(io.Reader, io.Writer) error {
	path := filepath.Join(interop.Tool(c, jars), "*") + string(filepath.ListSeparator) + classes
	quick := []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djava.io.tmpdir=" + c.TempDir(), "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", path}
	return c.process("java", append(quick, args...)...)
}

func (c cluster) compile(jars, source string) (classes string) {
	classes = c.TempDir()
	path := filepath.Join(interop.Tool(c, jars), "*")
	c.output("", c.process("javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-Xlint:all,-path,-classfile", "-Werror", "-cp", path, "-d", classes, filepath.Join("clients", source)))
	return classes
}

// said returns what followed a word on each line that began with it.
func (p *program) said(word string) (rest []string) {
	p.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		p.Fatal(p.err)
	}
	for _, line := range p.lines {
		if after, found := strings.CutPrefix(line, word); found {
			rest = append(rest, strings.TrimSpace(after))
		}
	}
	return rest
}

func (p *program) do(commands ...string) {
	p.Helper()
	for _, command := range commands {
		_, err := fmt.Fprintln(p.in, command)
		p.Check(err)
		p.done++
		p.Until("the client has done "+command, func() bool { return len(p.said("done")) == p.done })
	}
}

func (p *program) awaitShare(partitions string) {
	p.Helper()
	p.Until("a consumer holds "+partitions, func() bool {
		shares := p.said("holds")
		return len(shares) > 0 && shares[len(shares)-1] == partitions
	})
}

func (p *program) end() {
	p.Helper()
	p.Check(p.in.Close())
	p.Until("the client has ended", func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.ended
	})
	p.said("")
}
