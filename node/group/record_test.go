package group

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tarnstore/tarn/rpc/pb"
)

// simulated is a member that does as it is told, whenever it gets to sync.
type simulated struct{ leases []*pb.Lease }

func (m *simulated) sync(r *record, id uint64, live func(uint64) bool) *pb.SyncGroupResponse {
	for _, lease := range m.leases {
		lease.Offset++
	}
	response := r.sync(&pb.SyncGroupRequest{Member: id, Leases: m.leases}, live)
	next := slices.Clone(response.Leases)
	for _, old := range m.leases {
		kept := slices.ContainsFunc(response.Leases, func(l *pb.Lease) bool { return l.Partition == old.Partition })
		if !kept && !old.Release && !slices.Contains(response.Fenced, old.Partition) {
			old.Release = true
			next = append(next, old)
		}
	}
	m.leases = next
	return response
}

func TestMembersComingAndGoingEndBalancedAndNeverShareALease(t *testing.T) {
	for seed := range uint64(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		r, members, dead := &record{partitions: make([]partition, 1+rng.IntN(12))}, make([]simulated, 6), map[uint64]bool{}
		live := func(id uint64) bool { return !dead[id] }
		for step := range 80 {
			id := uint64(1 + step%5)
			if step < 60 {
				id, dead[uint64(1+rng.IntN(5))] = uint64(1+rng.IntN(5)), rng.IntN(3) == 0
			}
			delete(dead, id)
			before := slices.Clone(r.partitions)
			response := members[id].sync(r, id, live)
			for i, p := range r.partitions {
				was := before[i]
				stolen := was.owner != 0 && was.owner != id && live(was.owner) && p.owner != was.owner
				if stolen || p.offset < was.offset || p.offset > was.offset && was.owner != id || p.owner != was.owner && p.owner != 0 && p.generation == was.generation {
					t.Fatalf("seed %d: member %d turned %+v into %+v", seed, id, was, p)
				}
			}
			if share := len(r.partitions) / 5; step >= 75 && (!response.Settled || len(response.Leases) < share || len(response.Leases) > share+1) {
				t.Fatalf("seed %d: member %d ends with %v", seed, id, response)
			}
		}
	}
}

func TestAStaleGenerationCommitsNothing(t *testing.T) {
	r, nobody := &record{partitions: make([]partition, 1)}, func(uint64) bool { return false }
	old := r.sync(&pb.SyncGroupRequest{Member: 1}, nobody).Leases[0]
	r.sync(&pb.SyncGroupRequest{Member: 2}, nobody)
	r.sync(&pb.SyncGroupRequest{Member: 1}, nobody)
	old.Offset = 99
	if response := r.sync(&pb.SyncGroupRequest{Member: 1, Leases: []*pb.Lease{old}}, nobody); len(response.Fenced) != 1 || r.partitions[0].offset != 0 {
		t.Fatalf("%v, leaving %+v", response, r.partitions)
	}
}

func FuzzDecodeRecord(f *testing.F) {
	f.Add((&record{members: []uint64{7}, partitions: []partition{{1, "note", 2, 7, 7}}, intents: []intent{{deadline: 5, positions: []Position{{Offset: 3}}}}}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := decodeRecord(data); err == nil {
			if again, err := decodeRecord(r.encode()); err != nil || !slices.Equal(again.partitions, r.partitions) {
				t.Fatalf("%+v became %+v, %v", r, again, err)
			}
		}
	})
}
