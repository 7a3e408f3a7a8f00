package merge_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/bucket/spec"
	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// words is the rest of a list of columns in SQL, without its punctuation but for ">".
type words []string

var wordForm = regexp.MustCompile(`\w+|>`)

func parseFields(sql string) []row.Field {
	w := words(wordForm.FindAllString(sql, -1))
	return w.fields()
}

func (w *words) next() string {
	word := (*w)[0]
	*w = (*w)[1:]
	return word
}

func (w *words) skip(word string) bool { return len(*w) > 0 && (*w)[0] == word && w.next() != "" }

func (w *words) fields() (fields []row.Field) {
	for len(*w) > 0 && !w.skip(">") {
		fields = append(fields, row.Field{Name: w.next(), Type: *w.typ()})
	}
	return fields
}

func (w *words) typ() *row.Type {
	t := &row.Type{Kind: row.KindBoolean}
	for name := w.next(); t.Kind.String() != name; {
		t.Kind++
	}
	switch t.Kind {
	case row.KindDecimal:
		t.Precision, t.Scale = must(strconv.Atoi(w.next())), must(strconv.Atoi(w.next()))
	case row.KindTimestamp:
		t.Precision = 6
	case row.KindMap:
		t.Key = w.typ()
		fallthrough
	case row.KindArray:
		t.Elem = w.typ()
		w.next()
	case row.KindStruct:
		t.Fields = w.fields()
	}
	t.NotNull = w.skip("NOT") && w.skip("NULL")
	return t
}

// table has a key column k before the given ones. Tests use one key, and leave it out.
type table struct{ *spec.Table }

// newTable takes options as name=value, apart by spaces. A leading dot stands for "fields.".
func newTable(columns, options string) table {
	var parsed []spec.Option
	for _, option := range strings.Fields(options) {
		name, value, _ := strings.Cut(option, "=")
		if name[0] == '.' {
			name = "fields" + name
		}
		parsed = append(parsed, spec.Option{Name: name, Value: value})
	}
	schema, d, _, err := spec.Define(parseFields("k INT, "+columns), []string{"k"}, nil, parsed, 1)
	return table{must(spec.Compile(must(schema, err), d))}
}

// values encodes JSON values that are apart by commas.
func (t table) values(list string) [][]byte {
	var items []json.RawMessage
	must(0, json.Unmarshal([]byte("[1,"+list+"]"), &items))
	object := map[string]json.RawMessage{}
	for i, item := range items {
		object[t.Fields[i].Name] = item
	}
	values, _ := cell.Split(nil, t.Fields, must(t.Schema.AppendJSON(nil, must(json.Marshal(object)))))
	return values
}

// show prints a row as values takes it, or else the status.
func (t table) show(s merge.State) string {
	if s.Status != merge.Live {
		return [...]string{merge.Absent: "absent", merge.Tombstone: "tombstone", merge.Hidden: "hidden"}[s.Status]
	}
	must(0, t.Schema.Check(s.Row, 1))
	r, _, _ := t.Schema.Next(s.Row)
	var object map[string]json.RawMessage
	must(0, json.Unmarshal(r.AppendJSON(nil), &object))
	var items []string
	for _, f := range t.Fields[1:] {
		items = append(items, string(object[f.Name]))
	}
	return strings.Join(items, ", ")
}

// apply takes a record such as `+I 1, "a"`, or UPDATE and a row, or DELETE.
func (t table) apply(f *merge.Folder, step string) error {
	verb, list, _ := strings.Cut(step, " ")
	if verb == "UPDATE" || verb == "DELETE" {
		if f.Status() == merge.Live && verb == "UPDATE" {
			f.Replace(t.values(list))
		} else if f.Status() == merge.Live {
			f.Remove()
		}
		return nil
	}
	values := t.values(list)
	op, keep, err := t.Engine.Resolve(must(row.ParseOp(verb)), values)
	if !keep {
		return err
	}
	return f.Add(op, values)
}

// fold applies steps as one batch, and returns a copy of the state.
func (t table) fold(f *merge.Folder, from merge.State, steps ...string) (merge.State, error) {
	must(0, f.Load(from))
	for _, step := range steps {
		if err := t.apply(f, step); err != nil {
			return merge.State{}, err
		}
	}
	s, err := f.State()
	return merge.State{Status: s.Status, Row: bytes.Clone(s.Row), Memory: bytes.Clone(s.Memory)}, err
}

func describe(s merge.State) string { return fmt.Sprintf("%d %x %x", s.Status, s.Row, s.Memory) }
