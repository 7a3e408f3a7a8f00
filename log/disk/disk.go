// Package disk holds the durable file operations that every stored format uses.
// It is not public API.
//
// A small file is sealed in an envelope, little-endian, whose crc is CRC-32C of
// everything after it. The envelope's own layout never changes, so that a newer
// version is always told from damage:
//
//	| crc u32 | magic 4 bytes | version u32 | body |
package disk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// EnvelopeSize is what Seal adds to a body.
const EnvelopeSize = 12

// TempSuffix ends the name of a file that is not in place yet.
const TempSuffix = ".tmp"

var (
	// ErrCorrupt marks stored or received bytes that fail their checks.
	ErrCorrupt = errors.New("data is damaged")
	// ErrNewer marks intact data in a format from a later release.
	ErrNewer = errors.New("written by a newer version of Tarn")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum is CRC-32C.
func Checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// Corruptf makes an ErrCorrupt that says what is wrong.
func Corruptf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

// Newer makes an ErrNewer that names the format and both versions.
func Newer(name string, found, known uint32) error {
	return fmt.Errorf("%s has format version %d, %w; this one reads up to version %d", name, found, ErrNewer, known)
}

// Format is one kind of sealed data.
type Format struct {
	Name    string
	Magic   string // four bytes
	Version uint32
}

// Seal wraps body in an envelope.
func (f Format) Seal(body []byte) []byte {
	data := append(make([]byte, EnvelopeSize, EnvelopeSize+len(body)), body...)
	f.SealInPlace(data)
	return data
}

// SealInPlace is Seal for a body that has EnvelopeSize bytes of room before it.
func (f Format) SealInPlace(data []byte) {
	copy(data[4:8], f.Magic)
	binary.LittleEndian.PutUint32(data[8:], f.Version)
	binary.LittleEndian.PutUint32(data, Checksum(data[4:]))
}

// Unseal checks an envelope and returns its body.
func (f Format) Unseal(data []byte) ([]byte, error) {
	if len(data) < EnvelopeSize || binary.LittleEndian.Uint32(data) != Checksum(data[4:]) {
		return nil, Corruptf("%s does not match its checksum", f.Name)
	}
	if string(data[4:8]) != f.Magic {
		return nil, Corruptf("expected %s, found a file of kind %q", f.Name, data[4:8])
	}
	if found := binary.LittleEndian.Uint32(data[8:]); found > f.Version {
		return nil, Newer(f.Name, found, f.Version)
	}
	return data[EnvelopeSize:], nil
}

// Load reads and unseals a file. A missing one is fs.ErrNotExist.
func (f Format) Load(fs vfs.FS, path string) ([]byte, error) {
	data, err := ReadFile(fs, path)
	if err != nil {
		return nil, err
	}
	body, err := f.Unseal(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return body, nil
}

// Store seals body and makes it the file's content, atomically and durably.
func (f Format) Store(fs vfs.FS, path string, body []byte) error {
	return Replace(fs, path, f.Seal(body))
}

// ReadFile returns a whole file.
func ReadFile(fs vfs.FS, path string) (data []byte, err error) {
	file, err := fs.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data = make([]byte, info.Size())
	_, err = io.ReadFull(file, data)
	return data, err
}

// Replace writes a file so that a crash leaves either the old content or the new.
func Replace(fs vfs.FS, path string, data []byte) error {
	file, err := fs.Create(path+TempSuffix, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	if _, err := file.WriteAt(data, 0); err != nil {
		return errors.Join(err, file.Close())
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	return Rename(fs, path+TempSuffix, path)
}

// Rename moves a file or directory, durably.
func Rename(fs vfs.FS, from, to string) error {
	if err := fs.Rename(from, to); err != nil {
		return err
	}
	if fs.PathDir(from) != fs.PathDir(to) {
		if err := SyncDir(fs, fs.PathDir(to)); err != nil {
			return err
		}
	}
	return SyncDir(fs, fs.PathDir(from))
}

// SyncDir makes a directory's entries durable.
func SyncDir(fs vfs.FS, path string) error {
	dir, err := fs.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// MakeDir creates a directory and its missing parents, durably.
func MakeDir(fs vfs.FS, path string) error {
	parent := fs.PathDir(path)
	if _, err := fs.Stat(parent); err != nil && parent != path {
		if err := MakeDir(fs, parent); err != nil {
			return err
		}
	}
	if err := fs.MkdirAll(path, 0o750); err != nil {
		return err
	}
	return SyncDir(fs, parent)
}

// MissingIsCorrupt is for errors from reading a file that has to exist.
func MissingIsCorrupt(err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return Corruptf("%v", err)
	}
	return err
}

// Unreadable reports whether err is that of a bad sector, which trying again would not cure.
func Unreadable(err error) bool {
	failed, ok := errors.AsType[*os.PathError](err)
	return ok && failed.Op == "read" && errors.Is(failed, syscall.EIO)
}
