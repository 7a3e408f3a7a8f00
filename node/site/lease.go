package site

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/tarnstore/tarn/log/outside"
	"github.com/tarnstore/tarn/node/catalog"
)

// leaseFor is how long a dead mover holds up archiving, and the next move. The switch checks the
// lease's ID and the heads, so no clock has to be right.
const leaseFor = 15 * time.Second

var errLeaseLost = errors.New("another move has taken over")

// takeLease waits out the lease of a mover that has died, and refuses if it is renewed.
func (m *move) takeLease(ctx context.Context) error {
	m.lease = rand.Text()
	var seen catalog.Lease
	for {
		var held catalog.Lease
		state, err := m.cluster.Update(ctx, func(draft *catalog.State) error {
			site, self := *draft.Site, m.cluster.Network.Self
			if held = site.Move; held.Node == self || held == seen || outside.Now().After(held.Until) {
				site.Move, site.FrozenUntil = catalog.Lease{ID: m.lease, Node: self, Until: m.leaseEnd()}, time.Time{}
				draft.Site = &site
			}
			return nil
		})
		switch {
		case err != nil:
			return err
		case state.Site.Move.ID == m.lease:
			return nil
		case seen.ID != "":
			return fmt.Errorf("%s is already moving the archive", m.cluster.Network.Book.Lookup(held.Node))
		}
		seen = held
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(m.leaseFor * 2 / 3):
		}
	}
}

func (m *move) leaseEnd() time.Time { return outside.Now().Add(m.leaseFor).UTC() }

// renew extends the lease, and the freeze once there is one. It returns a current catalog.
func (m *move) renew(ctx context.Context) (*catalog.State, error) {
	return m.cluster.Update(ctx, func(draft *catalog.State) error {
		site := *draft.Site
		if site.Move.ID != m.lease {
			return errLeaseLost
		}
		if site.Move.Until = m.leaseEnd(); m.frozen.Load() {
			site.FrozenUntil = site.Move.Until
		}
		draft.Site = &site
		return nil
	})
}

// keepLease returns when ctx ends, or once the lease cannot be relied on.
func (m *move) keepLease(ctx context.Context) error {
	for renewed := time.Now(); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(m.leaseFor / 5):
		}
		if _, err := m.renew(ctx); err == nil {
			renewed = time.Now()
		} else if errors.Is(err, errLeaseLost) || time.Since(renewed) > m.leaseFor {
			return err
		}
	}
}

// release leaves the lease to run out if it fails.
func (m *move) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyPatience)
	defer cancel()
	_ = m.editSite(ctx, m.cluster.Catalog().Site, func(s *catalog.Site) {
		if s.Move.ID == m.lease {
			s.Move, s.FrozenUntil = catalog.Lease{}, time.Time{}
		}
	})
}
