package fault

import (
	"encoding/json"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/tarnstore/tarn/rpc/client"
)

// history is all that the clients of a round saw. Times count from the round's start.
type history struct {
	mu    sync.Mutex
	began time.Time

	Faults []string

	Appends    []appended
	Tailed     []placed // by a reader that ran all along
	Deliveries []delivery
	Commits    []commit
	Registers  []operation
	Counters   []operation
	Changes    map[string][]change // by table, as read all along
	// Surprises are errors that no fault excuses.
	Surprises []string

	// The rest is read once all has healed.
	Log, ArchivedLog     []placed
	Tables, ArchivedRows map[string]map[int64]int64
	Changelogs           map[string][]change
	relayHistory
	jobHistory
	Spared bool          // it had no relay and no jobs
	Kafka  *kafkaHistory // nil without Kafka's clients
}

type outcome string

const (
	stored  outcome = "stored"
	refused outcome = "refused"
	unknown outcome = "unknown"
)

func outcomeOf(err error) outcome {
	switch {
	case err == nil:
		return stored
	case errors.Is(err, client.ErrOutcomeUnknown):
		return unknown
	}
	return refused
}

// event is a row of the stream. N counts a writer's rows.
type event struct{ Writer, N, Key int64 }

type place struct {
	Partition int
	Offset    int64
}

type placed struct {
	event
	place
}

type appended struct {
	placed
	Outcome outcome
}

// delivery is a row that a member of the group was given.
type delivery struct {
	placed
	Joined time.Duration // when the member began to subscribe
}

// commit is a row that the group has acknowledged as handled.
type commit struct {
	place
	At time.Duration
}

// operation reads a table's row, or writes it. An absent row reads as 0.
type operation struct {
	Client       int
	Write        bool
	Key, Value   int64
	Outcome      outcome
	Call, Return time.Duration
}

type change struct {
	place
	Op         string
	Key, Value int64
}

func (h *history) now() time.Duration { return time.Since(h.began) }

func (h *history) record(add func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	add()
}

func (h *history) operations() int {
	return len(h.Appends) + len(h.Tailed) + len(h.Deliveries) + len(h.Commits) + len(h.Registers) + len(h.Counters) +
		len(h.Changes[registers]) + len(h.Changes[counters]) + len(h.Relayed) + len(h.Copied.Relayed) + len(h.Echoes) + h.Kafka.operations()
}

// save keeps the history of a failed round, and says where.
func (h *history) save() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	file, err := os.CreateTemp("", "tarn-history-*.json")
	if err == nil {
		err = errors.Join(json.NewEncoder(file).Encode(h), file.Close())
	}
	if err != nil {
		return err.Error()
	}
	return file.Name()
}
