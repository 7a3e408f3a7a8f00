package archive

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
)

var stampForm = regexp.MustCompile(`^[a-z-]+-(\d+)-(\d+)-([0-9a-f]{12})-[0-9a-f]{8}-\d+(\.avro|\.parquet)?$`)

// stamp is what a file's name says of its origin.
type stamp struct {
	dataset uint64
	version int64
	round   string
}

func parseStamp(name string) (s stamp, ok bool) {
	parts := stampForm.FindStringSubmatch(name)
	if parts == nil {
		return s, false
	}
	dataset, datasetErr := strconv.ParseUint(parts[1], 10, 64)
	version, versionErr := strconv.ParseInt(parts[2], 10, 64)
	return stamp{dataset, version, parts[3]}, datasetErr == nil && versionErr == nil
}

func kindOf(name string) string {
	kind, _, _ := strings.Cut(name, "-")
	return kind
}

func randomHex(bytes int) string {
	random := make([]byte, bytes)
	_, _ = rand.Read(random) // never fails
	return hex.EncodeToString(random)
}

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
