//go:build shared

package integration

import (
	"os"
	"strings"
	"testing"
)

func TestRealDataLoadsWithItsFacts(t *testing.T) {
	c := StartCluster(t, 3)
	const weather, weatherFacts = "count(*), count(DISTINCT station), sum(temp), min(temp), max(temp), sum(time)", "5,2,200,-11,111,-3169555200000"
	for file, facts := range map[string][2]string{
		"noaa-weather.csv": {
			"count(*), min(date), max(date), round(sum(precipitation), 1), max(temp_max), min(temp_min), round(sum(wind), 1)",
			"2922,2012-01-01,2015-12-31,8604.6,37.8,-16,11983.5",
		},
		"weather.json": {weather, weatherFacts}, "weather.avro": {weather, weatherFacts}, "weather-deflate.avro": {weather, weatherFacts},
		"weather-snappy.avro": {weather, weatherFacts}, "weather-zstd.avro": {weather, weatherFacts},
		"alltypes_plain.parquet": {
			"count(*), sum(id), sum(bigint_col), round(sum(double_col), 1), min(timestamp_col), max(timestamp_col)",
			"8,28,40,40.4,2009-01-01T00:00:00,2009-04-01T00:01:00",
		},
		"nested_lists.snappy.parquet": {"count(*), sum(b), min(a[1][1][0])", "3,3,d"},
		"int32_decimal.parquet":       {"count(*), min(value), max(value), sum(value)", "24,1.00,24.00,300.00"},
	} {
		name := strings.NewReplacer(".", "_", "-", "_").Replace(file)
		c.Must("write", name, sharedPath("data", file), "--create")
		c.expectRows("SELECT "+facts[0]+" FROM "+name, facts[1])
	}
}

func TestRealDataFromDebeziumOutlastsEveryReplay(t *testing.T) {
	c := StartCluster(t, 3)
	path := sharedPath("data", "debezium-postgres-products.jsonl")
	c.Must("sql", `CREATE TABLE products (id INT PRIMARY KEY, name STRING, description STRING, weight DECIMAL(10, 3),
		lsn BIGINT METADATA FROM 'source.lsn') WITH ('sequence.field' = 'lsn')`)
	c.Must("write", "products", path, "--format", "debezium-json")
	c.Must("write", "inferred", path, "--create", "--key", "id")
	for _, table := range []string{"products", "inferred"} {
		c.expectRows("SELECT count(*), min(id), max(id), round(sum(weight), 3) FROM "+table, "10,101,110,42.565")
		c.expectRows("SELECT description FROM "+table+" WHERE id = 106", "18oz carpenter hammer")
	}
	data, err := os.ReadFile(path)
	c.Check(err)
	events, want := strings.Split(string(data), "\n"), strings.Split(strings.TrimSpace(c.Must("read", "products", "--format", "csv")), "\n")[1:]
	for from := range events {
		for to := from + 1; to <= len(events); to += 3 {
			c.expect(c.Run(strings.Join(events[from:to], "\n"), "write", "products"), 0)
			c.expectRows("SELECT * FROM products", want...)
		}
	}
}
