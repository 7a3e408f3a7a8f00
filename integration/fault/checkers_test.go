package fault

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// soundHistory has a little of everything, and nothing wrong.
func soundHistory() *history {
	log := []placed{{event{1, 1, 0}, place{0, 0}}, {event{1, 2, 0}, place{0, 1}}, {event{2, 1, 5}, place{1, 0}}}
	changes := func() map[string][]change {
		return map[string][]change{
			registers: {{place{0, 0}, "+I", 0, 7}, {place{0, 1}, "-U", 0, 7}, {place{0, 2}, "+U", 0, 8}},
			counters:  {{place{0, 0}, "+I", 0, 2}},
		}
	}
	tables := func() map[string]map[int64]int64 {
		return map[string]map[int64]int64{registers: {0: 8}, counters: {0: 2}}
	}
	copied := func() relayHistory {
		return relayHistory{[]relayedRow{{event: log[0].event}, {event: log[1].event}, {event: log[2].event}}, map[int64]int64{0: 3, 5: 1}}
	}
	return &history{
		Appends: []appended{
			{log[0], stored}, {log[1], stored}, {placed{event: log[2].event}, unknown},
			{placed{event: event{2, 2, 5}}, unknown}, {placed{event: event{2, 3, 5}}, refused},
		},
		Log: log, Tailed: slices.Clone(log), ArchivedLog: slices.Clone(log),
		Deliveries: []delivery{{log[0], 1}, {log[1], 1}, {log[1], 9}, {log[2], 1}},
		Commits:    []commit{{log[0].place, 5}},
		Registers: []operation{
			{Write: true, Value: 7, Outcome: stored, Call: 1, Return: 2}, {Write: true, Value: 8, Outcome: unknown, Call: 3, Return: 4},
			{Value: 7, Outcome: stored, Call: 5, Return: 6}, {Value: 8, Outcome: stored, Call: 7, Return: 8},
			{Write: true, Value: 9, Outcome: refused, Call: 9, Return: 10}, {Value: 8, Outcome: stored, Call: 11, Return: 12},
		},
		Counters: []operation{
			{Write: true, Outcome: stored, Call: 1, Return: 2}, {Write: true, Outcome: unknown, Call: 3, Return: 4},
			{Write: true, Outcome: refused, Call: 3, Return: 4},
			{Value: 2, Call: 5, Return: 6}, {Value: 2, Call: 7, Return: 8},
		},
		Changes: changes(), Changelogs: changes(), Tables: tables(), ArchivedRows: tables(),
		relayHistory: copied(),
		Kafka:        &kafkaHistory{Acknowledged: slices.Clone(log), Log: slices.Clone(log), Sums: copied().Totals, Relay: copied()},
		jobHistory: jobHistory{
			Copied: copied(), Echoes: append(copied().Relayed, copied().Relayed...), Late: 1,
			Tallies: map[int64]int64{0: 2, 5: 1}, Eager: map[int64]int64{0: 2, 5: 1}, Windows: map[int64]int64{1000: 2}, Grand: map[int64]int64{0: 3},
		},
	}
}

func TestEachCheckerFindsItsAnomalies(t *testing.T) {
	if complaints := judge(soundHistory()); len(complaints) > 0 {
		t.Fatal(complaints)
	}
	for _, c := range []struct {
		checker, complaint string
		spoil              func(*history)
	}{
		{"stream", "lost", func(h *history) { h.Log = slices.Delete(h.Log, 1, 2) }},
		{"stream", "moved", func(h *history) { h.Appends[1].Offset = 2 }},
		{"stream", "duplicate", func(h *history) { h.Log = append(h.Log, placed{h.Log[0].event, place{0, 2}}) }},
		{"stream", "where 1 was due", func(h *history) { h.Log[1].Offset = 2 }},
		{"stream", "reordered", func(h *history) { h.Log[0].N, h.Log[1].N = 2, 1 }},
		{"stream", "was refused", func(h *history) { h.Log[2].N = 3 }},
		{"stream", "the log does not have", func(h *history) { h.Tailed[2].N = 2 }},
		{"stream", "saw 2 of 3", func(h *history) { h.Tailed = h.Tailed[:2] }},
		{"group", "skipped", func(h *history) { h.Deliveries = h.Deliveries[1:] }},
		{"group", "went back", func(h *history) { h.Commits[0].Offset = 1 }},
		{"registers", "Illegal", func(h *history) { h.Registers[5].Value = 7 }},
		{"registers", "Illegal", func(h *history) { h.Registers[5].Value = 9 }},
		{"registers", "Illegal", func(h *history) { h.Registers[2].Value = 0 }},
		{"registers", "0 times", func(h *history) {
			h.Registers = append(h.Registers, operation{Write: true, Value: 6, Outcome: stored, Call: 1, Return: 2})
		}},
		{"registers", "1 times", func(h *history) { h.Changelogs[registers][2].Value = 9 }},
		{"counters", "outside 1 to 2", func(h *history) { h.Counters[3].Value = 0 }},
		{"counters", "outside 2 to 2", func(h *history) { h.Counters[4].Value = 1 }},
		{"counters", "outside 2 to 2", func(h *history) { h.Tables[counters][0] = 3 }},
		{"changelog", "does not follow", func(h *history) { h.Changelogs[registers][1].Value = 6 }},
		{"changelog", "replays to", func(h *history) { h.Tables[registers][1] = 1 }},
		{"changelog", "a live reader", func(h *history) { h.Changes[counters][0].Value = 1 }},
		{"archive", "lacks", func(h *history) { h.ArchivedLog[0].N = 9 }},
		{"archive", "has 4 rows", func(h *history) { h.ArchivedLog = append(h.ArchivedLog, h.Log[0]) }},
		{"archive", "of counters", func(h *history) { h.ArchivedRows[counters][0] = 1 }},
		{"relay", "aborted row", func(h *history) { h.Relayed[0].Aborted = true }},
		{"relay", "0 times", func(h *history) { h.Relayed = h.Relayed[1:] }},
		{"relay", "2 times", func(h *history) { h.Relayed = append(h.Relayed, h.Relayed[0]) }},
		{"relay", "the log has 3", func(h *history) { h.Relayed = append(h.Relayed, relayedRow{event: event{2, 3, 5}}) }},
		{"relay", "the totals", func(h *history) { h.Totals[0]++ }},
		{"jobs", "did not finish", func(h *history) { h.JobFailure = "failed" }},
		{"kafka", "twice", func(h *history) { h.Kafka.Log = append(h.Kafka.Log, h.Kafka.Log[0]) }},
		{"kafka", "not there", func(h *history) { h.Kafka.Acknowledged[0].Offset++ }},
		{"kafka", "the sums", func(h *history) { h.Kafka.Sums[0]++ }},
		{"kafka", "0 times", func(h *history) { h.Kafka.Relay.Relayed = nil }},
		{"jobs", "2 times", func(h *history) { h.Copied.Relayed = h.Echoes }},
		{"jobs", "the totals", func(h *history) { h.Copied.Totals[0]++ }},
		{"jobs", "has lost", func(h *history) { h.Echoes = h.Echoes[1:3] }},
		{"jobs", "the counts", func(h *history) { h.Tallies[0]++ }},
		{"jobs", "the counts", func(h *history) { h.Eager[5]++ }},
		{"jobs", "come to 2 of 3", func(h *history) { h.Late = 0 }},
		{"jobs", "chained sum", func(h *history) { h.Grand[0]-- }},
		{"errors", "boom", func(h *history) { h.Surprises = []string{"boom"} }},
	} {
		h := soundHistory()
		c.spoil(h)
		if complaints := judge(h); complaints[c.checker] == nil || !strings.Contains(complaints[c.checker].Error(), c.complaint) {
			t.Errorf("want %q from %s; got %v from %v", c.complaint, c.checker, complaints[c.checker], slices.Collect(maps.Keys(complaints)))
		}
	}
}
