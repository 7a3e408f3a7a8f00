package main

import "testing"

func TestTheCollectorAlwaysHasItsHeadroomAndLittleMore(t *testing.T) {
	for _, live := range []uint64{heapMin, 30 << 20, 300 << 20, 3 << 30} {
		room, want := live*uint64(collectorPercent(live))/100, max(live, headroomBytes)
		if room > want || room+live/100 < want {
			t.Errorf("a heap of %d MiB may grow by %d MiB", live>>20, room>>20)
		}
	}
}

func TestOnlyAnIdleProcessWithUnusedMemoryGivesItBack(t *testing.T) {
	for now, want := range map[heapSizes]bool{
		{live: 5 << 20, held: 90 << 20, allocated: 1 << 20}:    true,
		{live: 5 << 20, held: 90 << 20, allocated: 50 << 20}:   false,
		{live: 5 << 20, held: 7 << 20, allocated: 1 << 20}:     false,
		{live: 400 << 20, held: 450 << 20, allocated: 1 << 20}: false,
	} {
		if now.wasteful(heapSizes{}) != want {
			t.Errorf("%+v: want %v", now, want)
		}
	}
	if h := readHeap(); h.held == 0 || h.allocated < h.live {
		t.Errorf("the runtime reports %+v", h)
	}
}
