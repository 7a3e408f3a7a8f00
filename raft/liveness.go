package raft

import (
	"context"
	"maps"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tarnstore/tarn/log"
)

const (
	// pulseEvery is how long a node holds back a pulse in which nothing is new.
	pulseEvery = 250 * time.Millisecond
	// silenceMax is how long a frozen or cut-off node passes for alive. One whose
	// process has ended is noticed at once.
	silenceMax = 1500 * time.Millisecond
	pulseRetry = 50 * time.Millisecond
)

// peer is what this node knows of another. Its fields are guarded by Host.mu.
type peer struct {
	life     context.Context // done while the node is silent
	die      context.CancelFunc
	revived  chan struct{} // closed, and replaced, when life begins
	since    time.Time     // of its life or silence
	leads    map[ShardID]log.Term
	unfit    bool
	watching bool

	// These bound what all shards together have in flight to it, and never change.
	appends *semaphore.Weighted
	images  map[bool]*semaphore.Weighted // by whether they are paced, so that no voter waits for those
}

// Watch starts watching a node, unless it is watched already.
func (h *Host) Watch(node NodeID) { h.life(node) }

// life returns a context that lasts while a node keeps answering, and a channel
// that is closed when it next returns from silence.
func (h *Host) life(node NodeID) (context.Context, <-chan struct{}) {
	if node == h.Node {
		return h.ctx, nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	p := h.peerLocked(node)
	return p.life, p.revived
}

func (h *Host) peer(node NodeID) *peer {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.peerLocked(node)
}

func (h *Host) peerLocked(node NodeID) *peer {
	p := h.peers[node]
	if p == nil {
		p = &peer{
			since: time.Now(), revived: make(chan struct{}), appends: semaphore.NewWeighted(appendBytesMax),
			images: map[bool]*semaphore.Weighted{true: semaphore.NewWeighted(imagesMax), false: semaphore.NewWeighted(imagesMax)},
		}
		p.life, p.die = context.WithCancel(h.ctx)
		p.die()
		h.peers[node] = p
	}
	if !p.watching && h.ctx.Err() == nil && !h.removed(node) {
		p.watching = true
		h.workers.Go(func() { h.watch(node, p) })
	}
	return p
}

func (h *Host) removed(node NodeID) bool { return h.Removed != nil && h.Removed(node) }

// SilentFor is how long a node has not answered this one, or 0.
func (h *Host) SilentFor(node NodeID) time.Duration {
	if node == h.Node {
		return 0
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if p := h.peerLocked(node); p.life.Err() != nil {
		return time.Since(p.since)
	}
	return 0
}

// Fit reports whether a node is willing to lead, and has been answering for some time.
func (h *Host) Fit(node NodeID, steadyFor time.Duration) bool {
	if node == h.Node {
		return !h.unfit()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	p := h.peerLocked(node)
	return p.life.Err() == nil && !p.unfit && time.Since(p.since) >= steadyFor
}

// Alive reports whether a node is answering this one.
func (h *Host) Alive(node NodeID) bool {
	life, _ := h.life(node)
	return life.Err() == nil
}

// WhileAlive returns a context for calling a node, which also ends if that falls silent.
func (h *Host) WhileAlive(ctx context.Context, node NodeID) (context.Context, context.CancelFunc) {
	life, _ := h.life(node)
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(life, cancel)
	return ctx, func() { stop(); cancel() }
}

func (h *Host) anyPeerSilent() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.peers {
		if p.watching && p.life.Err() != nil {
			return true
		}
	}
	return false
}

func (h *Host) watch(node NodeID, p *peer) {
	defer func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		p.die()
		p.watching, p.leads = false, nil
	}()
	for known := uint64(0); h.ctx.Err() == nil && !h.removed(node); {
		ctx, cancel := context.WithTimeout(h.ctx, silenceMax)
		pulse, err := h.Transport.Pulse(ctx, node, known)
		cancel()
		if err != nil || pulse.Version != known {
			h.notePulse(node, p, pulse, err)
		}
		if known = pulse.Version; err != nil {
			known = 0
			sleep(h.ctx, pulseRetry)
		}
	}
}

func (h *Host) notePulse(node NodeID, p *peer, pulse Pulse, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	wasAlive := p.life.Err() == nil
	if p.leads, p.unfit = pulse.Leads, pulse.Unfit; wasAlive != (err == nil) {
		p.since = time.Now()
	}
	switch {
	case err != nil && wasAlive:
		p.die()
		h.Logger.Warn("lost touch with a node", "peer", node, "error", err)
	case err == nil && !wasAlive:
		p.life, p.die = context.WithCancel(h.ctx)
		close(p.revived)
		p.revived = make(chan struct{})
		h.Logger.Info("in touch with a node", "peer", node)
	case err != nil:
		return
	}
	signal(h.changed)
}

// peerLeading returns the live peer that claims a shard in the highest term, or 0.
func (h *Host) peerLeading(shard ShardID) (node NodeID, term log.Term) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, p := range h.peers {
		if p.leads[shard] > term {
			node, term = id, p.leads[shard]
		}
	}
	return node, term
}

// LeaderOf returns the node that most likely leads a shard, or 0.
func (h *Host) LeaderOf(shard ShardID) NodeID {
	node, term := h.peerLeading(shard)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.pulse.Leads[shard] > term {
		return h.Node
	}
	return node
}

// Pulse answers when this node's pulse differs from the known version, or else
// after a short while.
func (h *Host) Pulse(ctx context.Context, known uint64) (Pulse, error) {
	timer := time.NewTimer(pulseEvery)
	defer timer.Stop()
	for {
		h.mu.Lock()
		pulse, changed := h.pulse, h.pulseChanged
		h.mu.Unlock()
		if pulse.Version != known {
			return pulse, nil
		}
		select {
		case <-changed:
		case <-timer.C:
			return Pulse{Version: known}, nil
		case <-h.ctx.Done():
			return Pulse{}, errClosed
		case <-ctx.Done():
			return Pulse{}, ctx.Err()
		}
	}
}

// updatePulse answers the peers that wait in Pulse, if there is anything new to tell.
func (h *Host) updatePulse(leads map[ShardID]log.Term) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if unfit := h.unfit(); unfit != h.pulse.Unfit || !maps.Equal(leads, h.pulse.Leads) {
		h.pulse = Pulse{Version: h.pulse.Version + 1, Unfit: unfit, Leads: leads}
		close(h.pulseChanged)
		h.pulseChanged = make(chan struct{})
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
