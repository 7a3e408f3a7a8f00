// Package suggest finds the known name that a mistyped one most likely meant,
// so that every "unknown name" error in Tarn offers help in the same words.
// It is not public API.
package suggest

import (
	"fmt"
	"strings"
)

const (
	// nameBytesMax bounds the work: nobody mistypes a name longer than this.
	nameBytesMax = 256
	editsMax     = 3
)

// Nearest returns the entry of known that is closest to name, or "" if none is
// close enough to be a likely typo. Case is ignored, swapping two neighbouring
// characters counts as one edit, and the earlier entry wins a tie.
func Nearest(name string, known []string) string {
	if name == "" || len(name) > nameBytesMax {
		return ""
	}
	typed := []rune(strings.ToLower(name))
	nearest, allowed := "", min(editsMax, (len(typed)+1)/3)
	for _, candidate := range known {
		if len(candidate) > nameBytesMax {
			continue
		}
		meant := []rune(strings.ToLower(candidate))
		if max(len(typed)-len(meant), len(meant)-len(typed)) > allowed {
			continue
		}
		if edits := distance(typed, meant); edits <= allowed {
			nearest, allowed = candidate, edits-1
		}
	}
	return nearest
}

// Hint returns `; did you mean "x"?` for the end of an error message, or "" if
// Nearest finds nothing.
func Hint(name string, known []string) string {
	nearest := Nearest(name, known)
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", nearest)
}

// distance is the optimal string alignment distance: the fewest insertions,
// deletions, substitutions and swaps of neighbours that turn a into b.
func distance(a, b []rune) int {
	width := len(b) + 1
	rows := make([]int, 3*width)
	older, previous, current := rows[:width], rows[width:2*width], rows[2*width:]
	for j := range previous {
		previous[j] = j
	}
	for i := range a {
		current[0] = i + 1
		for j := range b {
			substituted := previous[j]
			if a[i] != b[j] {
				substituted++
			}
			best := min(substituted, previous[j+1]+1, current[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				best = min(best, older[j-1]+1)
			}
			current[j+1] = best
		}
		older, previous, current = previous, current, older
	}
	return previous[len(b)]
}
