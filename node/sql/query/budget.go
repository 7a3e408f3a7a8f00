package query

import "fmt"

// Budget is the memory that a query may hold. An error from Grow ends the query.
type Budget interface{ Grow(bytes int) error }

const (
	lumpBytes = 32 << 10

	// keyOverheadBytes is what a Go map spends on a string key, as it grows by doubling.
	keyOverheadBytes = 56
)

// A meter counts one operator's memory, and asks the Budget for it in lumps.
type meter struct {
	budget           Budget
	operator, remedy string
	spare            int // granted and not in use
}

// grow takes a negative size for memory that was freed, which it keeps for reuse.
func (m *meter) grow(bytes int) error {
	if m.spare -= bytes; m.spare >= 0 {
		return nil
	}
	lump := max(-m.spare, lumpBytes)
	if err := m.budget.Grow(lump); err != nil {
		return fmt.Errorf("%s ran out of memory; %s: %w", m.operator, m.remedy, err)
	}
	m.spare += lump
	return nil
}

// A keySet remembers which keys it has seen.
type keySet struct {
	meter
	seen map[string]struct{}
}

func newKeySet(budget Budget, operator, remedy string) *keySet {
	return &keySet{meter{budget: budget, operator: operator, remedy: remedy}, map[string]struct{}{}}
}

func (s *keySet) add(key []byte) (isNew bool, err error) {
	if _, seen := s.seen[string(key)]; seen {
		return false, nil
	}
	if err := s.grow(len(key) + keyOverheadBytes); err != nil {
		return false, err
	}
	s.seen[string(key)] = struct{}{}
	return true, nil
}
