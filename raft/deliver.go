package raft

import (
	"context"
	"fmt"

	hraft "github.com/hashicorp/raft"

	"github.com/tarnstore/tarn/log"
)

// Deliver hands a message to its replica and returns the answer.
func (h *Host) Deliver(ctx context.Context, m *Message) (Reply, error) {
	s := h.Shard(m.Shard)
	if s == nil || s.self.Replica != m.To || s.shuns(m.From) {
		return Reply{}, ErrNoReplica
	}
	reply, err := s.answer(ctx, m)
	// The answer may rest on a term or vote that failed to be stored.
	if stopped := s.Err(); stopped != nil {
		return Reply{}, stopped
	}
	return reply, err
}

func (s *Shard) answer(ctx context.Context, m *Message) (Reply, error) {
	header := hraft.RPCHeader{ProtocolVersion: hraft.ProtocolVersionMax, ID: []byte(m.From.serverID()), Addr: []byte(m.From.address())}
	term := log.Term(s.raft.CurrentTerm())
	if (m.Kind == KindVote || m.Kind == KindCanvass) && s.removed(m) {
		return Reply{Term: term}, nil
	}
	switch m.Kind {
	case KindAppend:
		req, err := s.appendRequest(header, m)
		if err != nil {
			return Reply{}, err
		}
		if m.Term >= term {
			s.heardAt.Store(s.host.now())
			s.undecided.Store(0)
		}
		return s.askLibrary(ctx, req)
	case KindVote:
		// Given an ID, the library refuses a candidate that joined while this replica was away,
		// and a majority can then fail to elect.
		header.ID = nil
		reply, err := s.askLibrary(ctx, &hraft.RequestVoteRequest{
			RPCHeader: header, Term: uint64(m.Term), LeadershipTransfer: m.Forced,
			LastLogIndex: uint64(m.Index), LastLogTerm: uint64(m.LogTerm),
		})
		if reply.OK {
			s.heardAt.Store(s.host.now())
		}
		return reply, err
	case KindPreVote:
		return s.askLibrary(ctx, &hraft.RequestPreVoteRequest{
			RPCHeader: header, Term: uint64(m.Term), LastLogIndex: uint64(m.Index), LastLogTerm: uint64(m.LogTerm),
		})
	case KindCanvass:
		// The library ignores the term in a reply to a heartbeat, so an idle leader that was
		// deposed while cut off would go on refusing every candidate.
		if s.raft.State() == hraft.Leader && m.Term > log.Term(s.raft.CurrentTerm()) {
			s.reopen("a later term has begun")
		}
		return Reply{Term: term, OK: s.wouldVote(m)}, nil
	case KindWithdraw:
		s.election.release(m.From.Replica)
		return Reply{Term: term, OK: true}, nil
	case KindTerm:
		return Reply{Term: term, OK: true}, nil
	case KindAudit:
		return s.answerAudit(m.Index), nil
	case KindDiverged:
		if s.answerAudit(m.Index).OK {
			s.stopDiverged()
		}
		return Reply{}, nil
	case KindCampaign:
		if m.Term != term || !s.mayCampaign() {
			return Reply{Term: term}, nil
		}
		return Reply{Term: term, OK: true}, s.campaign(ctx)
	}
	return Reply{}, fmt.Errorf("message kind %d is unknown to this version of Tarn", m.Kind)
}

func (s *Shard) appendRequest(header hraft.RPCHeader, m *Message) (*hraft.AppendEntriesRequest, error) {
	run, err := log.ParseRun(m.Frames)
	if err != nil {
		return nil, err
	}
	req := &hraft.AppendEntriesRequest{
		RPCHeader: header, Term: uint64(m.Term), LeaderCommitIndex: uint64(m.Commit),
		PrevLogEntry: uint64(m.Index), PrevLogTerm: uint64(m.LogTerm),
	}
	// What this replica has applied is committed, and so matches any leader. It is
	// left out because it may be trimmed, and could then not be compared.
	applied := s.Applied().Index
	if m.Index < applied {
		req.PrevLogEntry, req.PrevLogTerm = 0, 0
	}
	frames := run.Frames
	for i := range run.Entries {
		e := &run.Entries[i]
		if e.Index != m.Index+log.Index(i)+1 {
			return nil, fmt.Errorf("entry %d was sent to follow entry %d", e.Index, m.Index)
		}
		ref := &hraft.Log{Index: uint64(e.Index), Term: uint64(e.Term), Type: hraft.LogCommand, Extensions: frames[:e.Size()]}
		if e.Kind == log.KindMembers {
			ref.Type, ref.Data = hraft.LogConfiguration, e.Payload
		}
		if frames = frames[e.Size():]; e.Index > applied {
			req.Entries = append(req.Entries, ref)
		}
	}
	return req, nil
}

// askLibrary passes a request to the library's main loop.
func (s *Shard) askLibrary(ctx context.Context, request any) (Reply, error) {
	responses := make(chan hraft.RPCResponse, 1)
	select {
	case s.inbox <- hraft.RPC{Command: request, RespChan: responses}:
	case <-ctx.Done():
		return Reply{}, ctx.Err()
	case <-s.ctx.Done():
		return Reply{}, s.Err()
	}
	// The loop answers whatever it takes. Leaving early would free frames that it is storing.
	response := <-responses
	switch r := response.Response.(type) {
	case *hraft.AppendEntriesResponse:
		return Reply{OK: r.Success, Term: log.Term(r.Term), Last: log.Index(r.LastLog), Mismatch: r.NoRetryBackoff}, response.Error
	case *hraft.RequestVoteResponse:
		return Reply{OK: r.Granted, Term: log.Term(r.Term)}, response.Error
	case *hraft.RequestPreVoteResponse:
		return Reply{OK: r.Granted, Term: log.Term(r.Term)}, response.Error
	}
	return Reply{}, response.Error
}
