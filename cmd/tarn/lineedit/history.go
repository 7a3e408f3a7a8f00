package lineedit

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"
)

const (
	historyEntriesMax = 1000
	historyBytesMax   = 1 << 20
	// savedEntryBytesMax keeps one large paste from pushing all else out of the file.
	savedEntryBytesMax = 64 << 10
)

// History is the earlier entries. Its file has one on each line, oldest first, quoted as
// in Go where it has a line break or the like. Several programs can share the file.
// History is a convenience, so it does without a file that it cannot read or write.
type History struct {
	path    string
	entries []string
}

// LoadHistory keeps a history in the file at path, or with an empty path only in memory.
func LoadHistory(path string) *History {
	h := new(History)
	if info, err := os.Stat(path); path == "" || err == nil && !info.Mode().IsRegular() {
		return h
	}
	h.path = path
	saved, _ := os.ReadFile(path)
	for line := range strings.Lines(latestLines(string(saved))) {
		if entry := decodeEntry(strings.TrimSuffix(line, "\n")); entry != "" {
			h.entries = append(h.entries, entry)
		}
	}
	return h
}

// Add records an entry, unless it is blank or the same as the last.
func (h *History) Add(entry string) {
	if entry = strings.TrimSpace(entry); entry == "" || len(h.entries) > 0 && entry == h.back(1) {
		return
	}
	h.entries = append(h.entries[max(0, len(h.entries)+1-historyEntriesMax):], entry)
	if h.path != "" && len(entry) <= savedEntryBytesMax {
		_ = h.save(encodeEntry(entry) + "\n") // see the type's comment
	}
}

// back returns the latest entry for 1, the one before it for 2, and so on.
func (h *History) back(steps int) string { return h.entries[len(h.entries)-steps] }

// save writes in place, and not by renaming, so that the path may be a link.
func (h *History) save(line string) (err error) {
	if err := os.MkdirAll(filepath.Dir(h.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(h.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := errors.Join(file.Chmod(0o600), unix.Flock(int(file.Fd()), unix.LOCK_EX)); err != nil {
		return err
	}
	saved, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	if len(saved) > 0 && saved[len(saved)-1] != '\n' {
		saved = append(saved, '\n')
	}
	kept := latestLines(string(saved) + line)
	if _, err := file.WriteAt([]byte(kept), 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(kept)))
}

func latestLines(text string) string {
	for lines := strings.Count(text, "\n"); lines > historyEntriesMax || len(text) > historyBytesMax; lines-- {
		_, text, _ = strings.Cut(text, "\n")
	}
	return text
}

func encodeEntry(entry string) string {
	if entry[0] == '"' || strings.ContainsFunc(entry, unicode.IsControl) {
		return strconv.Quote(entry)
	}
	return entry
}

func decodeEntry(line string) string {
	if entry, err := strconv.Unquote(line); err == nil && line[0] == '"' {
		return entry
	}
	return line
}
