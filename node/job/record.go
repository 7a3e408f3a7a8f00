package job

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/tarnstore/tarn/bucket"
	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/node/catalog"
)

// The first byte of a ledger's key; the package comment describes them.
const (
	recordKey = 'c'
	groupsKey = 'g'
	rejectKey = 'r'
	lateKey   = 's'

	groupKey = 'g'
	valueKey = 'v'
)

const historyMax = 32

var recordFormat = disk.Format{Name: "a job's checkpoint", Magic: "TJOB", Version: 1}

// record is how far a job has got. What it points to is never changed, so it can be copied.
type record struct {
	Epoch    uint64 `json:"epoch"`
	Number   uint64 `json:"number"`   // of the last checkpoint, even a failed one
	Revision uint64 `json:"revision"` // of the job in the catalog
	// Open is set while rows are being processed for the next checkpoint.
	Open    bool     `json:"open,omitempty"`
	Decided *decided `json:"decided,omitempty"`

	Places map[uint64][]place `json:"places,omitempty"` // by source and shard
	Clocks []clock            `json:"clocks,omitempty"` // by grouping

	Rejected int64  `json:"rejected,omitempty"`
	Late     int64  `json:"late,omitempty"`
	LateKept uint64 `json:"late_kept,omitempty"` // how many were ever stored

	Failure  string       `json:"failure,omitempty"`
	FailedAt uint64       `json:"failed_at,omitempty"` // the revision that met Failure
	Finished uint64       `json:"finished,omitempty"`  // the Defined of the job that reached its 'until'
	History  []checkpoint `json:"history,omitempty"`
}

// decided is a transaction that has committed, and is not known to be visible everywhere.
type decided struct {
	Epoch  uint64   `json:"epoch"`
	Number uint64   `json:"number"`
	Shards []uint64 `json:"shards"`
	Skips  bool     `json:"skips,omitempty"` // a row that a table refuses does not fail the job
}

// place is the next row of a source's shard.
type place struct {
	Offset int64 `json:"offset"`
	// A bucket's current rows come first, and are read up to Scanned.
	Scanning bool    `json:"scanning,omitempty"`
	Scanned  []byte  `json:"scanned,omitempty"`
	Pieces   []piece `json:"pieces,omitempty"`
}

// piece says that the current rows after some ID reflect the changelog up to End.
type piece struct {
	After []byte `json:"after,omitempty"`
	End   int64  `json:"end"`
}

// clock is the watermarks of a grouping, and of each partition of its sources.
type clock struct {
	Watermark  int64     `json:"watermark"`
	Partitions [][]int64 `json:"partitions,omitempty"` // by input
}

// A checkpoint is running, completed or failed. A job is running, failed, paused or finished.
const (
	completed = "completed"
	running   = "running"
	failed    = "failed"
	paused    = "paused"
	finished  = "finished"
)

type checkpoint struct {
	Number   uint64        `json:"number"`
	Status   string        `json:"status"`
	Started  time.Time     `json:"started"`
	Bytes    int           `json:"bytes,omitempty"`
	Duration time.Duration `json:"duration_ns,omitempty"`
	Publish  time.Duration `json:"publish_ns,omitempty"`
	Error    string        `json:"error,omitempty"`
}

// note adds a checkpoint to the history, or replaces the last if it has that number.
func (r *record) note(c checkpoint) {
	kept := r.History
	if n := len(kept); n > 0 && kept[n-1].Number == c.Number {
		kept = kept[:n-1]
	}
	r.History = slices.Concat(kept[max(0, len(kept)+1-historyMax):], []checkpoint{c})
}

func loadRecord(ledger *bucket.Ledger) (r record, err error) {
	stored, err := ledger.Get([]byte{recordKey})
	if err != nil || stored == nil {
		return r, err
	}
	body, err := recordFormat.Unseal(stored)
	if err == nil {
		err = json.Unmarshal(body, &r)
	}
	return r, err
}

func (r *record) put(edits *bucket.Edits) error {
	body, err := json.Marshal(r)
	edits.Put([]byte{recordKey}, recordFormat.Seal(body))
	return err
}

func (r *record) state(job *catalog.Job) string {
	switch {
	case r.FailedAt >= job.Attempt:
		return failed
	case r.Finished == job.Defined && r.Decided == nil:
		return finished
	case job.Paused:
		return paused
	}
	return running
}
