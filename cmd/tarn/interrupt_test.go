package main

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

type slowReader struct{ perByte time.Duration }

func (r slowReader) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(len(p) * int(r.perByte)))
	return len(p), nil
}

func TestAnInterruptAbandonsAStalledReaderAndNotASlowOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		interrupted, interrupt := context.WithCancel(t.Context())
		interrupt()
		if _, err := (interruptible{interrupted, slowReader{time.Microsecond}}).Write(make([]byte, 16<<20)); err != nil {
			t.Errorf("a slow reader: %v", err)
		}
		if _, err := (interruptible{interrupted, slowReader{10 * time.Second}}).Write(make([]byte, 1)); !errors.Is(err, errOutputStalled) {
			t.Errorf("a stalled reader: %v", err)
		}
		time.Sleep(time.Minute) // of the test's own clock, for the abandoned write to end
	})
}
