package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
)

// optionsMax leaves room for several options on each column of the widest table.
const optionsMax = 5 * row.ColumnsMax

// known is an option's name, understood.
type known struct {
	rule               // its name is the stored spelling
	fields []row.Field // those that the value may name
	tuning bool        // it tunes Paimon's files, and has no effect
}

// given is a statement's options, each checked on its own, by their stored names.
type given struct {
	values    map[string]string
	spellings map[string]string
	known     map[string]known
}

func readOptions(schema *row.Schema, options []Option) (given, error) {
	g := given{values: map[string]string{}, spellings: map[string]string{}, known: map[string]known{}}
	if len(options) > optionsMax {
		return g, fmt.Errorf("%d options are over the limit of %d", len(options), optionsMax)
	}
	fields := schema.Fields()
	for _, o := range options {
		if !utf8.ValidString(o.Name) || !utf8.ValidString(o.Value) {
			return g, refuse(strings.ToValidUTF8(o.Name, "?"), "its name and value must be UTF-8")
		}
		k, err := readName(fields, o.Name)
		if err != nil {
			return g, &OptionError{Name: o.Name, Err: err}
		}
		value, err := k.form(o.Value, k.fields)
		if err != nil {
			return g, refuse(o.Name, "it cannot be %.100q: %w", o.Value, err)
		}
		if earlier, twice := g.values[k.name]; twice && earlier != value {
			return g, refuse(o.Name, "it is given twice, as %.100q and %.100q", earlier, value)
		}
		g.values[k.name], g.spellings[k.name], g.known[k.name] = value, o.Name, k
	}
	return g, nil
}

func (g given) names() []string { return slices.Sorted(maps.Keys(g.known)) }

// respell makes an error name its option as the statement did.
func (g given) respell(err error) error {
	if e, ok := errors.AsType[*OptionError](err); ok && g.spellings[e.Name] != "" {
		e.Name = g.spellings[e.Name]
	}
	return err
}

func readName(fields []row.Field, typed string) (known, error) {
	name := fold(typed)
	if current, old := oldNames[name]; old {
		name = current
	}
	if r, ok := findRule(tableRules, name); ok {
		return known{rule: r, fields: fields}, nil
	}
	if rest, ok := strings.CutPrefix(name, fieldsPrefix); ok && strings.Contains(rest, ".") {
		_, rest, _ = strings.Cut(strings.TrimSpace(typed), ".")
		dot := strings.LastIndexByte(rest, '.')
		return readColumnName(fields, rest[:dot], strings.ToLower(rest[dot+1:]))
	}
	for _, r := range refused {
		if matches(r.pattern, name) {
			return known{}, errors.New(r.reason)
		}
	}
	// Tuning options are matched by their start, which a typo for a real option may share.
	nearReal := suggest.Nearest(name, ruleNames(tableRules)) != ""
	if !nearReal && len(name) <= textBytesMax && slices.ContainsFunc(tuning, func(p string) bool { return matches(p, name) }) {
		return known{rule: rule{name: name, form: text}, tuning: true}, nil
	}
	return known{}, unknownOption(name)
}

func readColumnName(fields []row.Field, subject, suffix string) (known, error) {
	r, ok := findRule(columnRules, suffix)
	switch {
	case suffix == "stats-mode":
		r = rule{form: text}
	case suffix == "default-value":
		return known{}, errors.New("default values are not supported: a column that a record lacks is null")
	case !ok:
		return known{}, unknownColumnOption(subject, suffix)
	}
	names := []string{unquote(subject)}
	if suffix == optGroup && position(fields, subject) < 0 {
		names = splitNames(subject)
	}
	columns, err := findColumns(fields, names)
	if err != nil {
		return known{}, err
	}
	r.name = fieldsPrefix + joinNames(namesOf(fields, columns)) + "." + suffix
	if suffix == optNestedKey || suffix == optNestedSequence {
		fields = elementFields(&fields[columns[0]].Type)
	}
	return known{rule: r, fields: fields, tuning: !ok}, nil
}

func elementFields(t *row.Type) []row.Field {
	if t.Kind != row.KindArray {
		return nil
	}
	return t.Elem.Fields
}

func unknownOption(name string) error {
	candidates := slices.Concat(ruleNames(tableRules), DatasetOptions, slices.Sorted(maps.Keys(oldNames)))
	if parts := strings.Split(name, "."); len(parts) > 1 {
		// Perhaps it is a column's option, with "fields." mistyped or left out.
		for _, suffix := range ruleNames(columnRules) {
			candidates = append(candidates, fieldsPrefix+parts[len(parts)-2]+"."+suffix)
		}
	}
	for _, pattern := range tuning {
		if !strings.HasSuffix(pattern, "*") {
			candidates = append(candidates, pattern)
		}
	}
	hint := suggest.Hint(name, candidates)
	if hint == "" {
		hint = suggest.Hint(fieldsPrefix+name, candidates)
	}
	if hint == "" {
		hint = hintByPart(name, ruleNames(tableRules))
	}
	return fmt.Errorf("unknown option%s", hint)
}

func unknownColumnOption(subject, suffix string) error {
	suffixes := ruleNames(columnRules)
	nearest := suggest.Nearest(suffix, suffixes)
	if nearest == "" {
		return fmt.Errorf("unknown option; after a column's name comes one of %s", strings.Join(suffixes, ", "))
	}
	return fmt.Errorf("unknown option; did you mean %.200q?", fieldsPrefix+subject+"."+nearest)
}

// hintByPart suggests the first option of which name is a sizeable part, as "engine" is.
func hintByPart(name string, options []string) string {
	for _, option := range options {
		if len(name) > 4 && strings.Contains(option, name) {
			return suggest.Hint(option, options)
		}
	}
	return ""
}
