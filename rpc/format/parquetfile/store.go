package parquetfile

import (
	"fmt"
	"os"
)

// limits are in bytes. Tests lower them.
type limits struct {
	pages        int64 // in memory, of all leaves together
	dictionaries int64 // likewise; they get more, since on disk each value costs a read
	whole        int64 // of a page that is decompressed in one step
	windows      int64 // one for each leaf
	disk         int64
}

var usualLimits = limits{pages: 12 << 20, dictionaries: 32 << 20, whole: 4 << 20, windows: 2 << 20, disk: 2 << 30}

const windowBytesLeast, windowBytesMost = 256, 64 << 10

// store finds room for decompressed pages: in memory while that lasts, and then in a temporary file.
type store struct {
	limits  // of pages and dictionaries, what is left
	windows windows

	disk     *os.File
	diskEnd  int64
	unlinked bool
}

// slot is the room for one page after another.
type slot struct {
	memory           []byte
	diskAt, diskSize int64
}

// room is a region that can be written.
type room struct {
	region
	disk *os.File
}

// WriteAt stores p, which must lie within r.
func (r *room) WriteAt(p []byte, at int64) (int, error) {
	if r.disk == nil {
		return copy(r.data[at:], p), nil
	}
	return r.disk.WriteAt(p, r.at+at)
}

// reserve returns size bytes in place of what the slot held. Memory is taken from budget.
func (s *store) reserve(in *slot, size int64, budget *int64) (room, error) {
	if held := int64(cap(in.memory)); size > held {
		*budget, in.memory = *budget+held, nil
		if roomFor(size) > *budget && size > s.windows.size {
			return s.reserveDisk(in, size)
		}
		in.memory = sized(nil, size)
		*budget -= int64(cap(in.memory))
	}
	return room{region: region{data: in.memory[:size], size: size}}, nil
}

func (s *store) reserveDisk(in *slot, size int64) (_ room, err error) {
	if size > in.diskSize {
		in.diskAt, in.diskSize = s.diskEnd, roomFor(size)
		if s.diskEnd += in.diskSize; s.diskEnd > s.limits.disk {
			return room{}, fmt.Errorf("one page of each column is over the limit of %d MiB in all; write the file with smaller row groups",
				s.limits.disk>>20)
		}
	}
	if s.disk == nil {
		if s.disk, err = os.CreateTemp("", "tarn-parquet-"); err != nil {
			return room{}, fmt.Errorf("pages this large need a temporary file: %w", err)
		}
		s.unlinked = os.Remove(s.disk.Name()) == nil // so that a crash leaves nothing, where the system allows it
	}
	return room{region{file: s.disk, at: in.diskAt, size: size}, s.disk}, nil
}

// clearDisk starts the temporary file again. Every slot must leaveDisk.
func (s *store) clearDisk() { s.diskEnd = 0 }

func (in *slot) leaveDisk() { in.diskSize = 0 }

func (s *store) close() {
	if s.disk == nil {
		return
	}
	_ = s.disk.Close() // nothing in it is needed any more
	if !s.unlinked {
		_ = os.Remove(s.disk.Name())
	}
}
