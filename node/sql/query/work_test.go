package query_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestWorkOnOneValueIsBounded(t *testing.T) {
	const refused = "error: steps"
	expectValues(t, world{}, [][2]string{
		{"repeat('a', 1000000) LIKE concat('%', repeat('_a', 4000), 'b%')", refused},
		{"repeat('a', 1000000) RLIKE concat(repeat('.a', 4000), 'b')", refused},
		{"regexp_extract(repeat('a', 1000000), '(.{1000})b')", refused},
		{"regexp_replace(repeat('a', 100000), 'a*b|a|c{1000}', '')", refused},
		{"regexp_replace(repeat('a', 100000), 'a(b?)', repeat('$1', 100000))", refused},
		{"array_contains(array(" + strings.Repeat("array(''), ", 1000) + "NULL), array(repeat('a', 1000000)))", refused},
		{"repeat('a', 8000000) LIKE '%a_b%'", "false"},
		{"repeat('a', 8000000) LIKE concat('%', repeat('_a', 4000))", "true"},
		{"repeat('a', 8000000) RLIKE 'b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}'", "false"},
		{"length(regexp_replace(repeat(repeat('a', 999) || ' ', 1000), ' +', ''))", "999000"},
	})
}

func TestLikeAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	spell := func(letters ...string) (text string) {
		for range random.IntN(7) {
			text += letters[random.IntN(len(letters))]
		}
		return text
	}
	for range 3000 {
		text, pattern := spell("a", "é"), spell("a", "é", "_", "%")
		want := regexp.MustCompile("^" + strings.NewReplacer("_", ".", "%", ".*").Replace(pattern) + "$").MatchString(text)
		expectValues(t, world{}, [][2]string{{fmt.Sprintf("'%s' LIKE '%s'", text, pattern), fmt.Sprint(want)}})
	}
}

// Comparing each row with each tuple would take minutes.
func TestLongTupleList(t *testing.T) {
	tuples := make([]string, 20_000)
	for i := range tuples {
		tuples[i] = fmt.Sprintf("(0.1, %d, %d)", 2*i, 2*i%7)
	}
	expectValues(t, numbered(t, 40_000), [][2]string{
		{"count(*) FROM t WHERE (x, id, id % 7) IN (" + strings.Join(tuples, ", ") + ")", "20000:"},
	})
}

func TestTupleListAgreesWithComparisons(t *testing.T) {
	w, random := fixture(t), rand.New(rand.NewPCG(9, 10))
	pick := func(choices string) string {
		all := strings.Fields(choices)
		return all[random.IntN(len(all))]
	}
	for range 200 {
		var tuples, comparisons []string
		for range 14 {
			city, price := pick("'Oslo' 'Rome' 'a' 'b' 'c' 'd' 'e' 'f' NULL"), pick("1.5 20 1 2 3 4 5 6 7 8 9 2e1 x NULL")
			tuples = append(tuples, fmt.Sprintf("(%s, %s)", city, price))
			comparisons = append(comparisons, fmt.Sprintf("NOT (city <> %s OR price <> %s)", city, price))
		}
		in := "(city, price) IN (" + strings.Join(tuples, ", ") + ")"
		expectValues(t, w, [][2]string{{"bool_and((" + in + ") <=> (" + strings.Join(comparisons, " OR ") + ")) FROM t", "true"}})
	}
}
