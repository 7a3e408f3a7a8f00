package suggest

import (
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	known := []string{"id", "key", "type", "partitions", "compression", "Größe", "replica", "replicas"}
	for name, want := range map[string]string{
		"partitons":  "partitions",
		"PARTITIONS": "partitions",
		"tpye":       "type",
		"kye":        "key",
		"di":         "id",
		"compresion": "compression",
		"gröse":      "Größe",
		"replicass":  "replicas",
		"x":          "",
		"colour":     "",
		"":           "",
	} {
		if got := Nearest(name, known); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestHugeNamesAreNotCompared(t *testing.T) {
	huge := strings.Repeat("a", 16<<20)
	if got := Nearest(huge, []string{huge + "b"}); got != "" {
		t.Errorf("got a suggestion of %d bytes", len(got))
	}
}

func TestHint(t *testing.T) {
	if got, want := Hint("clikcs", []string{"clicks"}), `; did you mean "clicks"?`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := Hint("orders", []string{"clicks"}); got != "" {
		t.Errorf("got %q, want no hint", got)
	}
}
