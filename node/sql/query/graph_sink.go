package query

import (
	"slices"

	"github.com/tarnstore/tarn/bucket/merge"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// fit decides how a path's updates reach a sink, or refuses one that they would leave wrong.
func (g *graphing) fit(p *path, sink *Dataset) error {
	if !p.updates {
		return nil
	}
	var grouping *Grouping
	if p.From.Role == Groups {
		grouping = g.Groupings[p.From.Index]
	}
	appends := sink.Stream || sink.Engine.Kind() == merge.FirstRow || sink.Engine.OpColumn() >= 0
	switch {
	case appends && grouping != nil && grouping.Closes:
		grouping.Final, grouping.Signature = true, digest(grouping.Signature, "final")
		return nil
	case appends && grouping == nil && p.paired && g.Sources[p.From.Index].Engine.Kind() == merge.FirstRow:
		p.appends = true
		return nil
	case sink.Stream && grouping != nil:
		return syntax.Errorf(p.pos, "the results of this GROUP BY are updated as rows arrive, and stream %s cannot take updates; "+
			"insert into a table whose primary key is the groups' key, or group streams by window_start or window_end of one TUMBLE or HOP", sink.FullName)
	case sink.Stream:
		return syntax.Errorf(p.pos, "the rows of %s are updated and deleted, and stream %s cannot take updates; insert into a table", p.name, sink.FullName)
	case appends:
		return syntax.Errorf(p.pos, "the rows of %s are updated, which a table with 'first-row' or 'rowkind.field' would not follow; insert into a table without those, in place of %s", p.name, sink.FullName)
	case sink.Engine.Tallies():
		return g.fitTally(p, sink)
	}
	return g.fitUpserts(p, sink)
}

func (g *graphing) fitTally(p *path, sink *Dataset) error {
	obstacle := p.unrepeatable
	if err := sink.Engine.Refuses(row.UpdateBefore); err != nil {
		obstacle = err.Error()
	} else if sink.Engine.Ignores(row.UpdateBefore) {
		obstacle = "it ignores retractions"
	}
	if obstacle != "" {
		return syntax.Errorf(p.pos, "table %s adds up what it is given, so each update of %s must take back the row before it, and cannot: %s. "+
			"A table without aggregate functions takes updates as they are", sink.FullName, p.name, obstacle)
	}
	g.wantBefores(p)
	return nil
}

func (g *graphing) fitUpserts(p *path, sink *Dataset) error {
	distinct, stable := p.lineage.of(sink.PrimaryKey)
	collides := func(other *path) bool { return !p.lineage.apart(other.lineage, sink.PrimaryKey) }
	switch {
	case !distinct && p.From.Role == Groups:
		return syntax.Errorf(p.pos, "different groups could overwrite one row of table %s; give its primary key every key of the GROUP BY as it is, "+
			"or GROUP BY just what goes into the primary key", sink.FullName)
	case !distinct:
		return syntax.Errorf(p.pos, "different rows of %s could overwrite, and delete, one row of table %s; give its primary key their whole key as it is, "+
			"or GROUP BY what goes into the primary key", p.name, sink.FullName)
	case !stable && p.unrepeatable != "":
		return syntax.Errorf(p.pos, "an update of %s can move a row to another key of table %s, and the old one could not be deleted: %s", p.name, sink.FullName, p.unrepeatable)
	case sink.Engine.Kind() == merge.Deduplicate && slices.ContainsFunc(g.upserts[sink], collides):
		return syntax.Errorf(p.pos, "two SELECTs could overwrite, and delete, each other's rows of table %s; give each another constant in its primary key, "+
			"or put their UNION ALL in parentheses after FROM, and GROUP BY that key", sink.FullName)
	}
	if err := sink.Engine.Refuses(row.Delete); err != nil && (p.filtered || !stable) {
		return syntax.Errorf(p.pos, "an update of %s can take a row out of the result, which must then be deleted from table %s, but %v", p.name, sink.FullName, err)
	}
	if g.upserts[sink], p.keyed = append(g.upserts[sink], p), stable; !stable {
		g.wantBefores(p)
	}
	return nil
}
