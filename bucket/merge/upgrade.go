package merge

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/evolve"
)

type memoryEntry struct {
	tag     byte
	subject int
	order   int // among those with its tag
	content []byte
}

// Upgrade turns the Memory that was stored under a past schema into one for this engine's. It
// needs no row, since package spec lets no change of schema alter a rank.
func (e *Engine) Upgrade(memory []byte, past *evolve.Past) ([]byte, error) {
	if len(memory) == 0 || memory[0] != memoryVersion {
		return memory, nil // Load refuses another version
	}
	var kept []memoryEntry
	for rest := entries(memory[1:]); len(rest) > 0; {
		subject, _ := binary.Uvarint(rest[1:])
		entry, before := memoryEntry{tag: rest[0], subject: int(subject), order: int(subject)}, len(rest)
		if entry.content = rest.take(entry.tag, entry.subject, nil); len(rest) == before {
			return nil, errors.New("the key's stored state is malformed: its memory has an entry that is cut off")
		}
		switch entry.tag {
		case tagHidden:
			entry.content = e.upgradeHidden(entry.content, past)
		case tagColumn:
			if entry.order = evolve.Position(e.fields, entry.subject); entry.order < 0 || !e.remembersRank(entry.order) {
				continue
			}
		}
		kept = append(kept, entry)
	}
	if len(kept) == 0 {
		return nil, nil
	}
	slices.SortFunc(kept, func(a, b memoryEntry) int { return cmp.Or(cmp.Compare(a.tag, b.tag), cmp.Compare(a.order, b.order)) })
	upgraded := append(make([]byte, 0, len(memory)), memoryVersion)
	for _, entry := range kept {
		upgraded = appendEntry(upgraded, entry.tag, entry.subject, entry.content)
	}
	return upgraded, nil
}

func (e *Engine) upgradeHidden(data []byte, past *evolve.Past) []byte {
	values := make([][]byte, len(e.fields))
	for _, f := range past.Fields {
		var value []byte
		f.Type.NotNull = false
		value, data = cell.Cut(&f.Type, data)
		if i := evolve.Position(e.fields, f.ID); i >= 0 && value != nil {
			values[i] = evolve.Value(nil, &f.Type, &e.fields[i].Type, value)
		}
	}
	return cell.Join(nil, e.hiddenFields, values)
}
