package client

import (
	"testing"
	"time"
)

func TestAMemberDoesNotStallWithinItsTransactionsTimeout(t *testing.T) {
	slow := CommittedBy(&Transactor{timeout: time.Hour})
	for i, c := range []struct {
		away    time.Duration
		options []SubscribeOption
		stalled bool
	}{
		{59 * time.Minute, []SubscribeOption{slow}, false},
		{61 * time.Minute, []SubscribeOption{slow}, true},
		{4 * time.Minute, []SubscribeOption{CommittedBy(&Transactor{timeout: time.Second})}, false},
		{2 * time.Minute, []SubscribeOption{slow, WithStallTimeout(time.Minute)}, true},
		{6 * time.Minute, nil, true},
	} {
		m := &member{sub: new(Subscription), joined: time.Now().Add(-c.away)}
		for _, option := range c.options {
			option(&m.sub.options)
		}
		if m.away.Store(1); m.stalled() != c.stalled {
			t.Errorf("case %d: after %v, stalled is %v", i, c.away, !c.stalled)
		}
	}
}

func TestAnOpenTransactionKeepsItsMemberFromStallingUntilItEndsOrExpires(t *testing.T) {
	worker := &Transactor{timeout: time.Hour}
	m := &member{sub: new(Subscription), joined: time.Now().Add(-2 * time.Hour)}
	CommittedBy(worker)(&m.sub.options)
	WithStallTimeout(time.Second)(&m.sub.options)
	m.away.Store(1)
	tx, _ := worker.Begin()
	if m.stalled() {
		t.Error("it stalls in a transaction")
	}
	if tx.endLocked(nil, false); !m.stalled() {
		t.Error("it does not stall after one")
	}
	tx, _ = worker.Begin()
	if tx.began = m.joined; !m.stalled() {
		t.Error("it does not stall in one that has expired")
	}
}
