package job

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tarnstore/tarn/node/sql/query"
)

func TestBackpressureIsTheShareOfTimeThatTasksWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := newMeters(&query.Graph{Flows: []*query.Flow{{To: query.Node{Role: query.Writes}}}})
		m := all.of(query.Node{})
		m.tasks.Add(2)
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go all.sample(ctx)
		after := func(d time.Duration, want float64) {
			time.Sleep(d)
			if synctest.Wait(); math.Float64frombits(m.backpressure.Load()) != want {
				t.Errorf("got %v, want %v", math.Float64frombits(m.backpressure.Load()), want)
			}
		}
		after(sampleEvery/2, 0)
		done := m.wait()
		after(sampleEvery/2, 0.25)
		after(sampleEvery, 0.5)
		done()
		after(sampleEvery, 0)
	})
}
