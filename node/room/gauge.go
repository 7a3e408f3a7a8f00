package room

import (
	"time"

	"github.com/tarnstore/tarn/node/catalog"
)

const (
	// A disk that would be refusing writes within this time, at the pace of its last samples,
	// counts as low already. On a small disk the thresholds alone are moments apart.
	foresight = time.Second
	paceOver  = 100 * time.Millisecond
	// easeAfter keeps a level from flapping, since each change is a write to the catalog.
	easeAfter = 2 * time.Second

	// Samples are close enough that fastBytesPerSecond takes a twentieth of what is free.
	fastBytesPerSecond = 150 << 20
	sampleEveryMin     = 10 * time.Millisecond
	sampleEveryMax     = 250 * time.Millisecond
)

// A level begins below the lesser of a share of the disk, which suits a small one, and a size,
// which suits a large one that others have mostly filled.
var thresholds = [...]struct{ percent, bytes int64 }{
	catalog.RoomShort: {25, 4 << 30},
	catalog.RoomLow:   {12, 1 << 30},
	catalog.RoomNone:  {6, 192 << 20},
}

func threshold(level catalog.Room, total int64) int64 {
	return min(total/100*thresholds[level].percent, thresholds[level].bytes)
}

func sampleEvery(free int64) time.Duration {
	seconds := min(float64(free)/20/fastBytesPerSecond, sampleEveryMax.Seconds())
	return max(time.Duration(seconds*float64(time.Second)), sampleEveryMin)
}

// gauge turns samples into levels.
type gauge struct {
	level     catalog.Room
	calledFor time.Time // when a sample last called for level, or for worse

	sampledAt time.Time
	free      int64
	pace      float64 // bytes taken each second, averaged over about paceOver
}

func (g *gauge) read(now time.Time, free, total int64) catalog.Room {
	if elapsed := now.Sub(g.sampledAt); !g.sampledAt.IsZero() && elapsed > 0 {
		weight := min(1, float64(elapsed)/float64(paceOver))
		g.pace += weight * (float64(max(0, g.free-free))/elapsed.Seconds() - g.pace)
	}
	g.sampledAt, g.free = now, free

	level := catalog.RoomAmple
	for candidate := catalog.RoomShort; candidate <= catalog.RoomNone; candidate++ {
		limit := threshold(candidate, total)
		if candidate <= g.level {
			limit += limit / 4
		}
		if free < limit {
			level = candidate
		}
	}
	if free-int64(g.pace*foresight.Seconds()) < threshold(catalog.RoomNone, total) {
		level = max(level, catalog.RoomLow)
	}
	if level >= g.level || now.Sub(g.calledFor) >= easeAfter {
		g.level, g.calledFor = level, now
	}
	return g.level
}
