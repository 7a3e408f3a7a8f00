// Package debezium takes apart the change events that Debezium writes through Kafka Connect's JSON converter.
// It is not public API.
package debezium

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tarnstore/tarn/rpc/format/internal/jsontext"
)

// The ops. Idle is for what is about no table: a tombstone, a heartbeat, a transaction's bounds, a message or DDL.
const (
	Read, Create, Update, Delete, Truncate, Idle = 'r', 'c', 'u', 'd', 't', 0
)

// Event has its parts as JSON, and "" for those that are missing or null.
type Event struct {
	Op            byte
	Before, After string
	Schema        string
	payload       string
	source        string
}

// unwrapped takes off the schema envelope, if there is one.
func unwrapped(object string) string {
	if payload := jsontext.Member(object, "payload"); payload != "" && jsontext.Member(object, "schema") != "" {
		return payload
	}
	return object
}

// Resembles reports whether an object is likely to be an event that changes rows.
func Resembles(object string) bool {
	object = unwrapped(object)
	has := func(name string) bool { return jsontext.Member(object, name) != "" }
	op := jsontext.Member(object, "op")
	return len(op) == len(`"c"`) && (has("before") || has("after") || op == `"t"` && has("source"))
}

// SurelyIdle takes an object that Parse finds Idle. It is false for one that could as well be an
// ordinary row, with a column called op, status or ddl.
func SurelyIdle(object string) bool {
	object = unwrapped(object)
	has := func(name string) bool { return jsontext.Member(object, name) != "" }
	heartbeat := !has("op") && !has("status") && !has("ddl") && !has("tableChanges")
	return heartbeat || has("event_count") || strings.HasPrefix(jsontext.Member(object, "source"), "{")
}

// Parse takes an event with or without its schema envelope.
func Parse(text string) (Event, error) { return parse(text, true) }

func parse(text string, outermost bool) (e Event, _ error) {
	if text == jsontext.Null {
		return e, nil
	} else if text[0] != '{' {
		return e, fmt.Errorf("a Debezium event must be a JSON object or null, not %.80q", text)
	}
	var op, payload string
	members, idle := 0, false
	err := jsontext.Each(text, func(name, value string) error {
		if members++; value == jsontext.Null && name != "payload" {
			return nil
		}
		switch name {
		case "op":
			op = value
		case "before":
			e.Before = value
		case "after":
			e.After = value
		case "source":
			e.source = value
		case "schema":
			e.Schema = value
		case "payload":
			payload = value
		case "status":
			idle = value == `"BEGIN"` || value == `"END"`
		case "ddl", "tableChanges":
			idle = true
		}
		return nil
	})
	switch e.payload = text; {
	case err != nil:
		return e, err
	case op == "" && payload != "" && outermost:
		inner, err := parse(payload, false)
		inner.Schema = e.Schema
		return inner, err
	case op == `"m"`, op == "" && e.Before+e.After == "" && (idle || members == 1 && e.At("ts_ms") != ""):
		return Event{}, nil
	case op == "":
		return e, errors.New(`it is no Debezium event: it has no "op"`)
	case len(op) != len(`"c"`) || op[0] != '"' || !strings.ContainsAny(op[1:2], "rcudt"):
		return e, fmt.Errorf(`the event's "op" is %.80s, and must be "r", "c", "u", "d" or "t"`, op)
	}
	e.Op = op[1]
	return e, e.check()
}

func (e *Event) check() error {
	for _, image := range []string{e.Before, e.After} {
		if image != "" && image[0] != '{' {
			return fmt.Errorf(`the event's "before" and "after" must be objects or null, not %.80s`, image)
		}
	}
	switch {
	case e.Op == Delete && e.Before == "":
		return errors.New(`the event names no row: it deletes, and its "before" is null; give the source table a primary key or REPLICA IDENTITY FULL`)
	case e.Op != Delete && e.Op != Truncate && e.After == "":
		return errors.New(`the event names no row: its "after" is null`)
	}
	return nil
}

// At returns the value at a path such as source.lsn.
func (e *Event) At(path string) string {
	value := e.payload
	if rest, found := strings.CutPrefix(path, "source."); found {
		value, path = e.source, rest
	}
	for step := range strings.SplitSeq(path, ".") {
		value = jsontext.Member(value, step)
	}
	return value
}
