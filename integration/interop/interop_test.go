//go:build shared

package interop

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/archive/store/storetest"
	"github.com/tarnstore/tarn/integration"
)

func TestMain(m *testing.M) {
	if err := integration.Main(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Each story has a database of its name. To run one: -run 'RealDataReaders/./engines'.
var stories = map[string]func(*scene){
	"types":      everyType,
	"not_null":   notNull,
	"keys":       keysOfEveryType,
	"partitions": partitionsOfEveryType,
	"widening":   widerTypes,
	"columns":    changedColumns,
	"names":      oddNames,
	"renamed":    renamedAndOptions,
	"large":      largeFiles,
	"zeros":      zerosAndNaN,
	"engines":    engines,
	"fixed":      fixedBuckets,
	"dynamic":    dynamicBuckets,
	"moving":     movingKeys,
	"rewrites":   rewrites,
	"changelogs": changelogs,
	"producer":   changedProducer,
	"streams":    streams,
	"empty":      empty,
	"branches":   branches,
	"restore":    restore,
	"retention":  retention,
	"expiry":     expiry,
}

func TestRealDataReaders(t *testing.T) {
	c, scenes := integration.StartCluster(t, 3), map[string]*scene{}
	t.Run("tarn", func(t *testing.T) {
		for _, name := range slices.Sorted(maps.Keys(stories)) {
			s := &scene{database: name, exports: map[string][]string{}}
			scenes[name] = s
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s.Cluster = &integration.Cluster{TB: t, Nodes: c.Nodes, Archive: c.Archive}
				s.Must("sql", "CREATE DATABASE `"+name+"`")
				stories[name](s)
			})
		}
	})
	stop(c)
	compare(t, Request{Warehouse: c.Archive}, scenes)
	t.Run("files", func(t *testing.T) {
		t.Parallel()
		openFiles(t, c.Archive)
	})
	t.Run("exports", func(t *testing.T) {
		t.Parallel()
		for _, s := range scenes {
			for content, rows := range s.exports {
				for tool, got := range ReadParquet(t, c.File("export.parquet", content)) {
					if err := got.Match(rows); err != nil {
						t.Errorf("%s: %v", tool, err)
					}
				}
			}
		}
	})
}

// Object keys pass through URLs, where a partition's escapes could be undone or doubled.
func TestRealDataReadersOnS3(t *testing.T) {
	server := storetest.MinIO(t)
	s, location := &scene{Cluster: integration.StartCluster(t, 3), database: "default"}, server.Location()
	stream := s.create("STREAM", "s", "(id INT, v STRING) WITH ('partitions' = '2', 'key' = 'id')")
	table := s.create("TABLE", "t", "(id INT, v STRING, PRIMARY KEY (v, id)) PARTITIONED BY (v) WITH ('bucket' = '2', 'changelog-producer' = 'lookup')")
	values := []string{"plain", "a b+c", "é😀", "50%/:=?#", ".."}
	members := func(id int) string { return fmt.Sprintf(`"v":%q`, values[id%len(values)]) }
	for _, d := range []*dataset{stream, table} {
		d.write(numbered(0, 10, members)...)
		d.tag("before")
		d.branch("dev", "").latest().has(10)
	}
	s.Must("sql", fmt.Sprintf("ALTER CLUSTER SET ('archive' = '%s', 's3-endpoint' = '%s')", location, server.Endpoint))
	table.sql("DELETE FROM $ WHERE id < 3")
	for _, d := range []*dataset{stream, table} {
		d.write(numbered(10, 15, members)...)
		d.latest().filterByEach("v")
	}
	table.sameChanges(1)
	stop(s.Cluster)
	s.Check(os.RemoveAll(s.Archive))
	s3 := S3{Endpoint: server.Endpoint, AccessKey: storetest.AccessKey, SecretKey: storetest.SecretKey}
	compare(t, Request{Warehouse: location, S3: s3}, map[string]*scene{"moved": s})
}

func stop(c *integration.Cluster) {
	for _, n := range c.Nodes {
		n.Kill()
	}
}

// compare has both readers answer what the scenes noted, once the calling test has returned.
func compare(t *testing.T, warehouse Request, scenes map[string]*scene) {
	for name, start := range map[string]func(testing.TB) Reader{"java": Java, "pypaimon": Python} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			reader := start(t)
			for _, name := range slices.Sorted(maps.Keys(scenes)) {
				t.Run(name, func(t *testing.T) { scenes[name].repeat(t, reader, warehouse) })
			}
		})
	}
}

func (s *scene) repeat(t *testing.T, reader Reader, warehouse Request) {
	for _, c := range s.checks {
		r := c.request
		if r.Warehouse, r.S3 = warehouse.Warehouse, warehouse.S3; r.ChangesFrom != 0 && reader.Name != "java" {
			continue
		}
		if err := c.judge(reader.Name, reader.Read(t, r)[0]); err != nil {
			t.Errorf("%v: %v", c.request, err)
		}
	}
}

// openFiles has fastavro or pyarrow read every data file and manifest to its end.
func openFiles(t *testing.T, archive string) {
	counts := CountRows(t, archive)
	err := fs.WalkDir(os.DirFS(archive), ".", func(path string, _ fs.DirEntry, err error) error {
		kind, _, _ := strings.Cut(filepath.Base(path), "-")
		if slices.Contains([]string{"data", "changelog", "changes", "state"}, kind) && counts[path] == 0 {
			t.Errorf("no rows were read from %s", path)
		}
		return err
	})
	if err != nil || len(counts) == 0 {
		t.Errorf("%d files were opened: %v", len(counts), err)
	}
}
