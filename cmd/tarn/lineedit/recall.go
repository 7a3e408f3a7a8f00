package lineedit

import (
	"context"
	"strings"
)

// browsing reports whether the text is just as the history gave it. Up then goes on to
// the entry before, and not through each of this one's lines.
func (e *Editor) browsing() bool {
	return e.recalled > 0 && e.cursor == len(e.text) && e.String() == e.History.back(e.recalled)
}

func (e *Editor) recall(steps int) {
	if steps < 0 || steps > len(e.History.entries) {
		return
	}
	if e.recalled == 0 {
		e.draft = e.String()
	}
	if e.recalled = steps; steps == 0 {
		e.set(e.draft)
	} else {
		e.set(e.History.back(steps))
	}
}

// search recalls the latest entry that holds what is typed next, and returns the key that ends this.
func (e *Editor) search(ctx context.Context) (key, error) {
	var wanted buffer
	label, started := "search", e.recalled
	current := func() view {
		v := e.view()
		v.prompt, v.text = "", "("+label+": "+wanted.String()+") "+v.text
		v.cursor += len(v.text) - len(e.text)
		return v
	}
	for {
		k, err := e.nextKey(ctx, current)
		from := max(e.recalled, 1)
		switch {
		case err != nil:
			return k, err
		case k.name == "":
			wanted.insert(k.text)
		case k.name == "backspace":
			wanted.apply(k.name)
			from = started + 1
		case k.name == "ctrl-r":
			from = e.recalled + 1
		case k.name == "ctrl-g":
			e.recall(started)
			return k, nil
		default:
			return k, nil
		}
		label = "not found"
		for steps := from; steps <= len(e.History.entries); steps++ {
			if strings.Contains(strings.ToLower(e.History.back(steps)), strings.ToLower(wanted.String())) {
				label = "search"
				e.recall(steps)
				break
			}
		}
	}
}
