package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/tarnstore/tarn/raft"
)

// Scrub checks the blocks of the store's files. Reading rows cannot do that, since the cache may
// have a sound copy of a block. Damage is dealt with as if a read had met it.
func (s *Store) Scrub(ctx context.Context, pace *raft.Pace) (bytes int64, err error) {
	levels, err := s.db.SSTables()
	if err != nil {
		return 0, err
	}
	options := s.pebbleOptions()
	options.EnsureDefaults()
	for _, table := range slices.Concat(levels...) {
		if err := pace.Wait(ctx, int(table.Size)); err != nil {
			return bytes, err
		}
		path := s.FS.PathJoin(s.Dir, table.BackingSSTNum.String()+".sst")
		switch err := s.checkFile(ctx, path, options.MakeReaderOptions()); {
		case err == nil:
			bytes += int64(table.Size)
		case errors.Is(err, os.ErrNotExist): // it was compacted meanwhile
		case pebble.IsCorruptionError(err):
			s.health.damaged(pebble.DataCorruptionInfo{Path: path, Details: err})
			fallthrough
		default:
			return bytes, fmt.Errorf("%s: %w", path, fromPebble(err))
		}
	}
	return bytes, nil
}

func (s *Store) checkFile(ctx context.Context, path string, options sstable.ReaderOptions) error {
	file, err := s.FS.Open(path)
	if err != nil {
		return err
	}
	var reader *sstable.Reader
	readable, err := sstable.NewSimpleReadable(file)
	if err == nil {
		reader, err = sstable.NewReader(ctx, readable, options)
	}
	if err != nil {
		return cmp.Or(err, file.Close())
	}
	return cmp.Or(reader.ValidateBlockChecksums(), reader.Close())
}
