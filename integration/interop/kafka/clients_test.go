//go:build shared

package kafka

import (
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/integration"
	"github.com/tarnstore/tarn/integration/interop"
)

func TestFranzGo(t *testing.T) {
	c := startCluster(t)
	c.story(c.franz)
}

func TestLibrdkafka(t *testing.T) {
	c := startCluster(t)
	c.story(func(args ...string) func(io.Reader, io.Writer) error {
		return c.process(interop.Tool(t, "venv/bin/python"), append([]string{"clients/client.py", c.brokers}, args...)...)
	})
}

func TestJavaClient(t *testing.T) {
	c := startCluster(t)
	classes := c.compile("kafka-tools", "Client.java")
	c.story(func(args ...string) func(io.Reader, io.Writer) error {
		return c.java("kafka-tools", classes, append([]string{"Client", c.brokers}, args...)...)
	})
}

// story kills each node in turn, and so the leader of every partition, and that of the groups and transactions.
func (c cluster) story(client func(args ...string) func(io.Reader, io.Writer) error) {
	c.Must("sql", "CREATE STREAM s WITH ('kafka.format' = 'raw', 'partitions' = '4')")
	first, plain, transactional := c.launch(client("consume")), c.launch(client("produce")), c.launch(client("produce", "one"))
	first.awaitShare("4")
	second := c.launch(client("consume"))
	first.awaitShare("2")
	second.awaitShare("2")
	var want []int
	next := 0
	send := func(count int, kept bool) string {
		for n := next; n < next+count && kept; n++ {
			want = append(want, n)
		}
		next += count
		return fmt.Sprint("send ", next-count, " ", next)
	}
	for i, n := range c.Nodes {
		commit := i != 1
		transactional.do("begin", send(100, commit), "flush", fmt.Sprint("position ", i+1))
		plain.do(send(5000, true))
		n.Kill()
		plain.do(send(1000, true), "flush")
		transactional.do(send(100, commit), "flush", map[bool]string{true: "commit", false: "abort"}[commit])
		c.expectPosition("txn", []int{1, 1, 3}[i])
		n.Start()
		c.WaitHealthy()
	}
	second.end()
	first.awaitShare("4")
	plain.do(send(100, true), "flush")
	c.Until("the group has read it all", func() bool { return c.lag("g") == 0 })
	for _, p := range []*program{first, plain, transactional} {
		p.end()
	}

	var stored []int
	last := map[string]int{}
	for _, r := range integration.Decode[struct{ Key, Value []byte }](c.Cluster, c.Must("read", "s")) {
		n, _ := strconv.Atoi(string(r.Value))
		lane := fmt.Sprint(string(r.Key), n < 3*6200 && (n%6200 < 100 || n%6200 >= 6100)) // the two producers have no order between them
		if stored = append(stored, n); n < last[lane] {
			c.Fatalf("%d comes after %d", n, last[lane])
		}
		last[lane] = n
	}
	read := map[int]bool{}
	for _, text := range append(first.said("read"), second.said("read")...) {
		n, _ := strconv.Atoi(text)
		read[n] = true
	}
	if slices.Sort(stored); !slices.Equal(stored, want) || !slices.Equal(slices.Sorted(maps.Keys(read)), want) || len(second.said("read")) == 0 {
		c.Fatalf("%d rows should be stored; %d are, and the group has read %d", len(want), len(stored), len(read))
	}
}

func (c cluster) lag(group string) int {
	for _, g := range integration.Decode[struct {
		Name string
		Lag  *int
	}](c.Cluster, c.Must("sql", "SHOW GROUPS")) {
		if g.Name == group && g.Lag != nil {
			return *g.Lag
		}
	}
	return -1
}

func (c cluster) expectPosition(group string, offset int) {
	c.Helper()
	c.Until(fmt.Sprint(group, " is at ", offset), func() bool { return c.lag(group) == strings.Count(c.Must("read", "s"), "\n")-offset })
}

func TestConsoleTools(t *testing.T) {
	c := startCluster(t)
	tool := func(input, class, args string, want ...string) {
		t.Helper()
		out := c.output(input, c.java("kafka-tools", "", append([]string{"org.apache.kafka.tools." + class, "--bootstrap-server", c.brokers}, strings.Fields(args)...)...))
		for _, pattern := range want {
			if !regexp.MustCompile(pattern).MatchString(out) {
				t.Fatalf("%s %s gave no %q in:\n%s", class, args, pattern, out)
			}
		}
	}
	const topics, groups = "TopicCommand", "consumer.group.ConsumerGroupCommand"
	tool("", topics, "--create --topic s --partitions 2 --config retention.ms=86400000", "Created topic s")
	tool("a:1\nb:2\nc:3\n", "ConsoleProducer", "--topic s --reader-property parse.key=true --reader-property key.separator=:")
	c.Leader("s", 0).Kill()
	tool("", "consumer.ConsoleConsumer", "--topic s --group g --from-beginning --max-messages 3 --formatter-property print.key=true", "a\t1", "b\t2", "c\t3")
	tool("", topics, "--describe --topic s", `PartitionCount: 2\s+ReplicationFactor: 3\s+Configs: .*retention.ms=86400000`, `Partition: 1\s+Leader: \d`)
	tool("", groups, "--describe --group g", `g +s +\d +[1-3] +[1-3] +0 `)
	tool("", groups, "--reset-offsets --group g --topic s --to-earliest --execute")
	if lag := c.lag("g"); lag != 3 {
		t.Fatalf("after the reset the lag is %d", lag)
	}
	tool("", groups, "--list", `^g\n$`)
	tool("", "GetOffsetShell", "--topic s --time 0", `s:\d:0`)
	tool("", topics, "--delete --topic s")
	tool("", topics, "--list", `^\s*$`)
}

// recipe returns a block of code from a doc, by the comment that is its first line.
func (c cluster) recipe(page, title string) string {
	doc, err := os.ReadFile("../../../docs/" + page)
	c.Check(err)
	_, block, _ := strings.Cut(string(doc), "\n"+title+"\n")
	block, _, _ = strings.Cut(block, "```")
	return block
}

// The table sums what it is sent, so a window that came twice would show.
func TestFlink(t *testing.T) {
	c := startCluster(t)
	c.Must("sql", c.recipe("kafka.md", "-- In Tarn"))
	job := strings.NewReplacer("127.0.0.1:9092", c.brokers, "SELECT page,", "SELECT trip(page),").Replace(c.recipe("kafka.md", "-- In Flink"))
	flink := c.launch(c.java("flink", c.compile("flink", "Totals.java"), "Totals", c.File("job.sql", job)))
	// Each minute has a click on every page, and so closes the one before in every partition.
	click := func(from, to int, extra string) {
		var rows strings.Builder
		for minute := from; minute < to; minute++ {
			for page := range 20 {
				fmt.Fprintf(&rows, "{\"ts\":\"2026-02-28 08:%02d:30\",\"page\":\"/%d\"}\n", minute, page)
			}
		}
		if o := c.Run(rows.String()+extra, "write", "clicks"); o.Code != 0 {
			t.Fatal(o.Err)
		}
	}
	expect := func(total int) {
		t.Helper()
		c.Until(fmt.Sprint("the table has ", total, " clicks"), func() bool {
			flink.said("")
			got := integration.Decode[struct{ N int }](c.Cluster, c.Must("sql", "SELECT sum(hits) AS n FROM totals"))[0].N
			if got > total {
				t.Fatalf("the table has %d clicks, and should have %d", got, total)
			}
			return got == total
		})
	}
	click(0, 11, "")
	expect(200)
	click(11, 20, `{"ts":"2026-02-28 08:19:59","page":"/fail"}`)
	click(20, 22, "")
	c.Until("the job has failed", func() bool { return len(flink.said("failing")) > 0 })
	c.Leader("clicks", 0).Kill()
	click(22, 31, "")
	expect(601)
	click(31, 32, "")
	expect(621)
}

func TestGRPCFromPython(t *testing.T) {
	c := startCluster(t)
	c.Must("sql", "CREATE STREAM s (page STRING NOT NULL, n INT) WITH ('partitions' = '3')")
	python, generated := interop.Tool(t, "venv/bin/python"), t.TempDir()
	c.output("", c.process(python, "-m", "grpc_tools.protoc", "-I../../../rpc/pb", "--python_out="+generated, "--grpc_python_out="+generated, "tarn.proto"))
	var want string
	for partition := range 3 {
		want += fmt.Sprintf("[0, 0, 2]\n"+`[{"page": "/é", "n": 1}, {"page": "/b", "n": null}, {"page": "/c", "n": %d}]`+"\n", partition)
	}
	if got := c.output("", c.process("env", "PYTHONPATH="+generated, "PYTHONUTF8=1", python, "clients/rows.py", c.Nodes[0].Address, "s")); got != want {
		t.Errorf("got %s", got)
	} else if rows := c.Must("sql", "SELECT count(*), sum(n) FROM s", "--format", "csv"); !strings.HasSuffix(rows, "\n9,6\n") {
		t.Errorf("the stream has %s", rows)
	}
}
