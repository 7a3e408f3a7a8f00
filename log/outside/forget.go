//go:build faults

package outside

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const listsBetweenForgetting = 500

// forgetNowAndThen drops what neither the data directory nor a power cut can reach, which in a soak
// would pass for a leak of the node's. It needs p.names.
func (p *platter) forgetNowAndThen() {
	if p.lists++; p.lists%listsBetweenForgetting != 0 {
		return
	}
	reached := p.reachable()
	entries, err := os.ReadDir(p.dir)
	must(err)
	// Records go before the links that pin their inodes, or after a kill a new file could inherit one.
	isPin := func(e fs.DirEntry) bool {
		return strings.HasSuffix(e.Name(), ".live") || strings.HasSuffix(e.Name(), ".buried")
	}
	records := slices.DeleteFunc(slices.Clone(entries), isPin)
	pins := slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !isPin(e) })
	for _, entry := range slices.Concat(records, pins) {
		number, kind, _ := strings.Cut(entry.Name(), ".")
		inode, err := strconv.ParseUint(number, 10, 64)
		must(err)
		path := filepath.Join(p.dir, entry.Name())
		if reached[inode] || kind == "buried" && holdsDirectory(path, reached) {
			continue
		}
		if c := p.contents[inode]; c != nil {
			c.forget()
			delete(p.contents, inode)
		}
		must(os.RemoveAll(path))
	}
}

// reachable follows the synced names from each directory that exists, since any of those may yet be synced into its parent.
func (p *platter) reachable() map[uint64]bool {
	reached := map[uint64]bool{}
	var reach func(inode uint64, isDir bool)
	reach = func(inode uint64, isDir bool) {
		if reached[inode] {
			return
		}
		if reached[inode] = true; isDir {
			for _, n := range p.syncedNames(inode) {
				reach(n.Inode, n.IsDir)
			}
		}
	}
	walk(p.root, func(info fs.FileInfo) { reach(inodeOf(info), info.IsDir()) })
	return reached
}

func holdsDirectory(path string, reached map[uint64]bool) (holds bool) {
	walk(path, func(info fs.FileInfo) { holds = holds || info.IsDir() && reached[inodeOf(info)] })
	return holds
}

// walk passes over what is removed meanwhile, past the hooks.
func walk(root string, visit func(fs.FileInfo)) {
	must(filepath.Walk(root, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			visit(info)
		}
		return nil
	}))
}
