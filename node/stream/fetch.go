package stream

import (
	"context"
	"time"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// fetchBytesMax leaves room in a message for the largest batch.
const fetchBytesMax = 6 << 20

// place is an offset in a shard that this node leads.
type place struct {
	leader *raft.Leader
	served *Served
	offset log.Offset
}

// placeAt refuses an offset that the shard does not hold.
func (s *Service) placeAt(ctx context.Context, ref *pb.ShardRef, offset log.Offset) (p place, err error) {
	if p.leader, p.served, err = s.Open(ref); err != nil {
		return p, err
	}
	tip := p.leader.Shard().Applied()
	// A deposed leader would take rows that it never saw for being out of range.
	if p.offset = offset; offset > tip.End {
		if tip, err = p.leader.Confirm(ctx); err != nil {
			return p, s.cluster.Redirect(p.served.Shard)
		}
	}
	if start := s.Start(p.served); offset > tip.End || offset < 0 {
		return p, pb.Refuse(pb.Code_CODE_OUT_OF_RANGE, "the partition has offsets %d to %d, not %d", start, tip.End, offset)
	} else if offset < start {
		return p, s.ReadRefusal(p.leader, p.served, &archive.GoneError{Offset: offset, Start: start})
	}
	return p, nil
}

func (p place) stirred() bool {
	select {
	case <-p.leader.Done():
		return true
	default:
		return p.leader.Shard().Applied().End > p.offset
	}
}

// Read is a subscription that lasts for one response. The batches are borrowed until release, which is optional.
func (s *Service) Read(ctx context.Context, request *peerpb.FetchRequest, allow func(shard uint64) error) (_ *peerpb.FetchResponse, release func()) {
	response, places, sound := new(peerpb.FetchResponse), make([]place, len(request.Cursors)), true
	for i, c := range request.Cursors {
		err := allow(c.GetShard().GetShard())
		if err == nil {
			places[i], err = s.placeAt(ctx, c.GetShard(), log.Offset(c.GetOffset()))
		}
		response.Fetched, sound = append(response.Fetched, &peerpb.Fetched{Error: pb.ErrorOf(err)}), sound && err == nil
	}
	if sound && request.WaitMicros > 0 {
		awaitAny(ctx, places, time.Duration(request.WaitMicros)*time.Microsecond)
	}
	var runs []log.Run
	room := min(request.BytesMax, fetchBytesMax)
	for i, p := range places {
		f := response.Fetched[i]
		if f.Error != nil {
			continue
		} else if wanted := min(room, request.Cursors[i].BytesMax); wanted > 0 && p.stirred() {
			run := s.readInto(ctx, f, p, int(wanted))
			for _, b := range f.Batches {
				room -= int64(len(b.Data))
			}
			runs = append(runs, run)
		}
		f.End = int64(p.leader.Shard().Applied().End)
		f.Start = min(int64(s.Start(p.served)), f.End)
	}
	return response, func() {
		for _, run := range runs {
			run.Release()
		}
	}
}

func (s *Service) readInto(ctx context.Context, f *peerpb.Fetched, p place, bytesMax int) log.Run {
	rows := s.NewCursor(ctx, p.leader.Shard(), p.served, p.offset)
	defer rows.Close()
	run, end, err := rows.Read(p.offset, bytesMax)
	if err != nil {
		f.Error = s.ReadRefusal(p.leader, p.served, err)
		return log.Run{}
	}
	batches, size := make([]peerpb.PlacedBatch, len(run.Entries)), 0
	for i, e := range run.Entries {
		b := &batches[i]
		b.Offset, b.TimeMicros, b.Data = int64(e.Offset), int64(e.Time), e.Payload
		f.Batches, size = append(f.Batches, b), size+len(e.Payload)
	}
	p.served.NoteRead(int(end-p.offset), size)
	return run
}

func awaitAny(ctx context.Context, places []place, patience time.Duration) {
	wake, timer := make(chan struct{}, 1), time.NewTimer(patience)
	defer timer.Stop()
	for _, p := range places {
		defer p.leader.Shard().Watch(wake)()
	}
	for {
		for _, p := range places {
			if p.stirred() {
				return
			}
		}
		select {
		case <-wake:
		case <-timer.C:
			return
		case <-ctx.Done():
			return
		}
	}
}
