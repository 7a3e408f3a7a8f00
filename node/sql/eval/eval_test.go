package eval_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// now is still February 28 in UTC, though not where this clock is.
var now = time.Date(2026, 3, 1, 8, 30, 0, 123456789, time.FixedZone("", 9*60*60))

const insertPrefix = "INSERT INTO s VALUES ("

// insert stores expr in a column of the given type, and returns the value as JSON.
func insert(columnType, expr string) (string, error) {
	created, err := syntax.Parse("CREATE STREAM s (v " + columnType + ")")
	if err != nil {
		return "", err
	}
	inserted, err := syntax.Parse(insertPrefix + expr + ")")
	if err != nil {
		return "", err
	}
	target := created[0].(*syntax.CreateStream).Columns[0].Type
	schema, err := row.NewSchema([]row.Field{{Name: "v", Type: target}})
	if err != nil {
		return "", err
	}
	v, err := eval.Constant(slices.Collect(inserted[0].(*syntax.Insert).Rows)[0].Values[0], target, now)
	if err != nil {
		return "", err
	}
	builder := schema.NewBuilder()
	if err := builder.SetAt(0, v); err != nil {
		return "", err
	}
	r, err := builder.Row()
	if err != nil {
		return "", err
	}
	return strings.TrimSuffix(strings.TrimPrefix(r.String(), `{"v":`), "}"), nil
}

var nines = strings.Repeat("9", 38)

var values = []struct{ columnType, expr, want string }{
	{"INT", "NULL", "null"},
	{"BOOLEAN", "true", "true"},
	{"BIGINT", "-9223372036854775808", "-9223372036854775808"},
	{"BIGINT", "9.007199254740993e15", "9007199254740993"},
	{"TINYINT", "-128Y", "-128"},
	{"INT", "10.00", "10"},
	{"INT", "'42'", "42"},
	{"DECIMAL(38, 0)", "-" + nines, `"-` + nines + `"`},
	{"DECIMAL(38, 38)", "." + nines, `"0.` + nines + `"`},
	{"DECIMAL(2, 2)", "-0.0", `"0.00"`},
	{"DECIMAL(6, 4)", "45e-1BD", `"4.5000"`},
	{"DECIMAL(6, 4)", "0.1F", `"0.1000"`},
	{"DOUBLE", "-0.0", "-0"},
	{"DOUBLE", "0 * -1", "0"},
	{"FLOAT", "0.1", "0.1"},
	{"FLOAT", "0.1D", "0.1"},
	{"FLOAT", "'-Infinity'", `"-Infinity"`},

	{"INT", "1 + 2 * -(3 - 7) % 5", "4"},
	{"INT", "-7 % 3", "-1"},
	{"INT", "1 + NULL", "null"},
	{"BIGINT", "365 * 24 * 60 * 60 * 1000", "31536000000"},
	{"BIGINT", "9007199254740993 / 1", "9007199254740993"},
	{"DOUBLE", "7 / 2", "3.5"},
	{"DOUBLE", "1 / 3", "0.3333333333333333"},
	{"DOUBLE", "0.1 + 0.2", "0.3"},
	{"DOUBLE", "0.1D + 0.2", "0.30000000000000004"},
	{"BIGINT", "1e100 * 2 / 1e99", "20"},

	{"STRING", "'a' || 1 || true || 1.50 || DATE '2026-02-28'", `"a1true1.502026-02-28"`},
	{"STRING", "'a' || NULL", "null"},
	{"STRING", "12", `"12"`},
	{"BINARY", "'hi'", `"aGk="`},
	{"BINARY", "X'68' || X'69'", `"aGk="`},

	{"DATE", "DATE '2026-2-8'", `"2026-02-08"`},
	{"DATE", "CURRENT_DATE - INTERVAL 1 DAY", `"2026-02-27"`},
	{"TIMESTAMP", "DATE '0001-01-01' + INTERVAL '90' MINUTE", `"0001-01-01T01:30:00"`},
	{"TIMESTAMP", "TIMESTAMP '9999-12-31T23:59:59.999999'", `"9999-12-31T23:59:59.999999"`},
	{"TIMESTAMP", "TIMESTAMP_NTZ '2026-02-28 08:00:00.25-05:30'", `"2026-02-28T13:30:00.25"`},
	{"TIMESTAMP", "'2026-02-28 08:00:00'", `"2026-02-28T08:00:00"`},
	{"TIMESTAMP_LTZ", "TIMESTAMP_LTZ '2026-02-28 08:00'", `"2026-02-28T08:00:00Z"`},
	{"TIMESTAMP_LTZ", "CURRENT_TIMESTAMP", `"2026-02-28T23:30:00.123456Z"`},
	{"TIMESTAMP(3)", "-INTERVAL 1 HOUR + now()", `"2026-02-28T22:30:00.123"`},

	{"ARRAY<INT>", "ARRAY()", "[]"},
	{"ARRAY<INT>", "ARRAY[1, NULL] || array('3')", "[1,null,3]"},
	{"ARRAY<INT>", "'[1, 2]'", "[1,2]"},
	{"MAP<DATE, ARRAY<BINARY>>", "MAP('2026-02-28', ARRAY('hi'))", `{"2026-02-28":["aGk="]}`},
	{"MAP<STRING, INT>", "MAP['b', 1, 'a', 2]", `{"b":1,"a":2}`},
	{"STRUCT<a: INT, b: STRING>", "ROW(1, 'x')", `{"a":1,"b":"x"}`},
	{"STRUCT<a: INT, b: STRING>", "NAMED_STRUCT('B', 'x')", `{"a":null,"b":"x"}`},

	{"INT", "CAST(NULL AS STRING)", "null"},
	{"INT", "CAST(-1.9 AS INT)", "-1"},
	{"INT", "CAST(1e-30 AS INT)", "0"},
	{"INT", "CAST(' +7 ' AS INT) + CAST(true AS INT)", "8"},
	{"BIGINT", "CAST(4611686018427387904D AS BIGINT)", "4611686018427387904"},
	{"DECIMAL(5, 2)", "CAST(2 / 3 AS DECIMAL(5, 2))", `"0.67"`},
	{"DECIMAL(5, 2)", "CAST(-0.005 AS DECIMAL(5, 2))", `"-0.01"`},
	{"DECIMAL(2, 2)", "CAST(0.0009 AS DECIMAL(2, 2))", `"0.00"`},
	{"DOUBLE", "CAST('NaN' AS DOUBLE)", `"NaN"`},
	{"FLOAT", "-CAST('Infinity' AS DOUBLE) + 1", `"-Infinity"`},
	{"BOOLEAN", "CAST('Yes' AS BOOLEAN)", "true"},
	{"BOOLEAN", "CAST(0.0 AS BOOLEAN)", "false"},
	{"STRING", "CAST(1e3 AS STRING) || ' ' || 1.5e-7D || ' ' || 100 / 1", `"1000.0 1.5E-7 100"`},
	{"STRING", "CAST(CAST('é' AS BINARY) AS STRING)", `"é"`},
	{"DATE", "CAST('1969-12-31 23:59:59' AS DATE)", `"1969-12-31"`},
	{"TIMESTAMP(0)", "CAST(TIMESTAMP '2026-02-28 08:00:00.9' AS TIMESTAMP(0))", `"2026-02-28T08:00:00"`},
	{"TIMESTAMP", "CAST(-1.5 AS TIMESTAMP)", `"1969-12-31T23:59:58.5"`},
	{"BIGINT", "CAST(TIMESTAMP '1970-01-02' AS BIGINT)", "86400"},
	{"MAP<INT, ROW<a ARRAY<INT>>>", "CAST(MAP(1.5, STRUCT(ARRAY(2.5))) AS MAP<INT, ROW<a ARRAY<INT>>>)", `{"1":{"a":[2]}}`},
}

func TestValues(t *testing.T) {
	for _, c := range values {
		if got, err := insert(c.columnType, c.expr); got != c.want || err != nil {
			t.Errorf("%s as %s: got %s, %v; want %s", c.expr, c.columnType, got, err, c.want)
		}
	}
}

// In each expression, "^" marks the place of the error.
var mistakes = []struct{ columnType, expr, want string }{
	{"STRING", "^hello", `"hello" is a name, not a value; if it is text, put it in quotes: 'hello'`},
	{"INT", "^aray(1)", `unknown function "aray"; did you mean "array"?`},
	{"INT", "^sum(1)", "sum is an aggregate function, which only a query can use"},
	{"INT NOT NULL", "^NULL", "NULL does not fit INT NOT NULL"},
	{"INT", "^true", "true does not fit INT"},
	{"BOOLEAN", "^1", "1 does not fit BOOLEAN"},
	{"STRING", "^X'00'", "a BINARY value does not fit STRING"},
	{"BIGINT", "^INTERVAL 1 DAY", "an INTERVAL does not fit BIGINT"},

	{"TINYINT", "^128", "128 does not fit TINYINT: it is out of range"},
	{"INT", "^128Y", "128 does not fit TINYINT"},
	{"BIGINT", "^9223372036854775808", "out of range"},
	{"INT", "^1.5", "1.5 does not fit INT without losing digits"},
	{"INT", "^1e-30", "without losing digits"},
	{"DECIMAL(4, 2)", "^1.005", "without losing digits"},
	{"DECIMAL(4, 2)", "^0.00001", "without losing digits"},
	{"DECIMAL(4, 2)", "^100", "out of range"},
	{"DECIMAL(38, 0)", nines + " ^/ 2", "without losing digits"},
	{"FLOAT", "^1e39", "out of range"},
	{"FLOAT", "^1e-50D", "without losing digits"},
	{"DOUBLE", "^1e309", "out of range"},
	{"DOUBLE", "^1e999999999999", "out of range"},
	{"STRING", "^1e-300BD", "out of range"},

	{"DOUBLE", "9223372036854775807 ^+ 1", "the result is out of range for BIGINT"},
	{"DOUBLE", "^-(-9223372036854775808)", "the result is out of range for BIGINT"},
	{"INT", "127Y ^+ 1Y", "the result is out of range for TINYINT"},
	{"DOUBLE", nines + " ^+ 1", "the result is out of range for DECIMAL"},
	{"DOUBLE", "1e308 ^* 10", "the result is out of range for DOUBLE"},
	{"INT", "1 ^/ 0", "division by zero"},
	{"DOUBLE", "1D ^% 0", "division by zero"},
	{"INT", "'1' ^+ 1", "cannot apply + to '1' and 1"},
	{"INT", "^-'1'", "cannot put - before '1'"},
	{"STRING", "'a' ^|| ARRAY()", "cannot apply || to 'a' and an ARRAY"},

	{"DATE", "^DATE '2026-02-29'", "'2026-02-29' is not a valid DATE"},
	{"DATE", "^DATE '2026-02-28 08:00'", "not a valid DATE"},
	{"DATE", "^now()", "without losing its time of day"},
	{"DATE", "now(^1)", "now takes no arguments"},
	{"TIMESTAMP", "^TIMESTAMP '2026-02-28 24:00:00'", "not a valid TIMESTAMP"},
	{"TIMESTAMP", "^TIMESTAMP '2026-02-28 08:00:60'", "not a valid TIMESTAMP"},
	{"TIMESTAMP", "^TIMESTAMP '0001-01-01 00:00:00+01:00'", "not a valid TIMESTAMP"},
	{"TIMESTAMP(3)", "^TIMESTAMP '2026-02-28 08:00:00.1234'", "without losing digits"},
	{"DATE", "DATE '9999-12-31' ^+ INTERVAL 1 DAY", "outside the years 1 to 9999"},

	{"ARRAY<ARRAY<TINYINT>>", "ARRAY(ARRAY(1), ARRAY(2, ^300))", "300 does not fit TINYINT"},
	{"ARRAY<INT NOT NULL>", "ARRAY(1, ^NULL)", "NULL does not fit INT NOT NULL"},
	{"MAP<INT, INT>", "MAP(1, 2, ^3)", "this key has no value"},
	{"MAP<INT, INT>", "^MAP(1, 1, 1, 2)", "the MAP has the duplicate key 1"},
	{"MAP<INT, INT>", "MAP(^NULL, 2)", "a MAP's key cannot be NULL"},
	{"ROW<a INT, b INT>", "^STRUCT(1)", "expected 2 fields, found 1"},
	{"ROW<city INT>", "NAMED_STRUCT(^'ctiy', 1)", `has no field "ctiy"; did you mean "city"?`},
	{"ROW<a INT>", "NAMED_STRUCT('a', 1, ^'A', 2)", `field "A" is given twice`},
	{"ROW<a INT>", "NAMED_STRUCT(^1, 1)", "expected a name in quotes"},
	{"ROW<a INT, b INT NOT NULL>", "^NAMED_STRUCT('a', 1)", `field "b" is NOT NULL`},

	{"INT", "CAST(^300 AS TINYINT)", "out of range"},
	{"INT", "CAST(^99.995 AS DECIMAL(4, 2))", "out of range"},
	{"INT", "CAST(^'1.5' AS INT)", "cannot CAST '1.5' to INT"},
	{"INT", "CAST(^'.-5' AS DOUBLE)", "cannot CAST"},
	{"INT", "CAST(^CAST('NaN' AS FLOAT) AS INT)", "NaN does not fit INT"},
	{"STRING", "CAST(^X'ff' AS STRING)", "it is not UTF-8"},
	{"TIMESTAMP", "CAST(^1772265600000 AS TIMESTAMP)", "out of range"},
	{"INT", "CAST(^ARRAY(1) AS INT)", "cannot CAST an ARRAY to INT"},
}

func TestMistakes(t *testing.T) {
	for _, c := range mistakes {
		before, after, _ := strings.Cut(c.expr, "^")
		got, err := insert(c.columnType, before+after)
		mistake, ok := errors.AsType[*syntax.Error](err)
		if !ok || !strings.Contains(mistake.Message, c.want) {
			t.Errorf("%s as %s: got %s, %v; want an error with %q", c.expr, c.columnType, got, err, c.want)
		} else if int(mistake.Pos) != len(insertPrefix+before) {
			t.Errorf("%s: wrong place: %s", c.expr, mistake.Describe(insertPrefix+before+after))
		}
	}
}

func TestBuilderHasTheLastWord(t *testing.T) {
	for columnType, expr := range map[string]string{
		"INT":          "'one'",
		"TIMESTAMP(0)": "'2026-02-28 08:00:00.5'",
	} {
		_, err := insert(columnType, expr)
		if _, ok := errors.AsType[*row.ValueError](err); !ok {
			t.Errorf("%s as %s: got %v", expr, columnType, err)
		}
	}
}

func TestHugeValuesAreRefusedBriefly(t *testing.T) {
	digits := strings.Repeat("1", row.SizeMax/2+1)
	for _, expr := range []string{
		digits,
		"CAST('" + digits + "' AS DOUBLE)",
		"'" + digits + "' || '" + digits + "'",
	} {
		if _, err := insert("STRING", expr); err == nil || len(err.Error()) > 200 {
			t.Errorf("%.20s: got %.200v", expr, err)
		}
	}
}
