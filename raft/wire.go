package raft

import (
	"context"
	"errors"
	"io"
	"time"

	hraft "github.com/hashicorp/raft"

	"github.com/tarnstore/tarn/log"
)

const (
	// For each other node, however many shards it has to catch up on.
	appendBytesMax = 24 << 20
	imagesMax      = 2

	callTimeout = 30 * time.Second
	retryFirst  = 5 * time.Millisecond
	retryMax    = 500 * time.Millisecond
)

var errSuperseded = errors.New("the term or the members changed")

// wire is the library's transport for one shard: the sending half. Receiving is
// in deliver.go.
type wire struct{ shard *Shard }

func (w wire) Consumer() <-chan hraft.RPC     { return w.shard.inbox }
func (w wire) LocalAddr() hraft.ServerAddress { return w.shard.self.address() }

func (wire) EncodePeer(_ hraft.ServerID, address hraft.ServerAddress) []byte { return []byte(address) }
func (wire) DecodePeer(address []byte) hraft.ServerAddress                   { return hraft.ServerAddress(address) }

// SetHeartbeatHandler declines the library's fast path, which changes the term
// under an append in progress and lets replicas diverge.
func (wire) SetHeartbeatHandler(func(hraft.RPC)) {}

// AppendEntriesPipeline declines, since a stalled pipeline can stay stuck. Each
// request carries all that has gathered instead.
func (wire) AppendEntriesPipeline(hraft.ServerID, hraft.ServerAddress) (hraft.AppendPipeline, error) {
	return nil, hraft.ErrPipelineReplicationNotSupported
}

func (wire) TimeoutNow(hraft.ServerID, hraft.ServerAddress, *hraft.TimeoutNowRequest, *hraft.TimeoutNowResponse) error {
	return errors.New("leadership moves through Leader.HandOver")
}

// send addresses m. A stopped replica sends nothing.
func (s *Shard) send(ctx context.Context, to Member, m *Message) (Reply, error) {
	if err := s.Err(); err != nil {
		return Reply{}, err
	}
	m.Shard, m.From, m.To = s.id, s.self, to.Replica
	return s.host.Transport.Deliver(ctx, to.Node, m)
}

// askVote asks again while the vote still counts, as the library asks only once.
func (w wire) askVote(to hraft.ServerAddress, m *Message) (Reply, error) {
	s := w.shard
	ctx, cancel := context.WithTimeout(s.ctx, callTimeout)
	defer cancel()
	for <-s.ready; ; sleep(ctx, canvassGapMax) {
		reply, err := s.send(ctx, memberAt(to), m)
		if err == nil || ctx.Err() != nil || s.raft.State() != hraft.Candidate || log.Term(s.raft.CurrentTerm()) != m.Term {
			return reply, err
		}
	}
}

func (w wire) RequestVote(_ hraft.ServerID, to hraft.ServerAddress, req *hraft.RequestVoteRequest, resp *hraft.RequestVoteResponse) error {
	reply, err := w.askVote(to, &Message{
		Kind: KindVote, Term: log.Term(req.Term), Forced: req.LeadershipTransfer,
		Index: log.Index(req.LastLogIndex), LogTerm: log.Term(req.LastLogTerm),
	})
	resp.Term, resp.Granted = uint64(reply.Term), reply.OK
	return err
}

func (w wire) RequestPreVote(_ hraft.ServerID, to hraft.ServerAddress, req *hraft.RequestPreVoteRequest, resp *hraft.RequestPreVoteResponse) error {
	reply, err := w.askVote(to, &Message{
		Kind: KindPreVote, Term: log.Term(req.Term), Index: log.Index(req.LastLogIndex), LogTerm: log.Term(req.LastLogTerm),
	})
	resp.Term, resp.Granted = uint64(reply.Term), reply.OK
	return err
}

// AppendEntries may send fewer entries than asked. It then shortens req, from which
// the library takes the follower's progress.
func (w wire) AppendEntries(_ hraft.ServerID, address hraft.ServerAddress, req *hraft.AppendEntriesRequest, resp *hraft.AppendEntriesResponse) error {
	s, to, term := w.shard, memberAt(address), log.Term(req.Term)
	var sentAt time.Time
	reply, err := s.retry(to, term, func(ctx context.Context) (reply Reply, err error) {
		reply, sentAt, err = s.sendEntries(ctx, to, req)
		return reply, err
	})
	// The library makes a last call to a replica that it has removed, and would step down for its term.
	if reply.Term > term {
		if _, member := findMember(s.Members(), to.Replica); !member {
			return errSuperseded
		}
	}
	if match := req.PrevLogEntry + uint64(len(req.Entries)); err == nil && reply.OK && match > 0 {
		s.noteProgress(to, term, log.Index(match), log.Index(match), sentAt)
	} else if err == nil && reply.Mismatch && reply.Last <= 1 {
		// Only a marker makes the library send an empty replica an image.
		if err = s.markThrough(s.imageWantedThrough(to)); err != nil {
			s.fail(err)
		}
	}
	resp.Term, resp.Success, resp.LastLog, resp.NoRetryBackoff = uint64(reply.Term), reply.OK, uint64(reply.Last), reply.Mismatch
	return err
}

// sendEntries is one attempt of AppendEntries. It waits for room before it reads any frames.
func (s *Shard) sendEntries(ctx context.Context, to Member, req *hraft.AppendEntriesRequest) (reply Reply, sentAt time.Time, err error) {
	first := log.Index(req.PrevLogEntry + 1)
	last := first + log.Index(len(req.Entries)) - 1
	if size := int64(min(s.store.ReadSize(first, last, readBytesMax), appendBytesMax)); size > 0 {
		budget := s.host.peer(to.Node).appends
		if err := budget.Acquire(ctx, size); err != nil {
			return Reply{}, sentAt, err
		}
		defer budget.Release(size)
	}
	m, run, err := s.appendMessage(req)
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if errors.Is(err, log.ErrAbsent) {
		// After an error the library would rest until the next write. After a mismatch it
		// steps back at once, finds the entry trimmed, and asks for an image.
		reply, err = s.send(ctx, to, &Message{Kind: KindTerm})
		return Reply{Term: reply.Term, Last: first - 1, Mismatch: true}, sentAt, err
	} else if err != nil {
		return Reply{}, sentAt, err
	}
	sentAt = time.Now()
	if reply, err = s.send(ctx, to, m); err == nil {
		run.Release()
	}
	return reply, sentAt, err
}

// appendMessage reads the frames that req refers to.
func (s *Shard) appendMessage(req *hraft.AppendEntriesRequest) (m *Message, run log.Run, err error) {
	m = &Message{Kind: KindAppend, Term: log.Term(req.Term), Index: log.Index(req.PrevLogEntry), LogTerm: log.Term(req.PrevLogTerm)}
	if n := len(req.Entries); n > 0 {
		if run, err = s.store.Read(m.Index+1, m.Index+log.Index(n), readBytesMax); err != nil {
			return nil, run, s.stopIfDamaged(err)
		}
		m.Frames, req.Entries = run.Frames, req.Entries[:len(run.Entries)]
	}
	// A log is only cut in a later term, so these are still the entries that were meant.
	if s.raft.CurrentTerm() != req.Term {
		return nil, run, errSuperseded
	}
	// The library's follower would commit up to its own last entry, matched or not.
	m.Commit = min(log.Index(req.LeaderCommitIndex), m.Index+log.Index(len(req.Entries)))
	return m, run, nil
}

// imageWantedThrough is 0 if an empty replica may as well be sent every entry. An image leaves out
// what is archived, and unlike appends it is paced.
func (s *Shard) imageWantedThrough(to Member) log.Index {
	archived := s.archived(s.retention())
	member, _ := findMember(s.Members(), to.Replica)
	s.mu.Lock()
	defer s.mu.Unlock()
	if !member.Voter && s.unmarkedBytes > readBytesMax {
		return s.state.tip.Index
	}
	return archived
}

func (s *Shard) noteProgress(of Member, term log.Term, match, sent log.Index, sentAt time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.followers[of.Replica]
	if term < p.term {
		return
	}
	if term == p.term {
		match = max(match, p.match)
	}
	if s.leader != nil && match > p.match {
		s.leader.waitingSince = time.Now()
	}
	p.term, p.match, p.sent = term, match, sent
	if match >= s.state.tip.Index {
		p.caughtUpAt = sentAt
	}
	s.followers[of.Replica] = p
}

func (w wire) InstallSnapshot(_ hraft.ServerID, address hraft.ServerAddress, req *hraft.InstallSnapshotRequest, resp *hraft.InstallSnapshotResponse, _ io.Reader) error {
	s, to, term := w.shard, memberAt(address), log.Term(req.Term)
	reply, err := s.retry(to, term, func(ctx context.Context) (Reply, error) {
		return s.sendImage(ctx, to, term, log.Index(req.LastLogIndex))
	})
	// The image may end later than the marker that the library saw, which only understates.
	resp.Term, resp.Success = uint64(reply.Term), reply.OK
	return err
}

// retry repeats a call for as long as it still matters. Were each failure
// reported, the library would back off for up to ten seconds, and a follower that
// had just returned could not help to commit.
func (s *Shard) retry(to Member, term log.Term, call func(context.Context) (Reply, error)) (Reply, error) {
	<-s.ready
	for delay, failed := retryFirst, false; ; delay = min(2*delay, retryMax) {
		life, revived := s.host.life(to.Node)
		if life.Err() == nil {
			ctx, cancel := s.host.WhileAlive(s.ctx, to.Node)
			reply, err := call(ctx)
			cancel()
			if err == nil {
				return reply, nil
			}
		}
		s.noteRefusal(to, life.Err() == nil)
		if !failed {
			failed = true
			defer s.noteRefusal(to, false)
		}
		select {
		case <-s.ctx.Done():
			return Reply{}, s.Err()
		case <-revived:
			delay = retryFirst
		case <-time.After(delay):
		}
		_, member := findMember(s.Members(), to.Replica)
		if !member || s.raft.State() != hraft.Leader || log.Term(s.raft.CurrentTerm()) != term {
			return Reply{}, errSuperseded
		}
	}
}

func (s *Shard) noteRefusal(by Member, refused bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, already := s.refusedSince[by.Replica]; !refused {
		delete(s.refusedSince, by.Replica)
	} else if !already {
		s.refusedSince[by.Replica] = time.Now()
	}
}
