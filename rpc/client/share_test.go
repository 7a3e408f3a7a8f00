package client

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

type heldCall struct {
	ctx    context.Context
	keys   string
	answer chan error
}

// heldSharer has a first call under way. Each call waits for the test's answer.
func heldSharer(t *testing.T) (find func(ctx context.Context, key string) chan error, calls chan heldCall, first heldCall) {
	calls = make(chan heldCall, 8)
	s := &sharer{ask: func(ctx context.Context, wanted []*lookup) error {
		call := heldCall{ctx: ctx, answer: make(chan error)}
		for _, l := range wanted {
			call.keys += string(l.key)
		}
		calls <- call
		select {
		case err := <-call.answer:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}}
	find = func(ctx context.Context, key string) chan error {
		result := make(chan error, 1)
		go func() { result <- s.find(ctx, &lookup{key: []byte(key)}) }()
		synctest.Wait()
		return result
	}
	find(t.Context(), "a")
	return find, calls, <-calls
}

func TestKeysWantedDuringACallShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		find, calls, first := heldSharer(t)
		began, b, c := time.Now(), find(t.Context(), "b"), find(t.Context(), "c")
		first.answer <- nil
		second := <-calls
		d := find(t.Context(), "d")
		second.answer <- ErrNotFound
		third := <-calls
		third.answer <- nil
		if got := first.keys + " " + second.keys + " " + third.keys; got != "a bc d" || time.Since(began) > 0 {
			t.Errorf("calls for %s, after %v", got, time.Since(began))
		}
		if b, c, d := <-b, <-c, <-d; !errors.Is(b, ErrNotFound) || !errors.Is(c, ErrNotFound) || d != nil {
			t.Error(b, c, d)
		}
	})
}

func TestASharedCallPassesAHungOneAndEndsWithItsLastCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		find, calls, _ := heldSharer(t)
		early, leaveEarly := context.WithCancel(t.Context())
		late, leaveLate := context.WithCancel(t.Context())
		b, c := find(early, "b"), find(late, "c")
		shared := <-calls
		leaveEarly()
		if err := <-b; !errors.Is(err, context.Canceled) || shared.ctx.Err() != nil {
			t.Errorf("the caller got %v, and the call %v", err, shared.ctx.Err())
		}
		leaveLate()
		if err := <-c; !errors.Is(err, context.Canceled) || shared.ctx.Err() == nil {
			t.Errorf("the last caller got %v, and the call %v", err, shared.ctx.Err())
		}
	})
}

func TestAKeyDoesNotJoinACallThatEveryoneLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		find, calls, _ := heldSharer(t)
		ended, end := context.WithCancel(t.Context())
		end()
		if err := <-find(ended, "b"); !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
		c := find(t.Context(), "c")
		call := <-calls
		call.answer <- nil
		if err := <-c; err != nil || call.keys != "c" {
			t.Error(call.keys, err)
		}
	})
}
