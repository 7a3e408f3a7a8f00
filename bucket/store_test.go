package bucket

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/tarnstore/tarn/log/disk"
)

var storedKey, storedValue = []byte("a long enough key"), []byte("value")

func optionsOn(fs vfs.FS) Options {
	return Options{FS: fs, Dir: "/tables", Logger: slog.New(slog.DiscardHandler), MemtableBytes: 256 << 10}
}

// closedStore returns a disk whose store has one row.
func closedStore(t *testing.T) *vfs.MemFS {
	fs := vfs.NewCrashableMem()
	s, err := OpenStore(optionsOn(fs))
	if err == nil {
		err = errors.Join(s.db.Set(storedKey, storedValue, pebble.NoSync), s.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return fs
}

func TestNoDamageToAFileKeepsTheStoreFromOpening(t *testing.T) {
	t.Parallel()
	sound := closedStore(t)
	names, _ := sound.List("/tables")
	for _, name := range names {
		path := "/tables/" + name
		file, _ := sound.Open(path)
		data, _ := io.ReadAll(file)
		harms := map[string]func(vfs.FS) error{"removed": func(fs vfs.FS) error { return fs.Remove(path) }}
		for at := 0; at < len(data); at += 1 + len(data)/25 {
			flipped := slices.Clone(data)
			flipped[at] ^= 1 << (at % 8)
			harms[fmt.Sprint("cut at ", at)] = func(fs vfs.FS) error { return disk.Replace(fs, path, data[:at]) }
			harms[fmt.Sprint("flipped at ", at)] = func(fs vfs.FS) error { return disk.Replace(fs, path, flipped) }
		}
		for how, harm := range harms {
			fs := sound.CrashClone(vfs.CrashCloneCfg{})
			if err := harm(fs); err != nil {
				t.Fatal(err)
			}
			s, err := OpenStore(optionsOn(fs))
			if err != nil {
				t.Errorf("%s %s: %v", name, how, err)
				continue
			}
			if value, err := get(s.db, storedKey); err != nil && !errors.Is(err, disk.ErrCorrupt) || value != nil && !slices.Equal(value, storedValue) {
				t.Errorf("%s %s: read %q, %v", name, how, value, err)
			}
			_ = s.Close() // which may meet the damage too
		}
	}
}

func TestASoundStoreThatCannotOpenIsNotSetAside(t *testing.T) {
	t.Parallel()
	refusing, later := closedStore(t), closedStore(t)
	if err := disk.Replace(later, "/tables/marker.format-version.000099.999", nil); err != nil {
		t.Fatal(err)
	}
	for want, fs := range map[error]vfs.FS{
		disk.ErrNewer: later,
		syscall.EMFILE: errorfs.Wrap(refusing, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpOpen {
				return syscall.EMFILE
			}
			return nil
		})),
	} {
		_, err := OpenStore(optionsOn(fs))
		if _, absent := fs.Stat("/tables" + damagedSuffix); !errors.Is(err, want) || absent == nil {
			t.Errorf("wanted %v and the store in its place; got %v and %v", want, err, absent)
		}
	}
}
