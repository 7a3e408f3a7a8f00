package client

import (
	"slices"

	"github.com/tarnstore/tarn/log/batch"
)

// inherited is where a row went when its batch was divided.
type inherited struct {
	batch *outgoing
	row   int
}

// changes splits the rows of a table's batch, each with its op.
func (p *Producer) changes(b *outgoing) [][]byte {
	rows, data := make([][]byte, b.count), b.data[batch.HeaderSize:]
	for i := range rows {
		_, _, rest, _ := batch.NextChange(p.schema, data) // the schema has encoded it
		rows[i], data = data[:len(data)-len(rest)], rest
	}
	return rows
}

// divideLocked moves the rows of a batch that is surely not stored into new, sealed ones, by the
// number that each row is given. It returns them by number; the old batch is done.
func (p *Producer) divideLocked(b *outgoing, rows [][]byte, numbers []int) map[int]*outgoing {
	heirs, callOf := map[int]*outgoing{}, map[*outgoing]int{}
	b.went = make([]inherited, b.count)
	for i, number := range numbers {
		heir := heirs[number]
		if heir == nil {
			heir = &outgoing{data: p.bufferLocked(), portion: b.portion, sealed: true, watched: b.watched, expired: b.expired, done: make(chan struct{})}
			heirs[number], b.heirs = heir, append(b.heirs, heir)
		}
		if call := b.callOf(i); callOf[heir] != call {
			if callOf[heir] = call; heir.count > 0 {
				heir.calls = append(heir.calls, heir.count)
			}
		}
		b.went[i] = inherited{heir, heir.count}
		heir.data, heir.count, heir.weight = append(heir.data, rows[i]...), heir.count+1, heir.weight+len(rows[i])
	}
	for _, c := range b.callbacks {
		to := b.went[c.row]
		to.batch.callbacks, to.batch.weight = append(to.batch.callbacks, callback{to.row, c.done}), to.batch.weight+callbackBytes
	}
	b.data, b.stamped, b.callbacks = nil, nil, nil
	close(b.done)
	return heirs
}

// callOf numbers the calls that a batch's rows came from.
func (b *outgoing) callOf(row int) int {
	call, _ := slices.BinarySearch(b.calls, row+1)
	return call
}

// divideHead replaces the lane's oldest batch by its parts, in order. numberOf must rise
// from 0 without gaps.
func (l *lane) divideHead(b *outgoing, numberOf func(row int) int) {
	p, numbers := l.producer, make([]int, b.count)
	for i := range numbers {
		numbers[i] = numberOf(i)
	}
	rows := p.changes(b)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.divideLocked(b, rows, numbers)
	l.queue = slices.Concat(b.heirs, l.queue[1:])
}
