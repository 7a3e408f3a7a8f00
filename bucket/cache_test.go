package bucket

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"math/rand/v2"
	"testing"
)

func TestTheCacheKeepsToItsLimitAndIsNeverStale(t *testing.T) {
	for _, limit := range []int64{0, 1000, 64 << 10, 8 << 20} {
		c, r := &cache{seed: maphash.MakeSeed(), bytesMax: limit}, rand.New(rand.NewPCG(1, uint64(limit)))
		latest, hits := map[string][]byte{}, 0
		for range 20000 {
			epoch, key := r.Uint64N(2), fmt.Append(nil, r.IntN(300))
			name := fmt.Sprintf("%d/%s", epoch, key)
			if value, known := c.get(epoch, key); known && !bytes.Equal(value, latest[name]) {
				t.Fatalf("limit %d: %s has %q, want %q", limit, key, value, latest[name])
			} else if known {
				hits++
			}
			if r.IntN(2) == 0 {
				latest[name] = bytes.Repeat([]byte{byte(r.Uint())}, r.IntN(1<<r.IntN(15)))
				c.put(epoch, mutation{key, latest[name]})
			}
			if used := c.young.bytes + c.old.bytes; used > limit {
				t.Fatalf("%d bytes are past the limit of %d", used, limit)
			}
		}
		if (hits == 0) != (limit == 0) || limit == 8<<20 && hits < 18000 {
			t.Errorf("limit %d: %d hits", limit, hits)
		}
	}
}
