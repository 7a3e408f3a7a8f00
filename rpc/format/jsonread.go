package format

import (
	"cmp"
	"fmt"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/rpc/format/internal/chars"
	"github.com/tarnstore/tarn/rpc/format/internal/convert"
	"github.com/tarnstore/tarn/rpc/format/internal/debezium"
	"github.com/tarnstore/tarn/rpc/format/internal/guess"
	"github.com/tarnstore/tarn/rpc/format/internal/jsontext"
)

// jsonRecords are rows or events, as lines, in an array or pretty-printed.
type jsonRecords struct {
	jsontext.Scanner
	events  bool
	schemas debezium.Schemas
}

func (f *File) openJSON(start chars.Cursor) records {
	if f.format == formatDebezium {
		f.habits.Origin = convert.Events
	}
	return &jsonRecords{Scanner: jsontext.Scanner{Cursor: start}, events: f.format == formatDebezium}
}

func (j *jsonRecords) next() error                       { return j.Next() }
func (j *jsonRecords) again()                            { j.Again() }
func (j *jsonRecords) place() Place                      { return Place{Line: j.Line, offset: j.Offset} }
func (j *jsonRecords) raw() []byte                       { return []byte(j.Raw) }
func (j *jsonRecords) describe(*guess.Row) (bool, error) { return true, nil }

func (j *jsonRecords) ahead(reach chars.Reach) records {
	return &jsonRecords{Scanner: j.Fork(reach), events: j.events}
}

// observe passes over broken JSON, which is found when the row is read.
func (j *jsonRecords) observe(g *guess.Row) error {
	if j.Reconsider(); j.events {
		return j.observeEvent(g)
	}
	return observeObject(g, j.Raw)
}

func observeObject(g *guess.Row, object string) (failure error) {
	if object == "" || object[0] != '{' || jsontext.Each(object, func(_, _ string) error { return nil }) != nil {
		return nil
	}
	return jsontext.Each(object, func(name, value string) error {
		column, err := g.Column(name)
		if err != nil {
			return err
		}
		return column.JSON(value)
	})
}

// newJSONDecoder returns what adds the changes of one row, or one event, to the target's.
func newJSONDecoder(t *target, events bool, schemas *debezium.Schemas) func(text string) error {
	if events {
		return newEventDecoder(t, schemas).decode
	}
	return (&objectDecoder{members: newMembers(t), literal: t.habits.Literal()}).decode
}

func (j *jsonRecords) decoder(t *target) (func() error, error) {
	decode := newJSONDecoder(t, j.events, &j.schemas)
	return func() error {
		if reason, _, rejected := cutReason(j.Raw); rejected {
			if err := t.habits.Recall(reason); err != nil {
				return err
			}
		}
		err := decode(j.Raw)
		if err != nil && j.Reconsider() {
			t.changes, t.buffer = t.changes[:0], t.buffer[:0]
			err = decode(j.Raw)
		}
		return err
	}, nil
}

// members are an object's values, by column.
type members struct {
	target *target
	values []string // empty for one that is missing
	names  []string // as written
	op     string
}

func newMembers(t *target) members {
	return members{target: t, values: make([]string, len(t.Columns)), names: make([]string, len(t.Columns))}
}

// take may leave out the members that are no column.
func (m *members) take(object string, strict bool) error {
	if clear(m.values); object[0] != '{' {
		return fmt.Errorf("a row must be a JSON object, not %.80q", object)
	}
	t, next := m.target, 0
	var unknown error
	m.op = ""
	err := jsontext.Each(object, func(name, value string) error {
		at := next
		if at == len(m.values) || name != m.names[at] || name == "" {
			at = t.member(name)
		}
		switch {
		case at == opColumn && m.op != "", at >= 0 && m.values[at] != "":
			return fmt.Errorf("duplicate column %.80q", name)
		case at == opColumn:
			m.op = value
		case at == unknownColumn && strict && unknown == nil && (!t.AddColumns || !absent(value)):
			unknown = t.unknown(name, "")
		case at >= 0:
			m.values[at], m.names[at], next = value, name, at+1
		}
		return nil
	})
	return cmp.Or(err, unknown)
}

type objectDecoder struct {
	members
	literal bool // no row so far has needed more than package row reads by itself
}

func (d *objectDecoder) decode(object string) (err error) {
	t := d.target
	if d.literal {
		if dst, err := cell.AppendObject(t.buffer, t.Schema, object); err == nil {
			return t.store(0, dst)
		}
	}
	if err := d.take(object, true); err != nil {
		return err
	}
	var opText string
	if d.op != "" && d.op != jsontext.Null {
		if opText, _ = jsontext.Unquote(d.op); opText == "" {
			opText = d.op
		}
	}
	op, err := parseOp(opText)
	dst := t.buffer
	for i := 0; i < len(d.values) && err == nil; i++ {
		dst, err = t.Columns[i].AppendJSON(dst, cmp.Or(d.values[i], jsontext.Null), nil)
	}
	if err != nil {
		return err
	}
	d.literal = false
	return t.store(op, dst)
}

// resemblesEvents goes by the first value that says anything, unless the target has an event's own fields.
func resemblesEvents(at chars.Cursor, t *target) bool {
	has := func(name string) bool { return t != nil && t.Exactly(name) >= 0 }
	if has("after") || has("payload") && has("schema") {
		return false
	}
	idleIsRow := has("ts_ms") || has("status") || has("ddl")
	first := jsontext.Scanner{Cursor: at.Ahead(chars.Reach{Offset: lookBytes})}
	for first.Next() == nil {
		first.Reconsider()
		switch e, err := debezium.Parse(first.Raw); {
		case first.Raw == jsontext.Null, first.Raw == `{"schema":null,"payload":null}`: // a tombstone
		case err != nil || e.Op != debezium.Idle || idleIsRow:
			return debezium.Resembles(first.Raw)
		case t != nil && debezium.SurelyIdle(first.Raw):
			return true
		default:
			first.Cursor = first.Ahead(reachFrom(0, true))
		}
	}
	return false
}
