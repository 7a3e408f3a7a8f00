// Package buffer lends the large byte slices that rows pass through on their way between disks and
// sockets. Allocating each would cost more than filling it. It is not public API.
package buffer

import (
	"math/bits"
	"sync"
)

const (
	// Other sizes are left to the garbage collector.
	lentMin = 4 << 10
	lentMax = 8 << 20

	// Each doubling is divided into 1<<stepBits classes, so at most a fifth of a buffer is wasted.
	stepBits = 2
)

var classes [32 << stepBits]sync.Pool

// classOf returns the smallest class that holds size bytes, and its capacity.
func classOf(size int) (class, capacity int) {
	shift := bits.Len(uint(size-1)) - 1 - stepBits
	steps := (size-1)>>shift + 1
	return shift<<stepBits + steps, steps << shift
}

// Get returns size bytes of any content. Giving them back is optional.
func Get(size int) *[]byte {
	if size < lentMin || size > lentMax {
		return new(make([]byte, size))
	}
	class, capacity := classOf(size)
	if b, ok := classes[class].Get().(*[]byte); ok {
		*b = (*b)[:size]
		return b
	}
	return new(make([]byte, size, capacity))
}

// Put takes back what Get gave, or nil. Nothing may use it afterwards.
func Put(b *[]byte) {
	if b == nil || cap(*b) < lentMin || cap(*b) > lentMax {
		return
	}
	if class, capacity := classOf(cap(*b)); capacity == cap(*b) {
		classes[class].Put(b)
	}
}
