//go:build shared

package interop

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

var tooLong = `"` + strings.Repeat("z", 300) + `"`

// samples are a type, and then values at its edges.
var samples = [][]string{
	{"BOOLEAN", "false", "true"},
	{"TINYINT", "-128", "127"},
	{"SMALLINT", "-32768", "32767"},
	{"INT", "-2147483648", "0", "2147483647"},
	{"BIGINT", "-9223372036854775808", "9223372036854775807"},
	{"FLOAT", `"-Infinity"`, "-0", "1e-45", "0.001", "0.1", "100", "10000000", "3.4028235e+38", `"NaN"`},
	{"DOUBLE", `"-Infinity"`, "-0", "5e-324", "0.0001", "0.1", "12345678.9", "2e+23", "1.7976931348623157e+308", `"Infinity"`, `"NaN"`},
	{"DECIMAL(9, 8)", `"-9.99999999"`, `"0.00000000"`, `"0.00000001"`},
	{"DECIMAL(18, 0)", `"-999999999999999999"`, `"100"`},
	{"DECIMAL(20, 0)", `"-128"`, `"99999999999999999999"`},
	{"DECIMAL(38, 10)", `"-9999999999999999999999999999.9999999999"`, `"1.5000000000"`, `"1234567890123456789012345678.0123456789"`},
	{"STRING", `""`, `" "`, `"\u3000"`, `"\u00a0"`, `"\u0085"`, `"\u001c"`, `"a b"`,
		`"é😀"`, `".."`, `"a\u0000\n\u007f"`, `"\"#%'*/:=?\\{}[]^"`, `"<>|&+~;,$@!()"`, `"x "`,
		`"__DEFAULT_PARTITION__"`, `"\uffff"`, `"` + strings.Repeat("\U0010ffff", 20) + `"`, `"` + strings.Repeat("é", 100) + `"`, tooLong},
	{"BINARY", `""`, `"AAE="`, `"YWJj"`, `"w6k="`, `"/4A="`},
	{"DATE", `"0001-01-01"`, `"0999-01-01"`, `"1582-10-10"`, `"1969-12-31"`, `"9999-12-31"`},
	{"TIMESTAMP(0)", `"0001-01-01T00:00:00"`, `"1969-12-31T23:59:59"`, `"9999-12-31T23:59:59"`},
	{"TIMESTAMP(2)", `"1969-12-31T23:59:59.99"`, `"2026-02-28T08:00:00"`, `"2026-02-28T08:00:00.5"`},
	{"TIMESTAMP(6)", `"0001-01-01T00:00:00"`, `"1969-12-31T23:59:59.999999"`, `"2026-02-28T08:00:00.000001"`, `"9999-12-31T23:59:59.999999"`},
	{"TIMESTAMP_LTZ(0)", `"1969-12-31T23:59:59Z"`, `"2026-02-28T08:00:00Z"`},
	{"TIMESTAMP_LTZ(3)", `"0001-01-01T00:00:00Z"`, `"1969-12-31T23:59:59.999Z"`, `"2026-02-28T08:00:00.25Z"`},
	{"TIMESTAMP_LTZ(6)", `"1969-12-31T23:59:59.999999Z"`, `"2026-02-28T08:00:00.000001Z"`, `"9999-12-31T23:59:59.999999Z"`},
	{"ARRAY<INT>", `[]`, `[1,null]`},
	{"ARRAY<ARRAY<TINYINT NOT NULL>>", `[[1],[],null]`},
	{"MAP<STRING, INT>", `{}`, `{"z":1,"a":null,"m":3}`},
	{"MAP<INT, STRING>", `{}`, `{"3":"a","1":null}`},
	{"MAP<DATE, DECIMAL(20, 2)>", `{"2026-01-01":"1.50"}`},
	{"MAP<BINARY, BOOLEAN>", `{"/4A=":true}`},
	{"MAP<DOUBLE, TIMESTAMP_LTZ(6)>", `{"1.5":"2026-02-28T08:00:00.000001Z"}`},
	{"STRUCT<a: INT, `b c`: ARRAY<STRUCT<`é`: TIMESTAMP(3), m: MAP<STRING, SMALLINT>>>>", `{"a":null,"b c":null}`, `{"a":1,"b c":[null,{"é":"2026-02-28T08:00:00.25","m":{"k":1}}]}`},
}

func text(value string) string {
	_ = json.Unmarshal([]byte(value), &value) // all but a string stay as they are
	return value
}

func scalar(typ string) bool { return !strings.Contains(typ, "<") }

// sampleColumns has a column for each sample: c0, c1 and so on.
func sampleColumns(constraint string) string {
	var columns []string
	for i, sample := range samples {
		columns = append(columns, fmt.Sprintf("c%d %s%s", i, sample[0], constraint))
	}
	return strings.Join(columns, ", ")
}

// sampleRows has each value once, and ends in a row of nulls. With repeat, nothing is null.
func sampleRows(repeat bool) (rows []string) {
	longest := slices.MaxFunc(samples, func(a, b []string) int { return len(a) - len(b) })
	for id := range len(longest) {
		row := fmt.Sprintf(`{"id":%d,"part":%[1]d`, id)
		for i, sample := range samples {
			if values := sample[1:]; id < len(values) || repeat {
				row += fmt.Sprintf(`,"c%d":%s`, i, values[id%len(values)])
			}
		}
		rows = append(rows, row+"}")
	}
	return rows
}

// Rows have files of their own, so that a filter has to find each value by a file's bounds.
func everyType(s *scene) {
	stream := s.create("STREAM", "s", "(id INT, part INT, "+sampleColumns("")+") WITH ('partitions' = '4', 'key' = 'id')")
	table := s.create("TABLE", "t", "(id INT, part INT, "+sampleColumns("")+", PRIMARY KEY (part, id)) PARTITIONED BY (part) WITH ('bucket' = '1')")
	for rows := range slices.Chunk(sampleRows(false), 2) {
		stream.write(rows...)
		stream.archive()
	}
	table.write(sampleRows(false)...)
	for _, d := range []*dataset{stream, table} {
		latest := d.latest()
		for i, sample := range samples {
			column := fmt.Sprint("c", i)
			narrow := latest.only("id", column)
			if narrow.filterByNull(column); scalar(sample[0]) {
				narrow.filterByEach(column)
			}
		}
		d.export()
	}
}

// A delete has only its key, and the files still need a value for each column that is NOT NULL.
func notNull(s *scene) {
	for _, producer := range []string{"none", "lookup"} {
		d := s.create("TABLE", producer, "(id INT PRIMARY KEY, part INT NOT NULL, "+sampleColumns(" NOT NULL")+
			") WITH ('bucket' = '1', 'changelog-producer' = '"+producer+"')")
		d.write(sampleRows(true)...)
		d.archive()
		d.sql("DELETE FROM $ WHERE id % 2 = 0")
		latest := d.latest()
		latest.filter("part", "0") // what stands in for it in a delete
		latest.filter("part", "2")
		latest.filter("part", "3")
		latest.replays("id")
	}
}

// A reader must hash a key as Tarn did to find its bucket, and order keys as Tarn did to merge two files.
func keysOfEveryType(s *scene) {
	var key []string
	for i, sample := range samples {
		if !scalar(sample[0]) {
			continue
		}
		key = append(key, fmt.Sprint("c", i))
		d := s.create("TABLE", fmt.Sprint("t", i), "(k "+sample[0]+" PRIMARY KEY, v INT) WITH ('bucket' = '2')")
		var rows, updates []string
		for j, value := range sample[1:] {
			rows = append(rows, `{"v":1,"k":`+value+`}`)
			if j%2 == 1 {
				updates = append(updates, `{"v":2,"k":`+value+`}`)
			}
		}
		d.write(rows...)
		d.archive()
		d.write(updates...)
		d.latest().filterByEach("k")
	}
	d := s.create("TABLE", "composite", "(id INT, part INT, "+sampleColumns("")+", PRIMARY KEY ("+strings.Join(key, ", ")+")) WITH ('bucket' = '5')")
	d.write(sampleRows(true)...)
	d.latest().filterByEach(key...)
}

// pypaimon merges keys as Python compares them, which goes wrong for these.
func zerosAndNaN(s *scene) {
	d := s.create("TABLE", "t", "(k DOUBLE PRIMARY KEY, v INT) WITH ('bucket' = '1')")
	d.write(`{"k":-1,"v":1}`, `{"k":-0,"v":1}`, `{"k":0,"v":1}`, `{"k":1,"v":1}`, `{"k":"NaN","v":1}`)
	d.version()
	d.write(`{"k":-0,"v":2}`, `{"k":"NaN","v":2}`)
	d.archive()
	merged := d.view(Request{}).has(5)
	s.expect(merged.request, func(reader string, got Result) error {
		if reader == "pypaimon" {
			return got.Err
		}
		return got.Match(merged.rows)
	})
}

// Files have several row groups, and many pages and blocks, which a reader skips in or between.
func largeFiles(s *scene) {
	random := rand.New(rand.NewPCG(1, 2))
	rows := numbered(0, 6000, func(id int) string {
		if id%7 == 0 {
			return `"n":null`
		}
		noise := fmt.Sprintf("%x", random.Uint64())
		if id%250 == 1 {
			noise = strings.Repeat(noise, 1<<13) // and again below, up to 4 MiB
		}
		return fmt.Sprintf(`"n":%d,"few":"v%d","noise":"%s","list":[%s]`, id/10, id%5, strings.Repeat(noise, 1+id%40), strings.Repeat(`{"a":"x"},`, id%3)+"null")
	})
	for _, d := range s.streamAndTable("n BIGINT, few STRING, noise STRING, list ARRAY<STRUCT<a: STRING>>") {
		d.write(rows...)
		d.archive()
		d.write(rows[5000:5010]...)
		latest := d.latest()
		latest.filter("id", "5998")
		latest.filter("n", "500")
		latest.filterByNull("few")
	}
}

// follows reports whether a reader finds the directory of a partition. None that fails does so silently.
func follows(reader, typ, value string) bool {
	switch {
	case value == tooLong, value == `"/4A="`: // hashed, for its length or for not being UTF-8
		return false
	case reader == "java":
		return true
	}
	return (typ != "BINARY" || value == "null") && !slices.Contains([]string{`"NaN"`, `"Infinity"`, `"-Infinity"`, `"\u00a0"`, `"\u0085"`}, value)
}

func partitionsOfEveryType(s *scene) {
	for i, sample := range samples {
		typ := sample[0]
		if !scalar(typ) {
			continue
		}
		// Java spells 2e+23 as 1.9999999999999998E23 before version 19.
		values := append(slices.DeleteFunc(slices.Clone(sample[1:]), func(v string) bool { return v == "2e+23" }), "null")
		d := s.create("TABLE", fmt.Sprint("t", i), "(id INT PRIMARY KEY, v "+typ+") PARTITIONED BY (v) WITH ('dynamic-bucket.initial-buckets' = '1')")
		d.write(numbered(0, len(values), func(id int) string { return `"v":` + values[id] })...)
		d.archive()
		all := d.view(Request{})
		for id, value := range values {
			// The key's bounds leave one file to open.
			want, request := all.matching("id", fmt.Sprint(id))
			s.expect(request, func(reader string, got Result) error {
				if follows(reader, typ, value) {
					return got.Match(want)
				} else if got.Err == nil {
					return fmt.Errorf("partition %s of type %s gave %v, and no error", value, typ, got.Rows)
				}
				return nil
			})
			if follows("pypaimon", typ, value) && value != "null" {
				all.filter("v", text(value))
			}
		}
	}
}
