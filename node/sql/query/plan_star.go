package query

import (
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

func (p *planner) expandStars(items []syntax.SelectItem) (expanded []syntax.SelectItem, err error) {
	for _, item := range items {
		if star, isStar := item.Value.(*syntax.Star); !isStar {
			expanded = append(expanded, item)
		} else if expanded, err = p.appendStar(expanded, star); err != nil {
			return nil, err
		}
		if len(expanded) > row.ColumnsMax+len(placeColumns) {
			return nil, syntax.Errorf(item.Value.Position(), "more results than the limit of %d", row.ColumnsMax)
		}
	}
	return expanded, nil
}

func (p *planner) appendStar(items []syntax.SelectItem, star *syntax.Star) ([]syntax.SelectItem, error) {
	if len(p.columns) == 0 {
		return nil, syntax.Errorf(star.Pos, "* needs a FROM")
	}
	relations := p.relations
	if star.Qualifier != "" {
		i := p.compiler.Relation(strings.Join(append([]string{star.Qualifier}, star.Fields...), "."))
		if i < 0 {
			return p.appendFields(items, star)
		}
		relations = relations[i : i+1]
	}
	for _, r := range relations {
		for _, name := range r.starred {
			column := &syntax.Field{Pos: star.Pos, Value: &syntax.ColumnRef{Pos: star.Pos, Name: r.qualifier}, Name: name}
			items = append(items, syntax.SelectItem{Value: column})
		}
	}
	return items, nil
}

// appendFields expands the star of a STRUCT.
func (p *planner) appendFields(items []syntax.SelectItem, star *syntax.Star) ([]syntax.SelectItem, error) {
	var value syntax.Expr = &syntax.ColumnRef{Pos: star.Pos, Name: star.Qualifier}
	for _, name := range star.Fields {
		value = &syntax.Field{Pos: star.Pos, Value: value, Name: name}
	}
	e, err := p.compiler.Compile(value)
	switch {
	case err != nil && star.Fields == nil:
		return nil, syntax.Errorf(star.Pos, "%q is not the name or alias in FROM", syntax.Excerpt(star.Qualifier))
	case err != nil:
		return nil, err
	case e.Type.Kind != row.KindStruct:
		return nil, syntax.Errorf(star.Pos, "%s has no fields for .* to list; only a STRUCT has", e)
	}
	for _, field := range e.Type.Fields {
		// Unlike s.name, s['name'] cannot be taken for a column of a table called s.
		key := &syntax.String{Pos: star.Pos, Value: field.Name}
		items = append(items, syntax.SelectItem{
			Value: &syntax.Index{Pos: star.Pos, Value: value, Key: key}, Alias: &syntax.Ident{Pos: star.Pos, Name: field.Name},
		})
	}
	return items, nil
}
