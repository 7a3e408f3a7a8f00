package archive

import (
	"cmp"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/bucket/key"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/evolve"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/raft"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	shardID  raft.ShardID = 10
	interval              = 2 * time.Minute
)

// record is a row of every dataset here. A table is partitioned by day, and its key is day and k.
type record [3]int64

const columnDay, columnK, columnV = 0, 1, 2

func recordFields() (fields []row.Field) {
	for id, name := range []string{"day", "k", "v"} {
		fields = append(fields, row.Field{ID: id, Name: name, Type: row.Type{Kind: row.KindBigInt}})
	}
	return fields
}

type change struct {
	op row.Op
	record
}

// rig is a dataset of one shard with one replica. It takes the parts of the archiver and the catalog.
type rig struct {
	testing.TB
	*Dataset
	random *rand.Rand
	memory *memory
	leader *raft.Leader

	written []change
	latest  *Version
	after   log.Index // the last entry that latest has
	// now gains an interval with each round. It stays behind the real clock.
	now time.Time
	// aroundCommit calls commit, and may measure it.
	aroundCommit func(commit func())
}

func newStream(t testing.TB) *rig {
	schema, err := row.NewSchema(recordFields())
	check(t, err)
	return newRig(t, &Dataset{Now: time.Now, Schema: schema, Lineage: evolve.NewLineage(schema, nil)})
}

// newTable takes options as name=value.
func newTable(t testing.TB, options ...string) *rig {
	given := []spec.Option{{Name: "bucket", Value: "1"}}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		given = append(given, spec.Option{Name: name, Value: value})
	}
	schema, definition, _, err := spec.Define(recordFields(), []string{"day", "k"}, []string{"day"}, given, 1)
	check(t, err)
	table := &bucket.Table{ID: 1, Revision: 1, Open: 1, Lineage: evolve.NewLineage(schema, nil)}
	table.Table, err = spec.Compile(schema, definition)
	check(t, err)
	table.CacheDiskBytes = 0 // so that every read reaches the store
	table.Layout, err = key.NewLayout(key.Layout{Fields: table.Fields, Primary: table.PrimaryKey, Partition: table.Partition, Hashed: table.BucketKey, Homes: 1})
	check(t, err)
	return newRig(t, &Dataset{Now: time.Now, Schema: schema, Lineage: table.Lineage, Table: table})
}

var kinds = map[string]func(testing.TB) *rig{"stream": newStream, "table": func(t testing.TB) *rig { return newTable(t) }}

func eachKind(t *testing.T, test func(*rig)) {
	for name, start := range kinds {
		t.Run(name, func(t *testing.T) { test(start(t)) })
	}
}

func newRig(t testing.TB, d *Dataset) *rig {
	r := &rig{
		TB: t, Dataset: d, random: rand.New(rand.NewPCG(1, 2)), memory: newMemory(), leader: lead(t),
		latest: new(Version), now: time.Now().AddDate(-1, 0, 0), aroundCommit: func(commit func()) { commit() },
	}
	files, err := store.NewCache(t.TempDir())
	check(t, err)
	d.ID, d.Place, d.Cache = 1, Place{Store: r.memory, Database: "db", Name: "d"}, NewCache(files)
	return r
}

func lead(t testing.TB) *raft.Leader {
	disk, logger := vfs.NewMem(), slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))
	keyed, err := bucket.OpenStore(bucket.Options{FS: disk, Dir: "/tables", Logger: logger, MemtableBytes: 1 << 20})
	check(t, err)
	host := raft.NewHost(raft.Config{FS: disk, Dir: "/shards", Node: 1, Logger: logger, Keyed: keyed, NewMachine: func(raft.ShardID) raft.Machine { return nil }})
	t.Cleanup(func() { check(t, cmp.Or(host.Close(), keyed.Close())) })
	ref := raft.Ref{Shard: shardID, Replica: 1}
	check(t, host.Create(ref, []raft.Member{{Replica: 1, Node: 1, Voter: true}}, log.Tip{}))
	host.Start(ref)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		if leader, err := host.Leader(shardID); err == nil {
			return leader
		} else if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for a leader: %v", err)
		}
	}
}

func check(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func (r *rig) bucket() *bucket.Leader {
	b, err := bucket.Lead(r.Context(), r.leader, r.Table)
	check(r, err)
	return b
}

// write sends one batch, and returns when it arrived. A stream ignores the ops.
func (r *rig) write(changes ...change) log.Micros {
	var err error
	data := make([]byte, batch.HeaderSize)
	for _, c := range changes {
		if r.Table != nil {
			data = batch.AppendOp(data, c.op)
		}
		data, err = r.Schema.Append(data, []any{c.record[columnDay], c.record[columnK], c.record[columnV]})
		check(r, err)
	}
	h := batch.Header{Count: uint32(len(changes)), RawSize: uint32(len(data) - batch.HeaderSize), Producer: batch.ProducerID{1}, Sequence: uint64(len(r.written))}
	batch.Stamp(data, h)
	var pending raft.Pending
	if r.Table == nil {
		pending, err = r.leader.Append(r.Context(), data, h, 0)
	} else {
		pending, err = r.bucket().Write(r.Context(), data, 0)
	}
	check(r, err)
	receipt, err := pending.Wait(r.Context())
	check(r, err)
	r.written = append(r.written, changes...)
	return receipt.Time
}

// some makes changes to the keys below a bound, on a day and the one before. A fifth are deletes.
func (r *rig) some(n int, day, keys int64) (changes []change) {
	for range n {
		c := change{row.Insert, record{max(0, day-r.random.Int64N(2)), r.random.Int64N(keys), r.random.Int64N(1000)}}
		if r.random.IntN(5) == 0 {
			c.op = row.Delete
		}
		changes = append(changes, c)
	}
	return changes
}

func (r *rig) open(d *Dataset, v *Version) *Contents {
	r.Helper()
	c, err := d.Open(r.Context(), v)
	check(r, err)
	return c
}

// cold is the dataset on a node that has read nothing of it.
func (r *rig) cold() *Dataset {
	d := *r.Dataset
	d.Cache = NewCache(r.Cache.Files)
	return &d
}

// upload starts a round with all that was written since the latest version.
func (r *rig) upload() (*Round, *Part) {
	round, s := r.open(r.Dataset, r.latest).NewRound(NewRoundID()), &Stretch{Shard: r.leader.Shard(), After: r.after}
	if r.Table == nil {
		s.Through, s.Producers = s.Shard.Cut()
		part, err := round.UploadStream(r.Context(), s, math.MaxInt64)
		check(r, err)
		return round, part
	}
	cut, err := r.bucket().Cut(r.Context())
	check(r, err)
	s.Through, s.Producers = cut.Tip, cut.Producers
	part, err := round.UploadBucket(r.Context(), s, cut)
	check(r, cmp.Or(err, cut.Close()))
	return round, part
}

// commit writes a version, which is undecided until it is published.
func (r *rig) commit(round *Round, kind paimon.CommitKind, part *Part) (v *Version) {
	for i := range part.Files {
		if file := &part.Files[i].File; file.Created.After(r.now) {
			file.Created = r.now // the periodic rewrite goes by it
		}
	}
	r.aroundCommit(func() {
		var err error
		v, err = round.Commit(r.Context(), kind, 1, []*Part{part}, []byte("definition"))
		check(r, err)
	})
	return v
}

func (r *rig) publish(v *Version, part *Part) {
	check(r, r.Publish(r.Context(), r.latest, v, func() error { return nil }))
	r.latest, r.after = v, max(r.after, part.Index)
}

// attempt is a round that is not decided.
func (r *rig) attempt() (*Version, *Part) {
	round, part := r.upload()
	return r.commit(round, paimon.Append, part), part
}

func (r *rig) archive() {
	r.now = r.now.Add(interval)
	r.publish(r.attempt())
}

func (r *rig) tidy() {
	for range 100 {
		round := r.open(r.Dataset, r.latest).NewRound(NewRoundID())
		t, err := round.Tidy(r.Context(), Keep{Now: r.now, For: math.MaxInt64})
		check(r, err)
		check(r, cmp.Or(t.Damage...))
		if len(t.Parts) == 0 {
			return
		}
		r.publish(r.commit(round, t.Kind, t.Parts[0]), t.Parts[0])
	}
	r.Fatal("tidying does not end")
}

// decode gives 0 for a null.
func (r *rig) decode(encoded []byte) (decoded record) {
	next, _, err := r.Schema.Next(encoded)
	check(r, err)
	for i, value := range next.Values() {
		decoded[i], _ = value.(int64)
	}
	return decoded
}

func (r *rig) read(c *Contents, filter *Filter) (rows []record) {
	r.Helper()
	if r.Table != nil {
		check(r, c.EachRow(r.Context(), 0, filter, func(encoded []byte) error {
			rows = append(rows, r.decode(encoded))
			return nil
		}))
		return rows
	}
	check(r, c.EachRecord(r.Context(), 0, 0, c.Reach(0).End, filter, func(_ log.Offset, _ log.Micros, encoded []byte) error {
		rows = append(rows, r.decode(encoded))
		return nil
	}))
	return rows
}

// rows is what a read should give once all is archived, if the last write of a key wins.
func (r *rig) rows() (rows []record) {
	byKey := map[[2]int64]record{}
	for _, c := range r.written {
		switch key := [2]int64(c.record[:]); {
		case r.Table == nil:
			rows = append(rows, c.record)
		case c.op.Retracts():
			delete(byKey, key)
		default:
			byKey[key] = c.record
		}
	}
	return append(rows, slices.SortedFunc(maps.Values(byKey), func(a, b record) int { return slices.Compare(a[:], b[:]) })...)
}

// expect reads a version from the store alone, with a table's changelog.
func (r *rig) expect(v *Version, want []record) {
	r.Helper()
	c := r.open(r.cold(), v)
	check(r, c.Verify(r.Context()))
	same(r, "rows", r.read(c, new(Filter)), want)
	reader := c.Log(r.Context(), 0)
	defer reader.Close()
	var err error
	for next := log.Offset(0); r.Table != nil && next < c.Reach(0).End; {
		_, next, err = reader.Read(next, readBytes)
		check(r, err)
	}
}

func same[T comparable](t testing.TB, what string, got, want []T) {
	t.Helper()
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	if i < max(len(got), len(want)) {
		t.Fatalf("%s: got %d and want %d; from number %d on, got %v and want %v", what, len(got), len(want), i, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
	}
}
