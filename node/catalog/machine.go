package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/tarnstore/tarn/log/disk"
)

const recentMax = 1024

var (
	stateFormat      = disk.Format{Name: "the catalog", Magic: "TCAT", Version: 1}
	changeFormat     = disk.Format{Name: "a change to the catalog", Magic: "TCHG", Version: 1}
	definitionFormat = disk.Format{Name: "a dataset's definition", Magic: "TDEF", Version: 1}
)

func seal(format disk.Format, v any) []byte {
	body, err := json.Marshal(v)
	if err != nil {
		panic(err) // these types always encode
	}
	return format.Seal(body)
}

func unseal(format disk.Format, data []byte, v any) error {
	body, err := format.Unseal(data)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(body, v); err != nil {
		return fmt.Errorf("%s: %w", format.Name, err)
	}
	return nil
}

// change is the difference between two states: in its maps, null deletes.
type change struct {
	ID uint64 `json:"id"`
	// Leap is how many versions are skipped.
	Leap uint64 `json:"leap,omitempty"`
	State
}

// EncodeChange returns the command that turns base into draft, or nil if they are the same.
func EncodeChange(id uint64, base, draft *State) []byte {
	c := change{ID: id, Leap: draft.Version - base.Version, State: State{
		Version: base.Version, LastID: draft.LastID, LastNode: draft.LastNode,
		Nodes: difference(base.Nodes, draft.Nodes), Databases: difference(base.Databases, draft.Databases),
		Datasets: difference(base.Datasets, draft.Datasets), Shards: difference(base.Shards, draft.Shards),
		Retired: difference(base.Retired, draft.Retired), Heads: difference(base.Heads, draft.Heads),
		Tags: difference(base.Tags, draft.Tags), Dropped: difference(base.Dropped, draft.Dropped), Jobs: difference(base.Jobs, draft.Jobs),
		Users: difference(base.Users, draft.Users), Grants: difference(base.Grants, draft.Grants), Events: difference(base.Events, draft.Events),
	}}
	if draft.Site != base.Site {
		c.Site = draft.Site
	}
	if draft.Tuning != base.Tuning {
		c.Tuning = draft.Tuning
	}
	entries := len(c.Nodes) + len(c.Databases) + len(c.Datasets) + len(c.Shards) + len(c.Retired) + len(c.Heads) + len(c.Tags) + len(c.Dropped) +
		len(c.Jobs) + len(c.Users) + len(c.Grants) + len(c.Events)
	if c.Site == nil && c.Tuning == nil && entries == 0 {
		return nil
	}
	return seal(changeFormat, c)
}

// CheckChange keeps a command that would stop every replica out of the log. It returns the change's
// ID, and the version that it applies to.
func CheckChange(command []byte) (id, base uint64, err error) {
	var c change
	err = unseal(changeFormat, command, &c)
	return c.ID, c.Version, err
}

func difference[K comparable, V any](before, after map[K]*V) map[K]*V {
	changed := map[K]*V{}
	for key, value := range after {
		if before[key] != value {
			changed[key] = value
		}
	}
	for key := range before {
		if after[key] == nil {
			changed[key] = nil
		}
	}
	return changed
}

func patch[K comparable, V any](m, changed map[K]*V) {
	for key, value := range changed {
		if m[key] = value; value == nil {
			delete(m, key)
		}
	}
}

// Machine is one replica's copy of the catalog. It implements raft.Machine.
type Machine struct {
	state   *State
	publish func(*State)
}

// NewMachine returns an empty catalog, which calls publish with each version.
func NewMachine(publish func(*State)) *Machine { return &Machine{state: new(State), publish: publish} }

// Apply skips a change that was made from another version; its author tries again.
func (m *Machine) Apply(command []byte) error {
	var c change
	if err := unseal(changeFormat, command, &c); err != nil || c.Version != m.state.Version {
		return err
	}
	next := m.state.Draft()
	next.Version, next.LastID, next.LastNode = c.Version+1+c.Leap, c.LastID, c.LastNode
	next.Recent = slices.Concat(next.Recent[max(0, len(next.Recent)+1-recentMax):], []uint64{c.ID})
	patch(next.Nodes, c.Nodes)
	patch(next.Databases, c.Databases)
	patch(next.Datasets, c.Datasets)
	patch(next.Shards, c.Shards)
	patch(next.Retired, c.Retired)
	patch(next.Heads, c.Heads)
	patch(next.Tags, c.Tags)
	patch(next.Dropped, c.Dropped)
	patch(next.Jobs, c.Jobs)
	patch(next.Users, c.Users)
	patch(next.Grants, c.Grants)
	patch(next.Events, c.Events)
	next.Site, next.Tuning = cmp.Or(c.Site, next.Site), cmp.Or(c.Tuning, next.Tuning)
	m.state = next
	m.publish(next)
	return nil
}

// Encode returns the whole catalog.
func (m *Machine) Encode() []byte { return seal(stateFormat, m.state) }

// Restore reverses Encode.
func (m *Machine) Restore(data []byte) error {
	state := new(State)
	if err := unseal(stateFormat, data, state); err != nil {
		return err
	}
	m.state = state
	m.publish(state)
	return nil
}
