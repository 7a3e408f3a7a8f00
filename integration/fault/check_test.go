package fault

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/anishathalye/porcupine"
)

// checkers each return the first thing that is wrong with a history.
var checkers = map[string]func(*history) error{
	"stream":    checkStream,
	"group":     checkGroup,
	"registers": checkRegisters,
	"counters":  checkCounters,
	"changelog": checkChangelogs,
	"archive":   checkArchive,
	"relay":     func(h *history) error { return h.checkRelay(h.Log) },
	"jobs":      checkJobs,
	"kafka":     checkKafka,
	"errors": func(h *history) error {
		if len(h.Surprises) > 0 {
			return fmt.Errorf("%d unexpected, first: %s", len(h.Surprises), h.Surprises[0])
		}
		return nil
	},
}

// judge returns the complaints, by checker.
func judge(h *history) map[string]error {
	complaints := map[string]error{}
	for name, check := range checkers {
		if h.Spared && (name == "relay" || name == "jobs") || h.Kafka == nil && name == "kafka" {
			continue
		} else if err := check(h); err != nil {
			complaints[name] = err
		}
	}
	return complaints
}

// gapless wants each partition's offsets to rise by one from 0.
type gapless map[int]int64

func (next gapless) admit(p place) error {
	if p.Offset != next[p.Partition] {
		return fmt.Errorf("partition %d gave offset %d where %d was due", p.Partition, p.Offset, next[p.Partition])
	}
	next[p.Partition]++
	return nil
}

func checkStream(h *history) error {
	outcomes, found := map[event]outcome{}, map[event]place{}
	for _, a := range h.Appends {
		outcomes[a.event] = a.Outcome
	}
	next, latest := gapless{}, map[[2]int64]int64{}
	for _, row := range h.Log {
		lane := [2]int64{row.Writer, row.Key}
		if err := next.admit(row.place); err != nil {
			return err
		} else if first, twice := found[row.event]; twice {
			return fmt.Errorf("duplicate: %+v is also at %+v", row, first)
		} else if o := outcomes[row.event]; o != stored && o != unknown {
			return fmt.Errorf("%+v is in the log, and was refused or never written", row)
		} else if row.N < latest[lane] {
			return fmt.Errorf("reordered: %+v follows row %d of its key", row, latest[lane])
		}
		found[row.event], latest[lane] = row.place, row.N
	}
	for _, a := range h.Appends {
		if at, ok := found[a.event]; a.Outcome == stored && !ok {
			return fmt.Errorf("lost: %+v", a.placed)
		} else if a.Outcome == stored && at != a.place {
			return fmt.Errorf("moved: %+v is at %+v", a.placed, at)
		}
	}
	next = gapless{}
	for _, row := range h.Tailed {
		if err := next.admit(row.place); err != nil {
			return fmt.Errorf("a live reader: %w", err)
		} else if at, ok := found[row.event]; !ok || at != row.place {
			return fmt.Errorf("a live reader saw %+v, which the log does not have", row)
		}
	}
	if len(h.Tailed) != len(h.Log) {
		return fmt.Errorf("a live reader saw %d of %d rows", len(h.Tailed), len(h.Log))
	}
	return nil
}

// checkGroup wants every row delivered, and none to a member that joined after it was committed.
func checkGroup(h *history) error {
	commits := map[int][]commit{} // of a partition, rising in time and in offset
	for _, c := range slices.SortedFunc(slices.Values(h.Commits), func(a, b commit) int { return cmp.Compare(a.At, b.At) }) {
		if rising := commits[c.Partition]; len(rising) == 0 || rising[len(rising)-1].Offset < c.Offset {
			commits[c.Partition] = append(rising, c)
		}
	}
	delivered := map[placed]bool{}
	for _, d := range h.Deliveries {
		delivered[d.placed] = true
		rising := commits[d.Partition]
		if i := sort.Search(len(rising), func(i int) bool { return rising[i].Offset >= d.Offset }); i < len(rising) && rising[i].At < d.Joined {
			return fmt.Errorf("the position went back: %+v came after %+v", d, rising[i])
		}
	}
	for _, row := range h.Log {
		if !delivered[row] {
			return fmt.Errorf("skipped: %+v", row)
		}
	}
	if len(delivered) > len(h.Log) {
		return fmt.Errorf("%d rows were delivered that the log does not have", len(delivered)-len(h.Log))
	}
	return nil
}

var register = porcupine.Model{
	Init: func() any { return int64(0) },
	Step: func(state, input, _ any) (bool, any) {
		op := input.(operation)
		return op.Write || op.Value == state, op.Value
	},
}

// checkRegisters rests on each write having a value of its own. One in doubt that nobody saw can
// then be put last, and so left out. One that was seen had happened by the first such sight.
func checkRegisters(h *history) error {
	seen := map[int64]time.Duration{}
	for _, op := range h.Registers {
		if first, ok := seen[op.Value]; !op.Write && (!ok || op.Return < first) {
			seen[op.Value] = op.Return
		}
	}
	byKey := map[int64][]porcupine.Operation{}
	for _, op := range h.Registers {
		first, wasSeen := seen[op.Value]
		if op.Outcome == unknown && wasSeen {
			op.Return = max(first, op.Call)
		} else if op.Outcome != stored {
			continue
		}
		byKey[op.Key] = append(byKey[op.Key], porcupine.Operation{ClientId: op.Client, Input: op, Call: int64(op.Call), Return: int64(op.Return)})
	}
	for key, ops := range byKey {
		for _, piece := range cutAtLoneOperations(ops) {
			if result := porcupine.CheckOperationsTimeout(register, piece, 2*time.Minute); result != porcupine.Ok {
				return fmt.Errorf("key %d is not shown to be linearizable from %v on: %s", key, time.Duration(piece[0].Call), result)
			}
		}
	}
	return checkRegisterWrites(h)
}

// cutAtLoneOperations spares Porcupine, whose memory grows with the square of a history. An operation that overlaps
// no other leaves the register with its value, so it can end one piece, and begin the next as a write.
func cutAtLoneOperations(ops []porcupine.Operation) (pieces [][]porcupine.Operation) {
	slices.SortFunc(ops, func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
	var piece []porcupine.Operation
	lastReturn := int64(-1)
	for i, op := range ops {
		piece = append(piece, op)
		if op.Call > lastReturn && i+1 < len(ops) && op.Return < ops[i+1].Call {
			op.Input = operation{Write: true, Value: op.Input.(operation).Value}
			pieces, piece = append(pieces, piece), []porcupine.Operation{op}
		}
		lastReturn = max(lastReturn, op.Return)
	}
	return append(pieces, piece)
}

// checkRegisterWrites finds a write that was lost or repeated, and then overwritten before anyone read it.
func checkRegisterWrites(h *history) error {
	logged := map[int64]int{}
	for _, c := range h.Changelogs[registers] {
		if c.Op == "+I" || c.Op == "+U" {
			logged[c.Value]++
		}
	}
	for _, op := range h.Registers {
		if n := logged[op.Value]; op.Write && (n > 1 || n == 0 && op.Outcome == stored || n == 1 && op.Outcome == refused) {
			return fmt.Errorf("the changelog has %+v %d times", op, n)
		}
	}
	return nil
}

// checkCounters wants a read to have all adds acknowledged before it, and all that an earlier
// read had, and no more than were tried. Each add is of 1.
func checkCounters(h *history) error {
	type counter struct {
		acknowledged, tried []time.Duration
		reads               []operation
	}
	all := map[int64]*counter{}
	for _, op := range h.Counters {
		if all[op.Key] == nil {
			all[op.Key] = new(counter)
		}
		switch c := all[op.Key]; {
		case !op.Write:
			c.reads = append(c.reads, op)
		case op.Outcome == stored:
			c.acknowledged = append(c.acknowledged, op.Return)
			fallthrough
		case op.Outcome == unknown:
			c.tried = append(c.tried, op.Call)
		}
	}
	for key, c := range all {
		c.reads = append(c.reads, operation{Key: key, Value: h.Tables[counters][key], Call: math.MaxInt64, Return: math.MaxInt64})
		slices.Sort(c.acknowledged)
		slices.Sort(c.tried)
		slices.SortFunc(c.reads, func(a, b operation) int { return cmp.Compare(a.Return, b.Return) })
		highest := []int64{0} // of the first i reads
		for i, read := range c.reads {
			least, _ := slices.BinarySearch(c.acknowledged, read.Call)
			most, _ := slices.BinarySearch(c.tried, read.Return)
			floor := max(int64(least), highest[sort.Search(i, func(j int) bool { return c.reads[j].Return >= read.Call })])
			if read.Value < floor || read.Value > int64(most) {
				return fmt.Errorf("%+v is outside %d to %d", read, floor, most)
			}
			highest = append(highest, max(highest[i], read.Value))
		}
	}
	return nil
}

func checkChangelogs(h *history) error {
	for name, table := range h.Tables {
		rows, next, byPlace := map[int64]int64{}, gapless{}, map[place]change{}
		for _, c := range h.Changelogs[name] {
			old, had := rows[c.Key]
			adds := c.Op == "+I" || c.Op == "+U"
			if err := next.admit(c.place); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			} else if adds == had || had && old != c.Value {
				return fmt.Errorf("%s: %+v does not follow from the value %d", name, c, old)
			}
			byPlace[c.place] = c
			if delete(rows, c.Key); adds {
				rows[c.Key] = c.Value
			}
		}
		if !maps.Equal(rows, table) {
			return fmt.Errorf("%s replays to %v, and is %v", name, rows, table)
		}
		next = gapless{}
		for _, c := range h.Changes[name] {
			if err := next.admit(c.place); err != nil {
				return fmt.Errorf("a live reader of %s: %w", name, err)
			} else if byPlace[c.place] != c {
				return fmt.Errorf("a live reader of %s saw %+v, where the changelog has %+v", name, c, byPlace[c.place])
			}
		}
		if len(h.Changes[name]) != len(byPlace) {
			return fmt.Errorf("a live reader of %s saw %d of %d changes", name, len(h.Changes[name]), len(byPlace))
		}
	}
	return nil
}

func checkArchive(h *history) error {
	archived := map[placed]bool{}
	for _, row := range h.ArchivedLog {
		archived[row] = true
	}
	if i := slices.IndexFunc(h.Log, func(row placed) bool { return !archived[row] }); i >= 0 {
		return fmt.Errorf("the archive lacks %+v", h.Log[i])
	} else if len(h.ArchivedLog) != len(h.Log) {
		return fmt.Errorf("the archive has %d rows, and the log %d", len(h.ArchivedLog), len(h.Log))
	}
	for name, table := range h.Tables {
		if !maps.Equal(h.ArchivedRows[name], table) {
			return fmt.Errorf("the archive of %s has %v, and the table %v", name, h.ArchivedRows[name], table)
		}
	}
	return nil
}
