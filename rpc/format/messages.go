package format

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/convert"
	"github.com/tarnstore/tarn/rpc/format/internal/debezium"
	"github.com/tarnstore/tarn/rpc/format/internal/jsontext"
)

// Messages reads JSON rows, or Debezium's events, that each come framed by themselves. None bears on
// how another is read, since their batching is chance.
type Messages struct {
	target  *target
	decode  func(string) error
	deletes *eventDecoder
}

func messageInput(events bool) Input {
	in := Input{Name: "the records", Options: Options{"format": formatJSONL}, Notify: func(string) {}}
	in.Flag = func(name, value string) string { return "tarn write's " + CommandFlag(name, value) }
	if events {
		in.Options["format"] = formatDebezium
	}
	return in
}

// NewMessages is cheap enough to call for each batch.
func NewMessages(t Target, events bool) *Messages {
	f := NewFile(messageInput(events))
	f.habits.Look = func(func() bool, bool) error { return nil } // no other message may be looked at
	if events {
		f.habits.Origin = convert.Events
	}
	m := &Messages{target: f.aim(t)}
	m.decode = newJSONDecoder(m.target, events, new(debezium.Schemas))
	return m
}

// Read returns a message's changes, which are valid until the next call. It may fail with ErrNewColumn.
func (m *Messages) Read(value []byte) ([]Change, error) {
	text := string(bytes.TrimSpace(bytes.TrimPrefix(value, []byte("\uFEFF"))))
	switch {
	case text == "":
		return nil, errors.New("the value is empty")
	case text[0] == 0:
		return nil, errors.New("the value starts with a zero byte, as for a schema registry; it must be plain JSON")
	case !utf8.ValidString(text):
		return nil, errors.New("the value is not UTF-8, and must be JSON")
	}
	return m.changes(m.decode, text)
}

func (m *Messages) changes(decode func(string) error, text string) ([]Change, error) {
	t := m.target
	t.changes, t.buffer = t.changes[:0], t.buffer[:0]
	t.habits.Forget()
	err := decode(text)
	return t.changes, err
}

// Delete is Read for a message with no value. Its key is an object of the key's columns, or the text of a lone one.
func (m *Messages) Delete(key []byte) ([]Change, error) {
	t := m.target
	switch {
	case !t.isTable():
		return nil, errors.New("the value is null, and only a table takes deletes")
	case key == nil:
		return nil, errors.New("the value is null, and there is no key to delete")
	case len(t.Sequence) > 0 || t.OpColumn != "":
		return nil, errors.New(`a null value has nothing for the table's sequence.field or rowkind.field; send the row, with "_op": "-D"`)
	case m.deletes == nil:
		m.deletes = newEventDecoder(t, new(debezium.Schemas))
	}
	object, err := m.keyObject(key)
	if err != nil {
		return nil, err
	}
	return m.changes(m.deletes.decode, `{"op":"d","before":`+object+`}`)
}

func (m *Messages) keyObject(key []byte) (string, error) {
	t, object := m.target, strings.TrimSpace(string(key))
	first, named := t.Columns[t.Key[0]], false
	var schema, payload string
	if strings.HasPrefix(object, "{") && utf8.ValidString(object) && json.Valid(key) {
		_ = jsontext.Each(object, func(name, value string) error { // it is valid
			if named = named || strings.EqualFold(name, first.Name); name == "schema" {
				schema = value
			} else if name == "payload" {
				payload = value
			}
			return nil
		})
	}
	if !named && schema != "" && payload != "" {
		return "", errors.New("the value is null, and the key is in Kafka Connect's envelope; set key.converter.schemas.enable=false")
	}
	text := string(key)
	switch {
	case named:
		return object, nil
	case len(t.Key) > 1:
		return "", errors.New("the value is null, so the key must be a JSON object of the primary key's columns")
	case first.Type.Kind == row.KindBinary:
		text = base64.StdEncoding.EncodeToString(key)
	case !utf8.Valid(key):
		return "", errors.New("the value is null, and the key is not UTF-8")
	}
	encoded, err := json.Marshal(map[string]string{first.Name: text})
	return string(encoded), err
}

// MissingFrom is File.Missing for messages, one a line.
func MissingFrom(t Target, events bool, lines []byte) ([]Addition, error) {
	in := messageInput(events)
	in.Size, in.Open = int64(len(lines)), func(string) (io.Reader, error) { return bytes.NewReader(lines), nil }
	f := NewFile(in)
	defer f.Close()
	return f.Missing(t)
}
