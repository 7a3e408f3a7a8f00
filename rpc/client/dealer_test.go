package client

import "testing"

// Keys must never move, so the hash is pinned to values that Kafka's clients agree on.
func TestKeysHashAsInKafka(t *testing.T) {
	for key, want := range map[string]int32{"21": -973932308, "foobar": -790332482, "abc": 479470107, "a-little-bit-long-string": -985981536} {
		if got := int32(murmur2([]byte(key))); got != want {
			t.Errorf("%q hashes to %d, want %d", key, got, want)
		}
	}
}
