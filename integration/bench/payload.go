package main

import (
	"fmt"
	"math/rand/v2"
	"sync"
)

// poolBytes is past any batch, so that no compressor meets a payload twice.
const poolBytes = 16 << 20

// payloads are stretches of one pool, which never changes. Every contestant gets the same ones.
type payloads struct {
	size int
	pool func() []byte
}

func (p payloads) at(n int64) []byte {
	return p.pool()[n*int64(p.size)%int64(poolBytes-p.size):][:p.size]
}

var noisePool = sync.OnceValue(func() []byte {
	pool := make([]byte, poolBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(pool) // never fails
	return pool
})

var textPool = sync.OnceValue(func() (pool []byte) {
	random := rand.New(rand.NewPCG(0, 0))
	for clock := int64(1_780_000_000_000); len(pool) < poolBytes; clock += random.Int64N(20) {
		pool = fmt.Appendf(pool, `{"time":%d,"user":%d,"method":"GET","path":"/products/%d","status":%d,"referrer":"/search?page=%d","duration_ms":%d}`,
			clock, random.IntN(100_000), random.IntN(5000), []int{200, 200, 200, 304, 404}[random.IntN(5)], random.IntN(10), random.IntN(500))
	}
	return pool
})

// noise does not compress. text is like a web server's log.
func noise(size int) payloads { return payloads{size, noisePool} }
func text(size int) payloads  { return payloads{size, textPool} }
