package query_test

import (
	"strings"
	"testing"
)

// expectValues takes expressions, and the start of each one's values or a part of its error.
func expectValues(t *testing.T, w world, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		got, err := w.value("SELECT " + c[0])
		if part, fails := strings.CutPrefix(c[1], "error: "); fails && err != nil && strings.Contains(err.Error(), part) {
			continue
		} else if err != nil || !strings.HasPrefix(got, c[1]) {
			t.Errorf("%.200s: got %.200s, %v; want %s", c[0], got, err, c[1])
		}
	}
}

func TestCornersAgreeWithSpark(t *testing.T) {
	expectValues(t, fixture(t), [][2]string{
		{"avg(CAST(id AS DECIMAL(38, 0))) FROM t WHERE id < 3", "1.5000: DECIMAL(38, 4)"},
		{"avg(CAST(id AS DECIMAL(36, 2))) FROM t WHERE id < 3", "1.500000: DECIMAL(38, 6)"},
		{"avg(" + strings.Repeat("9", 35) + ") FROM t", "error: out of range for DECIMAL"},
		{"ltrim('x', 'xax') || rtrim('x', 'xax') || trim('x', 'xax') || btrim('xax', 'x')", "axxaaa:"},
		{"trim(LEADING 'x' FROM 'xax') || trim(TRAILING 'x' FROM 'xax') || trim('é' FROM 'éaé')", "axxaa:"},
		{"to_date('70', 'yy')", "2070-01-01:"},
		{"to_date('00-02-29', 'yy-MM-dd')", "2000-02-29:"},
		{"to_date('7', 'yy')", "error: not a valid DATE"},
		{"upper('straße') || lower('ΟΔΟΣ')", "STRASSEοδος:"},
		{"regexp_replace('abc', 'b*', '-')", "-a--c-:"},
		{`regexp_replace('aaa éa a', r'^a|\ba\b', '-'), regexp_replace('a.a.', r'\Q.', '')`, "-aa é- -: STRING | aa:"},
		{"medain(id) FROM t", `error: did you mean "median"`},
		{"rand()", "error: the same result each time"},
		{"kurtosis(id) FROM t", "error: has no function kurtosis"},
	})
}
