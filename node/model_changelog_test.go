package node_test

import (
	"fmt"
	"maps"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/client"
)

// changelogReader is what a consumer has made of a changelog so far. Its maps are by key.
type changelogReader struct {
	position *client.Position
	changes  map[string]string
	rows     map[string]string // replayed, if the producer logs differences
	updating map[string]bool   // between a -U and its +U
	buckets  map[string]int
	places   map[string]string // by bucket and offset: the time and the change
}

func (d *modelDefinition) showChange(r modelRecord) string {
	return r.op.String() + " " + d.showRow(r.values)
}

func addChange(changes map[string]string, d *modelDefinition, r modelRecord) {
	changes[d.keyOf(r.values)] += "\n\t" + d.showChange(r)
}

// replay takes in one change, which must fit the row that the earlier ones left.
func (tr *trial) replay(reader *changelogReader, record client.Record) modelRecord {
	if reader.rows == nil {
		reader.changes, reader.rows, reader.updating = map[string]string{}, map[string]string{}, map[string]bool{}
		reader.buckets, reader.places = map[string]int{}, map[string]string{}
	}
	m := tr.model
	r := modelRecord{record.Op, m.decode(record.Row)}
	addChange(reader.changes, m.modelDefinition, r)
	key, text := m.keyOf(r.values), m.showRow(r.values)
	if bucket, seen := reader.buckets[key]; seen && bucket != record.Partition {
		tr.t.Fatalf("key %s has changes in buckets %d and %d", key, bucket, record.Partition)
	}
	reader.buckets[key] = record.Partition
	reader.places[fmt.Sprint(record.Partition, "/", record.Offset)] = showValue(record.Time) + " " + m.showChange(r)
	if !m.logsDifferences() {
		return r
	}
	before := ""
	if r.op.Retracts() {
		before = text
	}
	if reader.rows[key] != before || reader.updating[key] != (r.op == row.UpdateAfter) {
		tr.t.Fatalf("the last change of key %s does not follow from the others:%s", key, reader.changes[key])
	}
	reader.rows[key], reader.updating[key] = text, r.op == row.UpdateBefore
	if r.op.Retracts() {
		delete(reader.rows, key)
	}
	return r
}

// catchUp reads to the end of the changelog, and returns the changes that are new to the reader.
func (tr *trial) catchUp(reader *changelogReader, options ...client.SubscribeOption) map[string]string {
	if reader.position != nil {
		options = append(options, client.FromPosition(*reader.position))
	}
	sub, err := tr.client.Subscribe(tr.ctx, tr.name, append(options, client.UntilEnd())...)
	tr.must(err)
	changes := map[string]string{}
	for record, err := range sub.All(tr.ctx) {
		tr.must(err)
		addChange(changes, tr.model.modelDefinition, tr.replay(reader, record))
	}
	reader.position = new(sub.Position())
	tr.must(sub.Close(tr.ctx))
	return changes
}

func (tr *trial) checkNewChanges() {
	tr.checkChanges(map[string]string{})
}

// checkChanges expects the model's unread changes after some others.
func (tr *trial) checkChanges(want map[string]string) {
	m := tr.model
	got := tr.catchUp(&tr.changelog)
	for _, records := range m.unread {
		for _, r := range records {
			addChange(want, m.modelDefinition, r)
		}
	}
	clear(m.unread)
	// Under delta-commits each bucket ends its own periods, and the model has no buckets.
	if !m.deltaCommits {
		tr.expect("the new changes", got, want)
	}
	if m.logsDifferences() && len(m.periodStart) == 0 {
		tr.expect("the replayed changelog", tr.changelog.rows, m.rows(everyRow))
	}
}

// checkWholeChangelog makes sure that a restart has not lost, repeated or added a change.
func (tr *trial) checkWholeChangelog() {
	var whole changelogReader
	tr.expect("the changelog from its start", tr.catchUp(&whole), tr.changelog.changes)
	tr.expect("the offsets and times of the changelog", whole.places, tr.changelog.places)
}

// join starts two readers from the current rows. The follower stays subscribed for the round.
// The latecomer saves its position, and resumes from it at the end of every round.
func (tr *trial) join() {
	if !tr.model.logsDifferences() {
		return
	}
	tr.note("subscribe from the current rows")
	var err error
	tr.follower, err = tr.client.Subscribe(tr.ctx, tr.name, client.FromCurrentRows())
	tr.must(err)
	if tr.latecomer == nil {
		tr.latecomer = &changelogReader{}
		tr.catchUp(tr.latecomer, client.FromCurrentRows())
		tr.expect("the current rows", tr.latecomer.rows, tr.changelog.rows)
	}
}

func (tr *trial) checkThoseWhoJoined() {
	if tr.follower == nil {
		return
	}
	tr.catchUp(tr.latecomer)
	tr.expect("the rows and changes since a saved position", tr.latecomer.rows, tr.changelog.rows)

	var followed changelogReader
	for !maps.Equal(followed.rows, tr.changelog.rows) {
		record, err := tr.follower.Next(tr.ctx)
		if err != nil {
			tr.t.Error(err)
			tr.expect("the rows and changes that were pushed", followed.rows, tr.changelog.rows)
		}
		tr.replay(&followed, record)
	}
	tr.must(tr.follower.Close(tr.ctx))
	tr.follower = nil
}
