//go:build shared

package integration

import (
	"cmp"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func sharedPath(parts ...string) string {
	return filepath.Join(cmp.Or(os.Getenv("TARN_SHARED"), "../../shared"), filepath.Join(parts...))
}

// The cases restate Apache Paimon's tests and documentation. Their runner needs Python 3.10 or later.
func TestRealDataConformsToPaimon(t *testing.T) {
	c := StartCluster(t, 3)
	output, err := exec.Command("python3", sharedPath("tools", "table-cases"), "--tarn", Binary, "--server", c.Addresses()).CombinedOutput()
	if t.Logf("%s", output); err != nil || !strings.HasSuffix(string(output), " passed, 0 failed\n") {
		t.Fatal(err)
	}
}

func TestRealDataAggregatesByCity(t *testing.T) {
	c := StartCluster(t, 3)
	c.Must("sql", `CREATE TABLE cities (location STRING PRIMARY KEY, date DATE, precipitation DOUBLE, temp_max DOUBLE, temp_min DOUBLE,
		wind DOUBLE, weather STRING) TBLPROPERTIES ('merge-engine' = 'aggregation', 'fields.precipitation.aggregate-function' = 'sum')`)
	c.Must("write", "cities", sharedPath("data", "noaa-weather.csv"))
	for city, want := range map[string]float64{"Seattle": 4426.0, "New York": 4178.6} {
		if got := Decode[struct{ Precipitation float64 }](c, c.Must("get", "cities", city))[0].Precipitation; math.Abs(got-want) > 1e-6 {
			t.Errorf("%s has %v, want %v", city, got, want)
		}
	}
}
