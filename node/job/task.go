package job

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tarnstore/tarn/node/sql/query"
)

// inboxMessages is how many batches may wait for a task, before their senders do.
const inboxMessages = 8

// message has one of its parts, beside the number of its flow.
type message struct {
	flow    int
	changes []query.Change
	marks   []mark // how far some partitions have been sent
	floor   *int64 // a watermark that idle partitions do not hold back

	barrier *barrier
	resume  chan<- struct{} // the barrier's sender waits here until it has come from all
}

type inbox struct {
	messages chan message
	spares   chan []query.Change // of messages that were handled
	senders  int
	waiting  []chan<- struct{}
}

func newInbox() *inbox {
	return &inbox{messages: make(chan message, inboxMessages), spares: make(chan []query.Change, inboxMessages)}
}

func (in *inbox) recycle(changes []query.Change) {
	if clear(changes); changes != nil {
		select {
		case in.spares <- changes[:0]:
		default:
		}
	}
}

// align reports whether a barrier has now come from every sender, and then lets them go on.
func (in *inbox) align(m message) bool {
	if in.waiting = append(in.waiting, m.resume); len(in.waiting) < in.senders {
		return false
	}
	for _, resume := range in.waiting {
		resume <- struct{}{}
	}
	in.waiting = in.waiting[:0]
	return true
}

// task is what readers, groupers and writers share.
type task struct {
	*run
	node    query.Node
	outlets []*outlet
	resumed chan struct{}
	aside   setAside
	held    int64 // its part of run.unsaved
}

func (r *run) newTask(node query.Node) *task {
	t := &task{run: r, node: node}
	for i, flow := range r.graph.Flows {
		if flow.From == node {
			o := &outlet{task: t, flow: flow, number: i, to: r.inboxes[flow.To], rows: &r.meters.flows[i].rows}
			o.runner, t.outlets = flow.NewRunner(o), append(t.outlets, o)
			o.to.senders++
		}
	}
	t.resumed = make(chan struct{}, len(t.outlets))
	r.tasks++
	r.meters.of(node).tasks.Add(1)
	return t
}

// hold counts bytes that the next checkpoint will free or publish.
func (t *task) hold(bytes int64) {
	if t.held += bytes; t.unsaved.Add(bytes) > unsavedBytesHurry {
		select {
		case t.hurry <- struct{}{}:
		default:
		}
	}
}

func (t *task) push(changes []query.Change) error {
	t.meters.of(t.node).rows.Add(int64(len(changes)))
	for _, o := range t.outlets {
		if err := o.runner.Push(changes); err != nil {
			return err
		}
	}
	return nil
}

func (t *task) send(to *inbox, m message) error {
	select {
	case to.messages <- m:
		return nil
	default:
	}
	defer t.meters.of(t.node).wait()()
	select {
	case to.messages <- m:
		return nil
	case <-t.ctx.Done():
		return t.ctx.Err()
	}
}

// consume hands an inbox's messages to handle, and its barriers, once aligned, to pass.
func (t *task) consume(handle func(message) error, pass func(*barrier) error) (err error) {
	for in := t.inboxes[t.node]; err == nil; {
		select {
		case m := <-in.messages:
			if m.barrier == nil {
				err = handle(m)
				in.recycle(m.changes)
			} else if in.align(m) {
				if err = pass(m.barrier); m.barrier.last {
					return err
				}
			}
		case <-t.ctx.Done():
			err = t.ctx.Err()
		}
	}
	return err
}

// pass sends a barrier on, has save add this task's part to it, and waits until no later row could overtake it.
func (t *task) pass(b *barrier, save func()) error {
	for _, o := range t.outlets {
		if err := t.send(o.to, message{barrier: b, resume: t.resumed}); err != nil {
			return err
		}
	}
	t.unsaved.Add(-t.held)
	t.held = 0
	b.mu.Lock()
	save()
	b.aside.take(&t.aside)
	if b.left--; b.left == 0 {
		close(b.passed)
	}
	b.mu.Unlock()
	defer t.meters.of(t.node).wait()()
	for range t.outlets {
		select {
		case <-t.resumed:
		case <-t.ctx.Done():
			return t.ctx.Err()
		}
	}
	return nil
}

// describe gives a change as its source had it, or else as a grouping did.
func (t *task) describe(c query.Change, cause string) reject {
	r := reject{micros: time.Now().UnixMicro(), reason: cause}
	switch o := c.Origin; {
	case o == nil:
		r.row = t.graph.Groupings[t.node.Index].Describe(c.Row)
	case o.Offset < 0:
		r.reason, r.row = fmt.Sprintf("%s (in %s)", cause, o.Source.FullName), query.DescribeRow(o.Row)
	default:
		r.reason, r.row = fmt.Sprintf("%s (at offset %d of %s, partition %d)", cause, o.Offset, o.Source.FullName, o.Partition), query.DescribeRow(o.Row)
	}
	return r
}

// refuse sets a row aside, or fails the job.
func (t *task) refuse(r reject) error {
	if !t.skips {
		return failure{errors.New(r.describe() + "; to set such rows aside, CREATE OR REPLACE the job WITH ('on-error' = 'skip')")}
	}
	t.aside.rejects = append(t.aside.rejects, r)
	t.hold(int64(len(r.reason) + len(r.row)))
	return nil
}

// outlet is a task's end of a flow. It implements query.Outlet.
type outlet struct {
	*task
	flow   *query.Flow
	number int // of the flow
	runner *query.Runner
	to     *inbox
	rows   *atomic.Int64
}

func (o *outlet) Emit(changes []query.Change) error {
	o.rows.Add(int64(len(changes)))
	var spare []query.Change
	select {
	case spare = <-o.to.spares:
	default:
	}
	return o.send(o.to, message{flow: o.number, changes: append(spare, changes...)})
}

func (o *outlet) Reject(c query.Change, cause error) error {
	return o.refuse(o.describe(c, cause.Error()))
}

func (o *outlet) Lookup(table *query.Dataset, keys [][]byte) ([][]byte, error) {
	rows, err := o.datasets[table.ID].Get(o.ctx, keys)
	return rows, about(table.FullName, err)
}
