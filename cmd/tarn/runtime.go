package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// headroomBytes spaces out garbage collections, which with a small heap and a fast flow of
	// batches would run every few milliseconds.
	headroomBytes = 64 << 20
	// heapMin is the least that the runtime scales by its percentage.
	heapMin = 4 << 20

	// A process that allocates less than idleBytes in idleTick gives back what it does not use.
	idleTick  = 5 * time.Second
	idleBytes = 4 << 20

	// threadsMin is more than a node's compactions, uploads and merges take up.
	threadsMin = 8
)

// spareThreads keeps a node on a small machine answering. Go looks at the network only every 10 ms
// while all its threads are busy, whereas the kernel wakes a spare one at once.
func spareThreads() {
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) < threadsMin {
		runtime.GOMAXPROCS(threadsMin)
	}
}

type heapSizes struct{ live, held, allocated uint64 }

func readHeap() heapSizes {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	at := func(i int) uint64 { return samples[i].Value.Uint64() }
	return heapSizes{live: at(0), allocated: at(1), held: at(2) + at(3)}
}

// collectorPercent lets the heap double, as usual, or grow by headroomBytes if that is more.
func collectorPercent(live uint64) int { return max(100, int(100*headroomBytes/max(live, heapMin))) }

// wasteful reports whether the process has been idle since before, with memory worth giving back.
func (h heapSizes) wasteful(before heapSizes) bool {
	return h.allocated-before.allocated < idleBytes && h.held > h.live+max(heapMin, h.live/4)
}

// paceCollector runs for as long as the process does, unless GOGC is set.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	collected, ticks, before := make(chan struct{}, 1), time.Tick(idleTick), readHeap()
	for collected <- struct{}{}; ; {
		select {
		case <-collected:
			debug.SetGCPercent(collectorPercent(readHeap().live))
			// The runtime has no other way to tell of a collection.
			runtime.AddCleanup(new([32]byte), func(c chan<- struct{}) { c <- struct{}{} }, chan<- struct{}(collected))
		case <-ticks:
			now := readHeap()
			if now.wasteful(before) {
				runtime.GC() // pools let go only at the second
				debug.FreeOSMemory()
			}
			before = now
		}
	}
}
