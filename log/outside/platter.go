//go:build faults

package outside

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// platter records what a power cut would leave of a data directory: each file as of its last sync,
// and each directory's names as of its own. It is on disk, since unsynced bytes outlast a process.
// Its files are named by inode:
//
//	7.live     a hard link, which also keeps the inode from being used again
//	7.synced   the synced content; without it the file was written past the hooks, and counts whole
//	8.names    a directory's synced names; without it there are none
//	9.buried   a directory that was removed, kept for its inode's sake
type platter struct {
	root, dir string
	names     sync.Mutex // held while a directory changes or is listed; guards the rest
	contents  map[uint64]*content
	lists     int
}

type name struct {
	Name  string
	Inode uint64
	IsDir bool
}

func openPlatter(root, control string) *platter {
	p := &platter{root: filepath.Clean(root), dir: filepath.Join(control, "platter"), contents: map[uint64]*content{}}
	must(os.MkdirAll(p.root, 0o750))
	if seed, err := os.ReadFile(filepath.Join(control, PowerCutFile)); err == nil {
		p.cutPower(seed)
		must(os.Remove(filepath.Join(control, PowerCutFile)))
	}
	if err := os.Mkdir(p.dir, 0o750); !errors.Is(err, fs.ErrExist) {
		must(err)
		must(filepath.WalkDir(p.root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				err = p.list(path)
			}
			return err
		}))
	}
	return p
}

func inodeOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

func (p *platter) path(inode uint64, kind string) string {
	return filepath.Join(p.dir, fmt.Sprint(inode, ".", kind))
}

func (p *platter) pin(path string, inode uint64) error {
	if err := os.Link(path, p.path(inode, "live")); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (p *platter) store(inode uint64, kind string, data []byte) {
	must(os.WriteFile(p.path(inode, "new"), data, 0o600))
	must(os.Rename(p.path(inode, "new"), p.path(inode, kind)))
}

// list records a directory's names.
func (p *platter) list(dir string) error {
	if !strings.HasPrefix(dir+"/", p.root+"/") {
		return nil
	}
	self, err := os.Stat(dir)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	must(err)
	var names []name
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && !info.IsDir() {
			err = p.pin(filepath.Join(dir, entry.Name()), inodeOf(info))
		}
		if err == nil { // or else it was removed just now, past the hooks
			names = append(names, name{entry.Name(), inodeOf(info), info.IsDir()})
		}
	}
	data, err := json.Marshal(names)
	must(err)
	p.store(inodeOf(self), "names", data)
	return nil
}

func (p *platter) syncedNames(dir uint64) (names []name) {
	if data, err := os.ReadFile(p.path(dir, "names")); err == nil {
		must(json.Unmarshal(data, &names))
	}
	return names
}

func (p *platter) bury(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	} else if !info.IsDir() {
		return os.Remove(path)
	}
	return os.Rename(path, p.path(inodeOf(info), "buried"))
}

// content is a file that has been opened for writing.
type content struct {
	live, synced string
	syncing      sync.Mutex

	recording sync.Mutex
	forgotten bool // no name leads to it any more, synced or not

	mu    sync.Mutex
	dirty [][2]int64
}

func (p *platter) track(path string) *content {
	info, err := os.Stat(path)
	must(err)
	inode := inodeOf(info)
	if p.contents[inode] == nil {
		must(p.pin(path, inode))
		c := &content{live: p.path(inode, "live"), synced: p.path(inode, "synced")}
		if synced, err := os.Stat(c.synced); err == nil {
			c.wrote(synced.Size(), info.Size()) // by an earlier process
		} else {
			data, err := os.ReadFile(path)
			must(err)
			p.store(inode, "synced", data)
		}
		p.contents[inode] = c
	}
	return p.contents[inode]
}

func (c *content) forget() {
	c.recording.Lock()
	defer c.recording.Unlock()
	c.forgotten = true
}

func (c *content) wrote(from, to int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if from < to {
		c.dirty = append(c.dirty, [2]int64{from, to})
	}
}

// sync marks the written ranges clean even if it fails, as Linux does. They then read back well,
// and no later sync stores them.
func (c *content) sync(takeTime func() error, succeeds bool) error {
	c.syncing.Lock()
	defer c.syncing.Unlock()
	c.mu.Lock()
	dirty := c.dirty
	c.dirty = nil
	c.mu.Unlock()
	if err := takeTime(); err != nil {
		return err
	}
	c.recording.Lock()
	defer c.recording.Unlock()
	if c.forgotten {
		return nil
	}
	live, err := os.Open(c.live)
	must(err)
	synced, err := os.OpenFile(c.synced, os.O_WRONLY, 0)
	must(err)
	for _, span := range dirty {
		if succeeds {
			_, err = io.Copy(io.NewOffsetWriter(synced, span[0]), io.NewSectionReader(live, span[0], span[1]-span[0]))
		} else if info, _ := synced.Stat(); info.Size() < span[1] {
			err = synced.Truncate(span[1])
		}
		must(err)
	}
	return errors.Join(live.Close(), synced.Close())
}

// cutPower builds the data directory anew from the platter, and empties that.
func (p *platter) cutPower(seed []byte) {
	var key [32]byte
	copy(key[:], seed)
	cut := powerCut{platter: p, random: rand.New(rand.NewChaCha8(key)), placed: map[uint64]bool{}}
	info, err := os.Stat(p.root)
	must(err)
	must(p.bury(p.root))
	cut.restoreDir(p.root, inodeOf(info))
	must(os.RemoveAll(p.dir))
	fmt.Fprintf(os.Stderr, "fault: the power cut dropped %d unsynced bytes\n", cut.dropped)
}

type powerCut struct {
	*platter
	random  *rand.Rand
	placed  map[uint64]bool
	dropped int
}

func (c *powerCut) restoreDir(path string, inode uint64) {
	// A rename is atomic, so a directory that both of its parents list is under one.
	if c.placed[inode] {
		return
	}
	c.placed[inode] = true
	must(os.Mkdir(path, 0o750))
	for _, n := range c.syncedNames(inode) {
		if n.IsDir {
			c.restoreDir(filepath.Join(path, n.Name), n.Inode)
		} else {
			must(os.WriteFile(filepath.Join(path, n.Name), c.surviving(n.Inode), 0o600))
		}
	}
}

// surviving is a file's synced content, at times with a part of what was being added.
func (c *powerCut) surviving(inode uint64) []byte {
	live, err := os.ReadFile(c.path(inode, "live"))
	must(err)
	data, err := os.ReadFile(c.path(inode, "synced"))
	if err != nil {
		return live
	}
	if unsynced := len(live) - len(data); unsynced > 0 && c.random.IntN(2) == 0 {
		data = append(data, live[len(data):][:c.random.IntN(unsynced)]...)
	}
	c.dropped += max(0, len(live)-len(data))
	return data
}
