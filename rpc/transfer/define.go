package transfer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/format"
)

// create uses a dataset that exists as it is, so that a command can be run again.
func (u *Upload) create() error {
	if _, err := u.client.Dataset(u.reading, u.plan.Dataset); err == nil {
		return u.reuse()
	} else if !errors.Is(err, client.ErrNotFound) {
		return err
	}
	target, err := u.infer()
	if err != nil {
		return u.inInput(err)
	} else if err := u.rehearse(target); err != nil {
		return fmt.Errorf("%w\nnothing was created or stored", err)
	}
	var items, key []string
	fields := target.Schema.Fields()
	for _, f := range fields {
		items = append(items, row.QuoteName(f.Name)+" "+f.Type.String())
	}
	for _, i := range target.Key {
		key = append(key, row.QuoteName(fields[i].Name))
	}
	if key != nil {
		items = append(items, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
	}
	err = u.define(fmt.Sprintf("CREATE %s (\n  %s\n)", subject(u.plan.Dataset, target), strings.Join(items, ",\n  ")))
	if errors.Is(err, client.ErrExists) {
		u.checked = false
		return u.reuse()
	}
	return err
}

func (u *Upload) infer() (t format.Target, _ error) {
	fields, err := u.file.Infer()
	if err != nil {
		return t, err
	}
	var names []string
	for _, f := range fields {
		names = append(names, f.Name)
	}
	for _, name := range u.plan.PrimaryKey {
		at := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
		if at < 0 {
			at = slices.IndexFunc(names, func(other string) bool { return sameName(other, name) })
		}
		if at < 0 {
			return t, fmt.Errorf("there is no column %q for the key%s", name, suggest.Hint(name, names))
		}
		t.Key, t.Changelog, fields[at].Type.NotNull = append(t.Key, at), "none", true
	}
	t.Inferred = true
	t.Schema, err = row.NewSchema(fields)
	return t, err
}

func sameName(column, given string) bool {
	given = strings.TrimSpace(given)
	return format.Fold(column) == format.Fold(given) || strings.EqualFold("`"+column+"`", given)
}

func (u *Upload) reuse() error {
	if len(u.plan.PrimaryKey) > 0 {
		table, err := u.client.Table(u.reading, u.plan.Dataset)
		if err != nil {
			return fmt.Errorf("%s exists already: %w", u.plan.Dataset, err)
		} else if !slices.EqualFunc(table.Key.Fields(), u.plan.PrimaryKey, func(f row.Field, name string) bool { return sameName(f.Name, name) }) {
			return fmt.Errorf("%s exists already, with another primary key", u.plan.Dataset)
		}
	}
	u.input.Notify(u.plan.Dataset + " exists already, and keeps its columns")
	return nil
}

// QuoteDataset spells [database.]name[@branch] for a statement.
func QuoteDataset(dataset string) string {
	name, branch, branched := strings.Cut(strings.ReplaceAll(dataset, "`", ""), "@")
	parts := strings.SplitN(name, ".", 2)
	for i, part := range parts {
		parts[i] = row.QuoteName(part)
	}
	if name = strings.Join(parts, "."); branched {
		name += "@" + row.QuoteName(branch)
	}
	return name
}

func subject(dataset string, t format.Target) string {
	if t.Changelog == "" {
		return "STREAM " + QuoteDataset(dataset)
	}
	return "TABLE " + QuoteDataset(dataset)
}

// AddColumns returns the statement that gives a dataset what it lacks.
func AddColumns(dataset string, t format.Target, missing []format.Addition) string {
	var items []string
	for _, m := range missing {
		var path []string
		for _, name := range m.Path {
			path = append(path, row.QuoteName(name))
		}
		items = append(items, strings.Join(path, ".")+" "+m.Type.String())
	}
	return fmt.Sprintf("ALTER %s ADD COLUMNS IF NOT EXISTS (%s)", subject(dataset, t), strings.Join(items, ", "))
}

func (u *Upload) define(sql string) error {
	results, err := u.client.Exec(u.reading, sql)
	if err != nil {
		return err
	}
	u.plan.Defined(sql)
	for _, result := range results {
		for _, notice := range result.Notices {
			u.input.Notify(notice)
		}
	}
	return nil
}

// grow adds the columns that the input has brought, and goes on with a producer that has them.
func (u *Upload) grow() error {
	missing, err := u.file.Missing(u.target)
	if err != nil {
		return u.inInput(err)
	} else if len(missing) == 0 { // what is new cannot be a column, so its row is bad
		u.target.AddColumns = false
		return nil
	}
	grown, err := withAdditions(u.target, missing)
	if err != nil {
		return u.inInput(fmt.Errorf("adding its new columns: %w", err))
	} else if err := u.rehearse(grown); err != nil {
		return err
	}
	before, producer := u.target.Schema, u.producer
	u.producer, u.checked = nil, false // another writer may have added a column first, with another type
	if err := producer.Close(u.reading); err != nil {
		return err
	}
	if err := u.define(AddColumns(u.plan.Dataset, u.target, missing)); err != nil {
		return err
	}
	if err := u.connect(); err != nil {
		return err
	}
	if u.target.Schema.HighestID() > before.HighestID() {
		return nil
	} else if direct.Replaying(u.producer) { // the key has kept its old schema
		return fmt.Errorf("idempotency key %q was already used for rows with other columns: %w", u.plan.IdempotencyKey, client.ErrConflict)
	}
	u.target.AddColumns = false
	return nil
}

func withAdditions(t format.Target, missing []format.Addition) (_ format.Target, err error) {
	old := t.Schema.Fields()
	whole := row.Type{Fields: t.Schema.Fields()}
	for _, m := range missing {
		parent, last := &whole, len(m.Path)-1
		for _, name := range m.Path[:last] {
			parent = &parent.Fields[slices.IndexFunc(parent.Fields, func(f row.Field) bool { return f.Name == name })].Type
		}
		parent.Fields = append(parent.Fields, row.Field{Name: m.Path[last], Type: m.Type})
	}
	if t.Schema, err = row.NewSchema(whole.Fields); err != nil {
		return t, err
	}
	paths := map[uint32]string{}
	for i, f := range t.Schema.Fields()[:len(old)] {
		paths[uint32(f.ID)] = t.Metadata[uint32(old[i].ID)]
	}
	t.Metadata, t.AddColumns = paths, false
	return t, nil
}
