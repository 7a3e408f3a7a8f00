package fault

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tarnstore/tarn/rpc/client"
)

// finish ends the load on a healed cluster, and completes the history with what is stored.
func (l *load) finish() *history {
	r := l.rig
	r.Helper()
	c := l.readWritten()
	// Readers that stay behind are the checkers' to report.
	for deadline := time.Now().Add(time.Minute); !l.caughtUp() && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	if !l.Spared {
		l.awaitRelay(c)
	}
	if l.Kafka != nil {
		l.awaitKafka(c)
	}
	l.endReading()
	l.readers.Wait()
	if !l.Spared {
		l.readRelay(c)
		l.readJobs(c)
	}
	if l.Kafka != nil {
		l.readKafka(c)
	}
	l.readArchive(c)
	for _, m := range slices.Concat(r.members, r.removed) {
		if log := m.Log(); strings.Contains(log, "differs from the others") || strings.Contains(log, "diverged") {
			l.Surprises = append(l.Surprises, "a replica's hash differed, says the log of "+m.Address)
		}
	}
	return l.history
}

// readWritten ends the writers, and reads the datasets that they wrote.
func (l *load) readWritten() *client.Client {
	r := l.rig
	r.Helper()
	l.endWriting()
	l.writers.Wait()
	c := r.Connect()
	// Each shard orders this after every write that is in doubt.
	r.scrub()
	l.Tables, l.Changelogs = map[string]map[int64]int64{}, map[string][]change{}
	for _, name := range []string{events, registers, counters} {
		sub, err := c.Subscribe(r.Context(), name, client.UntilEnd())
		r.Check(err)
		for record, err := range sub.All(r.Context()) {
			if r.Check(err); name == events {
				l.Log = append(l.Log, placedOf(record))
			} else {
				l.Changelogs[name] = append(l.Changelogs[name], changeOf(record))
			}
		}
		if name != events {
			l.Tables[name] = l.readTable(c, name)
		}
	}
	return c
}

func (l *load) caughtUp() (all bool) {
	l.record(func() {
		all = len(l.Surprises) > 0 || len(l.Tailed) >= len(l.Log) && len(l.delivered) >= len(l.Log) &&
			len(l.Changes[registers]) >= len(l.Changelogs[registers]) && len(l.Changes[counters]) >= len(l.Changelogs[counters])
	})
	return all
}

func (l *load) query(c *client.Client, sql string) (rows [][]any) {
	l.rig.Helper()
	results, err := c.Exec(l.rig.Context(), sql)
	l.rig.Check(err)
	for _, row := range results[0].Rows {
		rows = append(rows, row.Values())
	}
	return rows
}

func (l *load) readTable(c *client.Client, from string) map[int64]int64 {
	table := map[int64]int64{}
	for _, v := range l.query(c, "SELECT key, value FROM "+from) {
		if _, twice := table[v[0].(int64)]; twice {
			l.rig.Errorf("%s has key %d twice", from, v[0])
		}
		table[v[0].(int64)] = v[1].(int64)
	}
	return table
}

// readArchive reads versions, which come from the archive's files alone.
func (l *load) readArchive(c *client.Client) {
	archived := func(name string) string {
		return fmt.Sprint(name, " VERSION AS OF ", l.query(c, "ARCHIVE "+name)[0][0])
	}
	for _, v := range l.query(c, "SELECT writer, n, key, CAST(_partition AS BIGINT), _offset FROM "+archived(events)) {
		l.ArchivedLog = append(l.ArchivedLog, placed{event{v[0].(int64), v[1].(int64), v[2].(int64)}, place{int(v[3].(int64)), v[4].(int64)}})
	}
	l.ArchivedRows = map[string]map[int64]int64{registers: l.readTable(c, archived(registers)), counters: l.readTable(c, archived(counters))}
}

// pass finishes, and fails the test unless every checker is content.
func (l *load) pass() *history {
	l.rig.Helper()
	h := l.finish()
	complaints := judge(h)
	for _, name := range slices.Sorted(maps.Keys(complaints)) {
		l.rig.Errorf("%s: %v", name, complaints[name])
	}
	if len(complaints) > 0 {
		l.rig.Logf("the history is in %s", h.save())
	}
	return h
}
