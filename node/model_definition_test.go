package node_test

import (
	"fmt"
	"slices"
	"strings"
)

// modelDefinition is a random table definition, both as the model reads it and as SQL options.
type modelDefinition struct {
	columns, key, partition, sequence []*modelColumn
	opColumn                          *modelColumn
	groups                            []*modelGroup
	engine, producer                  string

	descending, rowDeduplicate                       bool
	ignoreDelete, ignoreUpdateBefore, removeOnDelete bool
	deltaCommits                                     bool

	options []string
}

type modelGroup struct {
	version, members []*modelColumn
	removesRow       bool
}

type modelColumn struct {
	*valueType
	name       string
	identifies bool  // is in the key, or a partition column
	domain     []any // all that such a column is given
	group      *modelGroup

	function                                           string
	ignoreRetract, distinct, nestedKey, nestedSequence bool
	delimiter, nullStrategy                            string
	countLimit                                         int
}

var modelFunctions = []struct {
	name  string
	types []*valueType
}{
	{"sum", numberTypes}, {"product", numberTypes}, {"count", integerTypes},
	{"max", orderedTypes}, {"min", orderedTypes},
	{"bool_and", []*valueType{booleanType}}, {"bool_or", []*valueType{booleanType}},
	{"last_value", allTypes}, {"last_non_null_value", allTypes},
	{"first_value", allTypes}, {"first_non_null_value", allTypes}, {"first_not_null_value", allTypes},
	{"listagg", []*valueType{stringType}}, {"collect", []*valueType{arrayType}},
	{"merge_map", []*valueType{mapType}}, {"nested_update", []*valueType{nestedType}},
}

func drawDefinition(r dice) *modelDefinition {
	d := &modelDefinition{}
	d.engine = oneOf(r, "first-row", "deduplicate", "deduplicate", "partial-update", "partial-update", "partial-update", "aggregation", "aggregation", "aggregation")
	d.set("merge-engine", d.engine)
	crossPartition := d.drawKey(r)
	d.drawBuckets(r, crossPartition)
	if d.engine != "first-row" && !crossPartition && r.oneIn(2) {
		d.drawSequence(r)
	}
	if d.engine == "partial-update" {
		for range r.IntN(3) {
			d.drawGroup(r)
		}
	}
	d.drawDeletes(r)
	d.drawValues(r)
	d.drawProducer(r)
	d.columns = shuffled(r, d.columns)
	return d
}

func (d *modelDefinition) createSQL(table string) string {
	var columns []string
	for _, c := range d.columns {
		columns = append(columns, c.name+" "+c.sql)
	}
	sql := fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", table, strings.Join(columns, ", "), namesOf(d.key))
	if len(d.partition) > 0 {
		sql += " PARTITIONED BY (" + namesOf(d.partition) + ")"
	}
	return sql + " WITH (" + strings.Join(d.options, ", ") + ")"
}

func namesOf(columns []*modelColumn) string {
	var names []string
	for _, c := range columns {
		names = append(names, c.name)
	}
	return strings.Join(names, ",")
}

func (d *modelDefinition) set(option string, value any) {
	d.options = append(d.options, fmt.Sprintf("'%s' = '%v'", option, value))
}

// setIf sets an option if chosen, and returns chosen.
func (d *modelDefinition) setIf(chosen bool, option string, value any) bool {
	if chosen {
		d.set(option, value)
	}
	return chosen
}

func (d *modelDefinition) addColumn(prefix string, t *valueType) *modelColumn {
	c := &modelColumn{valueType: t, name: fmt.Sprint(prefix, len(d.columns))}
	d.columns = append(d.columns, c)
	return c
}

func (d *modelDefinition) addIdentifier(r dice, prefix string, valuesMax int) *modelColumn {
	c := d.addColumn(prefix, oneOf(r, orderedTypes...))
	c.identifies, c.domain = true, slices.Concat(c.common, c.rare)
	c.domain = shuffled(r, c.domain)[:min(valuesMax, len(c.domain))]
	return c
}

func (d *modelDefinition) drawKey(r dice) (crossPartition bool) {
	d.key = append(d.key, d.addIdentifier(r, "k", 2+r.IntN(4)))
	if r.oneIn(3) {
		d.key = append(d.key, d.addIdentifier(r, "k", 2))
	}
	for range oneOf(r, 0, 0, 0, 1, 1, 2) {
		c := d.addIdentifier(r, "p", 2)
		d.partition = append(d.partition, c)
		if r.oneIn(2) {
			d.key = append(d.key, c)
		} else {
			c.domain, crossPartition = append(c.domain, nil), true
		}
	}
	d.key = shuffled(r, d.key)
	return crossPartition
}

func (d *modelDefinition) drawBuckets(r dice, crossPartition bool) {
	if d.setIf(!crossPartition && r.oneIn(2), "bucket", 1+r.IntN(3)) {
		d.setIf(r.oneIn(2), "bucket-key", d.columns[0].name)
		return
	}
	d.set("dynamic-bucket.initial-buckets", 1+r.IntN(3))
	d.setIf(!r.oneIn(4), "dynamic-bucket.target-row-num", 1+r.IntN(3))
	d.setIf(r.oneIn(4), "dynamic-bucket.max-buckets", 3)
}

func (d *modelDefinition) drawSequence(r dice) {
	for range 1 + r.IntN(2) {
		c := d.addColumn("s", oneOf(r, orderedTypes...))
		c.function = map[string]string{"aggregation": "last_value", "partial-update": "last_non_null_value"}[d.engine]
		d.sequence = append(d.sequence, c)
	}
	d.set("sequence.field", namesOf(d.sequence))
	d.descending = d.setIf(r.oneIn(3), "sequence.field.sort-order", "descending")
}

func (d *modelDefinition) drawGroup(r dice) {
	g := &modelGroup{}
	for range 1 + r.IntN(2) {
		g.version = append(g.version, d.addColumn("g", oneOf(r, orderedTypes...)))
	}
	for range 1 + r.IntN(3) {
		c := d.addColumn("m", oneOf(r, allTypes...))
		if !r.oneIn(3) {
			d.drawFunction(r, c)
		}
		g.members = append(g.members, c)
	}
	for _, c := range slices.Concat(g.version, g.members) {
		c.group = g
	}
	d.set("fields."+namesOf(g.version)+".sequence-group", namesOf(g.members))
	d.groups = append(d.groups, g)
}

func (d *modelDefinition) drawDeletes(r dice) {
	d.ignoreUpdateBefore = d.setIf(r.oneIn(8), "ignore-update-before", true)
	d.ignoreDelete = d.setIf(r.oneIn(8), "ignore-delete", true)
	switch {
	case d.ignoreDelete || d.engine == "deduplicate" || d.engine == "first-row":
	case len(d.groups) == 0:
		d.removeOnDelete = d.setIf(r.oneIn(2), d.engine+".remove-record-on-delete", true)
	default:
		g := oneOf(r, d.groups...)
		g.removesRow = d.setIf(r.oneIn(2), "partial-update.remove-record-on-sequence-group", oneOf(r, g.version...).name)
	}
}

// drawValues adds the columns that are in no key, sequence or group.
func (d *modelDefinition) drawValues(r dice) {
	fallback := "last_non_null_value"
	if d.setIf(d.engine == "aggregation" && r.oneIn(4), "fields.default-aggregate-function", "last_value") {
		fallback = "last_value"
	}
	for range 1 + r.IntN(4) {
		c := d.addColumn("v", oneOf(r, allTypes...))
		c.function = fallback
		if d.engine == "aggregation" && !r.oneIn(6) {
			d.drawFunction(r, c)
		}
	}
	if r.oneIn(6) {
		d.opColumn = d.addColumn("op", opType)
		d.opColumn.function = fallback
		d.set("rowkind.field", d.opColumn.name)
	}
}

func (d *modelDefinition) drawFunction(r dice, c *modelColumn) {
	f, prefix := oneOf(r, modelFunctions...), "fields."+c.name+"."
	if r.oneIn(3) { // the last four have the most rules
		f = oneOf(r, modelFunctions[len(modelFunctions)-4:]...)
	}
	c.function, c.valueType = f.name, oneOf(r, f.types...)
	d.set(prefix+"aggregate-function", f.name)
	// Most tables should be able to take a retraction.
	ignore := r.oneIn(6) == c.canRetract()
	c.ignoreRetract = d.setIf(ignore && !d.removeOnDelete, prefix+"ignore-retract", true)
	c.distinct = d.setIf((f.name == "listagg" || f.name == "collect") && r.oneIn(2), prefix+"distinct", true)
	if d.setIf(f.name == "listagg" && r.oneIn(2), prefix+"list-agg-delimiter", ";") {
		c.delimiter = ";"
	}
	if f.name != "nested_update" {
		return
	}
	if d.setIf(r.oneIn(3), prefix+"count-limit", 2) {
		c.countLimit = 2
	}
	if c.nestedKey = d.setIf(!r.oneIn(3), prefix+"nested-key", "id"); c.nestedKey {
		c.nestedSequence = d.setIf(r.oneIn(2), prefix+"nested-sequence-field", "at")
		c.nullStrategy = oneOf(r, "merge", "ignore", "error")
		d.set(prefix+"nested-key-null-strategy", c.nullStrategy)
	}
}

func (d *modelDefinition) drawProducer(r dice) {
	d.producer = oneOf(r, "none", "input", "lookup", "full-compaction")
	if d.engine == "first-row" {
		d.producer = oneOf(r, "none", "lookup")
	}
	d.set("changelog-producer", d.producer)
	// The model cannot tell whether elements with no promised order have changed places.
	ordered := !slices.ContainsFunc(d.columns, (*modelColumn).isUnordered)
	d.rowDeduplicate = d.setIf(d.logsDifferences() && ordered && r.oneIn(2), "changelog-producer.row-deduplicate", true)
	d.deltaCommits = d.setIf(d.producer == "full-compaction" && r.oneIn(4), "full-compaction.delta-commits", 1+r.IntN(3))
	// The clock must not end a period.
	d.setIf(d.logsDifferences(), "compaction.optimization-interval", "1h")
}
