package archive

import (
	"fmt"
	"sync/atomic"
)

// NewRoundID names one attempt at a version.
func NewRoundID() string { return randomHex(6) }

// Round writes files for the version after its Contents. Several nodes may each have one
// under the same ID.
type Round struct {
	*Contents
	stamp
	writer string
	files  atomic.Int64
	relist bool
}

// NewRound takes an ID from NewRoundID.
func (c *Contents) NewRound(id string) *Round {
	return &Round{Contents: c, stamp: stamp{c.ID, c.Number() + 1, id}, writer: randomHex(4)}
}

func (r *Round) newName(kind, suffix string) string {
	if isSide(kind) {
		suffix = "" // so that nobody who gathers files by their suffix takes them for rows
	}
	return fmt.Sprintf("%s-%d-%d-%s-%s-%d%s", kind, r.dataset, r.version, r.round, r.writer, r.files.Add(1), suffix)
}
