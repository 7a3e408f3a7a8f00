package integration

import (
	"io/fs"
	"path/filepath"
	"slices"
)

// Median is the upper one, of an even count.
func Median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BytesUnder is the size of a directory that a running node may be deleting from.
func BytesUnder(dir string) (sum float64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // it was trimmed meanwhile
		} else if info, err := entry.Info(); err == nil {
			sum += float64(info.Size())
		}
		return nil
	})
	return sum
}
