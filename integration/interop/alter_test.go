//go:build shared

package interop

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// widenings are a column's type before and after, and a value.
var widenings = [][]string{
	{"TINYINT", "SMALLINT", "-128"},
	{"SMALLINT", "BIGINT", "-32768"},
	{"INT", "BIGINT", "-2147483648"},
	{"TINYINT", "DECIMAL(3, 0)", "-128"},
	{"INT", "DECIMAL(12, 2)", "-2147483648"},
	{"INT", "DECIMAL(10, 0)", "-2147483648"},
	{"BIGINT", "DECIMAL(19, 0)", "-9223372036854775808"},
	{"BIGINT", "DECIMAL(38, 10)", "9223372036854775807"},
	{"INT", "DOUBLE", "2147483647"},
	{"FLOAT", "DOUBLE", "0.1"},
	{"DECIMAL(5, 2)", "DECIMAL(12, 2)", `"-999.99"`},
	{"DECIMAL(5, 2)", "DECIMAL(8, 5)", `"-999.99"`},
	{"DECIMAL(18, 2)", "DECIMAL(38, 10)", `"9999999999999999.99"`},
	{"DECIMAL(18, 2)", "DECIMAL(19, 2)", `"9999999999999999.99"`},
	{"TIMESTAMP(0)", "TIMESTAMP(3)", `"1969-12-31T23:59:59"`},
	{"TIMESTAMP(3)", "TIMESTAMP(6)", `"1969-12-31T23:59:59.999"`},
	{"TIMESTAMP(0)", "TIMESTAMP(6)", `"2026-12-31T23:59:59"`},
	{"TIMESTAMP(4)", "TIMESTAMP(6)", `"2026-12-31T23:59:59.0001"`},
	{"TIMESTAMP_LTZ(3)", "TIMESTAMP_LTZ(6)", `"1969-12-31T23:59:59.999Z"`},
	{"TIMESTAMP_LTZ(0)", "TIMESTAMP_LTZ(3)", `"1969-12-31T23:59:59Z"`},
	{"INT NOT NULL", "BIGINT", "1"},
	{"ARRAY<INT>", "ARRAY<BIGINT>", "[1,null]"},
	{"ARRAY<TIMESTAMP(3)>", "ARRAY<TIMESTAMP(6)>", `["1969-12-31T23:59:59.999"]`},
	{"ARRAY<INT>", "ARRAY<DECIMAL(12, 2)>", "[1,null]"},
	{"MAP<STRING, INT>", "MAP<STRING, BIGINT>", `{"a":1,"b":null}`},
	{"STRUCT<a: INT, b: STRING>", "STRUCT<a: BIGINT, b: STRING>", `{"a":1,"b":"x"}`},
}

// streamAndTable makes one of each, with the column id and some more.
func (s *scene) streamAndTable(columns string) []*dataset {
	return []*dataset{
		s.create("STREAM", "s", "(id INT, "+columns+")"),
		s.create("TABLE", "t", "(id INT PRIMARY KEY, "+columns+") WITH ('bucket' = '1')"),
	}
}

func widerTypes(s *scene) {
	var columns, clauses, members []string
	for i, w := range widenings {
		columns = append(columns, fmt.Sprintf("c%d %s", i, w[0]))
		clauses = append(clauses, fmt.Sprintf("ALTER COLUMN c%d TYPE %s", i, w[1]))
		members = append(members, fmt.Sprintf(`"c%d":%s`, i, w[2]))
	}
	values := func(int) string { return strings.Join(members, ",") }
	for _, d := range s.streamAndTable(strings.Join(columns, ", ")) {
		d.write(numbered(1, 3, values)...)
		d.version()
		d.alter(strings.Join(clauses, ", "))
		d.write(numbered(2, 4, values)...)
		latest := d.latest()
		for i, w := range widenings {
			if scalar(w[1]) {
				latest.only("id", fmt.Sprint("c", i)).filterByEach(fmt.Sprint("c", i))
			}
		}
	}
}

// A column's ID decides, also when its name has passed to another.
func changedColumns(s *scene) {
	for _, d := range s.streamAndTable("v INT, w INT, x INT, n STRING NOT NULL, " +
		"r STRUCT<a: INT, b: INT>, l ARRAY<STRUCT<a: INT, b: INT>>, m MAP<STRING, STRUCT<a: INT, b: INT>>") {
		d.write(`{"id":1,"v":10,"w":20,"x":30,"n":"a","r":{"a":1,"b":2},"l":[{"a":1,"b":2},null],"m":{"k":{"a":1,"b":2}}}`,
			`{"id":2,"v":11,"n":"b"}`, `{"id":3,"n":"c"}`)
		d.tag("before")
		d.alter("RENAME v TO spare, RENAME w TO v, RENAME spare TO w, DROP COLUMN x, ADD COLUMN x STRING FIRST, ALTER n DROP NOT NULL")
		d.version() // of old files alone
		d.alter("RENAME id TO code, RENAME r.a TO c, ADD r.a STRING, " +
			"DROP l.element.a, RENAME l.element.b TO c, ADD l.element.d DATE, DROP m.value.a, ALTER m.value.b TYPE BIGINT")
		d.write(`{"code":2,"x":"30","r":{"a":"new"},"l":[{"c":1,"d":"2026-02-28"}],"m":{"k":{"b":5000000000}}}`, `{"code":4,"w":20}`)
		latest := d.latest()
		for _, column := range []string{"code", "v", "w", "x", "n"} {
			latest.filterByEach(column)
			latest.filterByNull(column)
		}
	}
}

func oddNames(s *scene) {
	const columns = "`my col` INT, `é` STRING, `1.5` INT, `a\"b\\c` STRUCT<`x y`: STRUCT<`$`: INT>>, `m-m` MAP<INT, INT>, MixedCase INT"
	s.database = "Données-1"
	s.Must("sql", "CREATE DATABASE `Données-1`")
	for _, d := range []*dataset{
		s.create("STREAM", "1-Été", "(id INT, "+columns+")"),
		s.create("TABLE", "表_T", "(id INT, "+columns+", PRIMARY KEY (`my col`, `1.5`, `é`)) PARTITIONED BY (`1.5`) WITH ('bucket' = '3', 'bucket-key' = 'my col')"),
	} {
		d.write(numbered(0, 6, func(id int) string {
			return fmt.Sprintf(`"my col":%d,"é":"3","1.5":4,"a\"b\\c":{"x y":{"$":5}},"m-m":{"6":7},"MixedCase":8`, id)
		})...)
		d.tag("V1.0-é")
		d.branch("Ünï-1", "").latest()
		d.latest().only("é", "my col").filterByEach("my col", "é")
	}
	d := s.create("TABLE", "paths", "(id INT PRIMARY KEY, `a/b=é` INT, `..` INT) PARTITIONED BY (`..`, `a/b=é`)")
	d.write(`{"id":1,"a/b=é":2,"..":3}`)
	d.latest()
}

// Paimon splits the option bucket-key at commas, and trims the names. Java also applies the
// latest options to the columns of an old version.
func renamedAndOptions(s *scene) {
	for i, rename := range []string{"c TO d", "c TO d, RENAME a TO c", "c TO `a,b`", "c TO ` a`", "c TO `b\u00a0`"} {
		d := s.create("TABLE", fmt.Sprint("t", i), "(id INT, a INT, b INT, c INT, PRIMARY KEY (a, b, c)) WITH ('bucket' = '3', 'bucket-key' = 'c')")
		d.write(numbered(0, 4, func(id int) string { return fmt.Sprintf(`"a":%d,"b":%d,"c":%d`, id, 2*id, 3*id) })...)
		d.tag("before").filterByEach("a", "b", "c")
		d.alter("RENAME " + rename)
		d.sql("INSERT INTO $ VALUES (9, 1, 2, 3), (9, 9, 9, 9)")
		latest := d.latest().has(5)
		latest.filterByEach(slices.Collect(maps.Keys(membersOf(latest.rows[0])))...)
	}
	d := s.create("TABLE", "born", "(id INT, a INT, b INT, `a,b` INT, PRIMARY KEY (a, b, `a,b`)) WITH ('bucket' = '3', 'bucket-key' = '`a,b`')")
	d.sql("INSERT INTO $ VALUES (0, 0, 0, 0), (1, 1, 2, 3), (2, 2, 4, 6)")
	d.latest().filterByEach("a", "b", "a,b")

	d = s.create("STREAM", "s", "(r STRUCT<`no Avro name`: INT>)")
	d.write(`{"r":{"no Avro name":1}}`)
	d.tag("before")
	d.alter("RENAME r.`no Avro name` TO plain")
	d.latest()
}
