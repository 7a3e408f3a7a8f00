package wire

import (
	"time"

	"github.com/tarnstore/tarn/rpc/pb"
)

const progressEvery = 250 * time.Millisecond

// WithProgress tells a caller that work, which must end with the call, goes on. A leader
// whose writes stall steps down, so that cannot be said for ever.
func WithProgress(call interface{ Send(*pb.Progress) error }, work func() error) error {
	return Reporting(func() error { return call.Send(new(pb.Progress)) }, work)
}

// Reporting calls report now and then, on this goroutine, until work ends.
func Reporting(report, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	ticker := time.NewTicker(progressEvery)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			return err
		case <-ticker.C:
			_ = report() // a failure has ended the call, and so the work
		}
	}
}
