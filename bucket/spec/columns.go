package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
)

// splitNames splits a comma list, and keeps any spaces. Backticks may quote a name.
func splitNames(list string) []string {
	names := splitOutsideQuotes(list)
	for i, name := range names {
		names[i] = unquote(name)
	}
	return names
}

func splitOutsideQuotes(list string) (parts []string) {
	start, quoted := 0, false
	for i := range len(list) {
		if list[i] == '`' && (quoted || strings.Trim(list[start:i], " ") == "" || list[i-1] == '`') {
			quoted = !quoted
		} else if list[i] == ',' && !quoted {
			parts, start = append(parts, list[start:i]), i+1
		}
	}
	return append(parts, list[start:])
}

func unquote(name string) string {
	if len(name) < 2 || name[0] != '`' || name[len(name)-1] != '`' {
		return name
	}
	return strings.ReplaceAll(name[1:len(name)-1], "``", "`")
}

// joinNames reverses splitNames.
func joinNames(names []string) string {
	parts := slices.Clone(names)
	for i, name := range parts {
		if strings.ContainsAny(name, ",`") || name != strings.TrimSpace(name) {
			parts[i] = row.QuoteName(name)
		}
	}
	return strings.Join(parts, ",")
}

func namesOf(fields []row.Field, columns []int) (names []string) {
	for _, i := range columns {
		names = append(names, fields[i].Name)
	}
	return names
}

// position returns where the named field is, or -1. It folds case as a schema does.
func position(fields []row.Field, name string) int {
	if i := slices.IndexFunc(fields, func(f row.Field) bool { return f.Name == name }); i >= 0 {
		return i
	}
	name = strings.ToLower(name)
	return slices.IndexFunc(fields, func(f row.Field) bool { return strings.ToLower(f.Name) == name })
}

func findColumn(fields []row.Field, name string) (int, error) {
	if i := position(fields, name); i >= 0 {
		return i, nil
	}
	if position(fields, strings.TrimSpace(name)) >= 0 {
		return 0, fmt.Errorf("there is no column %.100q; leave out the spaces around the name", name)
	}
	names := make([]string, len(fields))
	for i, f := range fields {
		inside := strings.HasPrefix(strings.ToLower(name), strings.ToLower(f.Name)+".")
		if names[i] = f.Name; inside && f.Type.Kind == row.KindStruct {
			return 0, fmt.Errorf("%.100q is inside the STRUCT column %q, and only a whole column can be named", name, f.Name)
		}
	}
	return 0, fmt.Errorf("there is no column %.100q%s", name, suggest.Hint(name, names))
}

func findColumns(fields []row.Field, names []string) (columns []int, err error) {
	for _, name := range names {
		if name == "" {
			return nil, errors.New("a column name is missing")
		}
		i, err := findColumn(fields, name)
		if err != nil {
			return nil, err
		}
		if slices.Contains(columns, i) {
			return nil, fmt.Errorf("column %q is named twice", fields[i].Name)
		}
		columns = append(columns, i)
	}
	return columns, nil
}

func checkScalar(fields []row.Field, columns []int) error {
	for _, i := range columns {
		if f := fields[i]; f.Type.Kind >= row.KindArray {
			return fmt.Errorf("column %q has the type %s, and an ARRAY, MAP or STRUCT cannot be used here", f.Name, f.Type.Kind)
		}
	}
	return nil
}

// without returns the columns that are not among others, in their order.
func without(columns, others []int) []int {
	return slices.DeleteFunc(slices.Clone(columns), func(i int) bool { return slices.Contains(others, i) })
}
