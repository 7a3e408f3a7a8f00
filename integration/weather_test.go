//go:build shared

package integration

import (
	"math"
	"os"
	"strings"
	"testing"
)

func (c *Cluster) expectWeather(stream string) {
	c.Helper()
	rows, sum := Decode[struct{ Precipitation float64 }](c, c.Must("read", stream)), 0.0
	for _, r := range rows {
		sum += r.Precipitation
	}
	if len(rows) != 2922 || math.Abs(sum-8604.6) > 1e-6 {
		c.Fatalf("%s has %d rows, whose precipitation sums to %v", stream, len(rows), sum)
	}
}

// The data is NOAA's daily weather for Seattle and New York, 2012 to 2015.
func TestRealDataSurvivesKills(t *testing.T) {
	path := sharedPath("data", "noaa-weather.csv")
	c := StartCluster(t, 3)
	data, err := os.ReadFile(path)
	c.Check(err)
	for _, stream := range []string{"calm", "stormy"} {
		c.Must("sql", "CREATE STREAM "+stream+` (location STRING, date DATE, precipitation DOUBLE, temp_max DOUBLE,
			temp_min DOUBLE, wind DOUBLE, weather STRING) WITH ('partitions' = '4')`)
	}
	c.Must("write", "calm", path)
	c.expectWeather("calm")

	leader, writer := c.Leader("stormy", 0), c.Begin("write", "stormy")
	for n, line := range strings.SplitAfter(string(data), "\n") {
		if c.send(writer, line); n == 1000 {
			c.Until("the write has begun", func() bool { return c.Partitions("stormy")[0].End > 0 })
		} else if n == 1500 {
			leader.Kill()
		}
	}
	c.Check(writer.In.Close())
	c.expect(writer.End(), 0, "2922 rows")
	c.expectWeather("stormy")

	for _, n := range c.Nodes {
		n.Kill()
	}
	for _, n := range c.Nodes {
		n.Start()
	}
	c.expectWeather("calm")
	c.expectWeather("stormy")
}

func TestRealDataIsSummedByAJob(t *testing.T) {
	c := StartCluster(t, 3)
	c.Must("sql", `CREATE STREAM weather (location STRING, date DATE, precipitation DOUBLE, temp_max DOUBLE, temp_min DOUBLE, wind DOUBLE, weather STRING)
			WITH ('partitions' = '4');
		CREATE TABLE monthly (location STRING, month DATE, precipitation DOUBLE, PRIMARY KEY (location, month));
		CREATE JOB rain AS INSERT INTO monthly SELECT location, date_trunc('month', date), sum(precipitation) FROM weather GROUP BY 1, 2`)
	c.Must("write", "weather", sharedPath("data", "noaa-weather.csv"))
	c.awaitJob("rain", "running")
	if got := c.Must("sql", "SELECT count(*) AS n, round(sum(precipitation), 6) AS mm FROM monthly"); got != "{\"n\":96,\"mm\":8604.6}\n" {
		t.Error(got)
	}
}
