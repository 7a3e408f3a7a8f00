package key

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// layoutOf has a key of all its columns, unless l says otherwise.
func layoutOf(t *testing.T, l Layout, types ...row.Type) (*Layout, func(...any) [][]byte) {
	t.Helper()
	var all []int
	for i, typ := range types {
		typ.NotNull = true
		l.Fields, all = append(l.Fields, row.Field{Name: "c" + string(rune('a'+i%26)) + string(rune('a'+i/26)), Type: typ}), append(all, i)
	}
	if l.Primary == nil {
		l.Primary, l.Hashed = all, all
	}
	layout, err := NewLayout(l)
	schema, schemaErr := row.NewSchema(l.Fields)
	if err != nil || schemaErr != nil {
		t.Fatal(err, schemaErr)
	}
	return layout, func(values ...any) [][]byte {
		encoded, err := schema.Append(nil, values)
		if err != nil {
			t.Fatal(err)
		}
		cells, _ := cell.Split(nil, l.Fields, encoded)
		return cells
	}
}

var integer = row.Type{Kind: row.KindInt}

func TestHomesArePaimons(t *testing.T) {
	for want, values := range map[int][]any{96: {5}, 27: {5, 6}, 40: {5, 6, 7}} {
		l, encode := layoutOf(t, Layout{Homes: 100}, slices.Repeat([]row.Type{integer}, len(values))...)
		if got := l.Home(encode(values...)); got != want {
			t.Errorf("%v is in bucket %d, want %d", values, got, want)
		}
	}
	// Java leaves out a sign byte that Python keeps.
	l, encode := layoutOf(t, Layout{}, row.Type{Kind: row.KindDecimal, Precision: 20})
	if got := murmur3(l.binaryRow(nil, encode(-128))); got != 1196242097 {
		t.Errorf("a long decimal hashes to %d", got)
	}
}

func TestEveryNaNIsOneKey(t *testing.T) {
	l, encode := layoutOf(t, Layout{Homes: 1000}, row.Type{Kind: row.KindDouble})
	usual, odd := encode(math.NaN()), [][]byte{binary.LittleEndian.AppendUint64(nil, 0xfff0_0000_0000_0123)}
	if l.Home(usual) != l.Home(odd) || !bytes.Equal(l.AppendID(nil, usual), l.AppendID(nil, odd)) {
		t.Fatal("two NaNs are placed apart")
	}
}

func inSpans(spans []Span, position []byte) bool {
	return slices.ContainsFunc(spans, func(s Span) bool {
		return bytes.Compare(s.Low, position) <= 0 && (s.High == nil || bytes.Compare(position, s.High) < 0)
	})
}

func TestPruningKeepsEveryRowWithinTheLimits(t *testing.T) {
	numbers := []int{math.MinInt32, -257, -256, -1, 0, 1, 255, 256, 65535, math.MaxInt32}
	value := func(i int) []byte { return binary.AppendVarint(nil, int64(numbers[i])) }
	r, pruned := rand.New(rand.NewPCG(1, 2)), 0
	for range 400 {
		shape := []Layout{
			{Primary: []int{0, 1, 2}, Hashed: []int{1}},
			{Primary: []int{2, 0, 1}, Partition: []int{0}, Hashed: []int{2, 1}},
			{Primary: []int{1, 0}, Partition: []int{2, 0}, Hashed: []int{1}},
		}[r.IntN(3)]
		shape.Homes = 1 + r.IntN(5)
		l, _ := layoutOf(t, shape, integer, integer, integer)
		ranges, allowed := make([][]Range, 3), make([][]int, 3)
		for column := range ranges {
			switch from, to := r.IntN(5), 5+r.IntN(5); r.IntN(4) {
			case 0:
				allowed[column] = r.Perm(len(numbers))
			case 1:
				ranges[column], allowed[column] = []Range{{Low: value(from), High: value(from)}, {Low: value(to), High: value(to)}}, []int{from, to}
			case 2:
				ranges[column], allowed[column] = []Range{{High: value(from + 1), HighOpen: true}, {Low: value(to)}}, []int{0, from, to, 9}
			default:
				ranges[column], allowed[column] = []Range{{Low: value(from), LowOpen: true, High: value(to)}}, []int{from + 1, to}
			}
		}
		limits := func(column int) ([]Range, bool) { return ranges[column], ranges[column] != nil }
		s, buckets := l.Select(limits, r.IntN(2) == 0), l.Buckets(limits, l.Homes)
		keeps := func(values [][]byte) bool {
			partition, position := l.AppendPartition(nil, values), l.AppendID(nil, values)
			if !s.ByID {
				position = l.AppendPlace(nil, values)[len(partition):]
			}
			return inSpans(s.Partitions, partition) && inSpans(s.Keys, position) && slices.Contains(buckets, l.Home(values))
		}
		for range 30 {
			pick := func(column int) []byte { return value(allowed[column][r.IntN(len(allowed[column]))]) }
			if values := [][]byte{pick(0), pick(1), pick(2)}; !keeps(values) {
				t.Fatalf("%+v with %v loses %v", shape, ranges, values)
			}
			if !keeps([][]byte{value(r.IntN(10)), value(r.IntN(10)), value(r.IntN(10))}) {
				pruned++
			}
		}
	}
	if pruned < 4000 {
		t.Fatalf("only %d of 12,000 other rows were pruned", pruned)
	}
}
