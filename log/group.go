package log

import (
	"bytes"
	"encoding/binary"
	"errors"
	"path/filepath"

	"github.com/tarnstore/tarn/log/disk"
)

// This file has the format of a journal file, which the package comment draws.

const (
	groupHeaderSize = 4 + disk.EnvelopeSize + 8
	groupMagicAt    = 8
	// blindMissesMax ends the search for a first group, among rows that were made to look like some.
	blindMissesMax = 256
)

var groupFormat = disk.Format{Name: "the journal", Magic: "TJRN", Version: 1}

// target is a segment that records belong to.
type target struct {
	log           string
	number, nonce uint64
}

type record struct {
	position int64
	frames   []byte
}

func appendRecord(dst []byte, log string, s *segment, frames []byte) []byte {
	dst = append(disk.AppendUints(dst, uint64(len(log))), log...)
	return disk.AppendBytes(disk.AppendUints(dst, s.number, s.nonce, uint64(s.size)), frames)
}

// sealGroup fills in the room that was left before the records.
func sealGroup(data []byte, generation uint64) {
	binary.LittleEndian.PutUint32(data, uint32(len(data)-4))
	binary.LittleEndian.PutUint64(data[groupHeaderSize-8:], generation)
	groupFormat.SealInPlace(data[4:])
}

// openGroup returns the body of the group at the start of data, if it is whole and of the wanted
// generation, or of any if that is nil.
func openGroup(data, generation []byte) ([]byte, error) {
	if len(data) < groupHeaderSize {
		return nil, errShortFrame
	}
	end := 4 + int64(binary.LittleEndian.Uint32(data))
	if end < groupHeaderSize || end > int64(len(data)) || !bytes.HasPrefix(data[groupHeaderSize-8:], generation) {
		return nil, errShortFrame
	}
	return groupFormat.Unseal(data[4:end])
}

// parseJournal passes over whatever is torn, damaged or left from an earlier use. Groups are synced one
// after another, so bytes passed over before a group mean damage. Each log's watermark tells what that cost it.
func parseJournal(data []byte) (records map[target][]record, damaged bool, _ error) {
	records = map[target][]record{}
	var generation []byte
	for misses := 0; generation != nil || misses < blindMissesMax; {
		body, err := openGroup(data, generation)
		if errors.Is(err, disk.ErrNewer) && misses == 0 {
			return nil, false, err
		} else if err != nil {
			skipped := bytes.Index(data[min(len(data), groupMagicAt+1):], []byte(groupFormat.Magic))
			if skipped < 0 {
				break
			}
			data, misses = data[skipped+1:], misses+1
			continue
		}
		for f := disk.ReadFields(body[8:]); f.More(); {
			to := target{log: string(f.Bytes()), number: f.Uint(), nonce: f.Uint()}
			r := record{position: int64(f.Uint()), frames: f.Bytes()}
			if len(r.frames) > 0 && r.position >= segmentHeaderSize && filepath.IsLocal(to.log) {
				records[to] = append(records[to], r)
			}
		}
		generation, damaged = body[:8], misses > 0
		data = data[4+disk.EnvelopeSize+len(body):]
	}
	return records, damaged, nil
}
