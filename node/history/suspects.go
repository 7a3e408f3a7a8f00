package history

import (
	"slices"

	"github.com/tarnstore/tarn/node/catalog"
)

// suspectsMax names of a dataset wait to be passed on.
const suspectsMax = 64

func (l *Library) suspect(id catalog.DatasetID, file string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known := l.suspects[id]; len(known) < suspectsMax && !slices.Contains(known, file) {
		l.suspects[id] = append(known, file)
	}
}

// HasSuspects reports whether TakeSuspects would give any.
func (l *Library) HasSuspects(id catalog.DatasetID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.suspects[id]) > 0
}

// TakeSuspects returns, once, the names of the files that readers of a dataset found missing or
// damaged. Some may just have been swept.
func (l *Library) TakeSuspects(id catalog.DatasetID) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer delete(l.suspects, id)
	return l.suspects[id]
}
