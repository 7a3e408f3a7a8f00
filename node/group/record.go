package group

import (
	"cmp"
	"slices"

	"github.com/tarnstore/tarn/log/disk"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/rpc/pb"
)

// record is one group's durable state. Its methods read no clock and do no I/O.
type record struct {
	members    []uint64
	partitions []partition
	intents    []intent
}

type partition struct {
	offset     int64  // or Unset
	note       string // that a Kafka client committed with it
	generation uint64
	owner      uint64 // 0 if free
	target     uint64 // who should own it; it moves only once released
}

const recordVersion = 2 // 1 has no notes or intents

func (r *record) encode() []byte {
	data := disk.AppendUints(disk.AppendUints(nil, recordVersion, uint64(len(r.members))), r.members...)
	data = disk.AppendUints(data, uint64(len(r.partitions)))
	for _, p := range r.partitions {
		data = disk.AppendUints(data, uint64(p.offset), p.generation, p.owner, p.target)
	}
	var noted []Position
	for i, p := range r.partitions {
		if p.note != "" {
			noted = append(noted, Position{Partition: i, Offset: p.offset, Note: p.note})
		}
	}
	data = disk.AppendUints(appendPositions(data, noted), uint64(len(r.intents)))
	for _, i := range r.intents {
		data = appendPositions(disk.AppendUints(disk.AppendBytes(data, i.owner[:]), uint64(i.deadline)), i.positions)
	}
	return data
}

func appendPositions(data []byte, positions []Position) []byte {
	data = disk.AppendUints(data, uint64(len(positions)))
	for _, p := range positions {
		data = disk.AppendBytes(disk.AppendUints(data, uint64(p.Partition), uint64(p.Offset)), []byte(p.Note))
	}
	return data
}

func readPositions(f *disk.Fields) (positions []Position) {
	for range f.Count() {
		positions = append(positions, Position{Partition: int(f.Uint() % catalog.PartitionsMax), Offset: int64(f.Uint()), Note: string(f.Bytes())})
	}
	return positions
}

func decodeRecord(data []byte) (*record, error) {
	f := disk.ReadFields(data)
	if version := f.Uint(); version > recordVersion {
		return nil, disk.Newer("a consumer group", uint32(version), recordVersion)
	}
	r := &record{members: make([]uint64, f.Count())}
	for i := range r.members {
		r.members[i] = f.Uint()
	}
	r.partitions = make([]partition, f.Count())
	for i := range r.partitions {
		r.partitions[i] = partition{offset: int64(f.Uint()), generation: f.Uint(), owner: f.Uint(), target: f.Uint()}
	}
	if f.More() {
		r.set(readPositions(f))
		for range f.Count() {
			var i intent
			copy(i.owner[:], f.Bytes())
			i.deadline, i.positions = int64(f.Uint()), readPositions(f)
			r.intents = append(r.intents, i)
		}
	}
	return r, f.Finish("a consumer group")
}

// sync carries out one member's request, after dropping the members that are not live.
func (r *record) sync(request *pb.SyncGroupRequest, live func(member uint64) bool) *pb.SyncGroupResponse {
	self, response := request.Member, &pb.SyncGroupResponse{Settled: true}
	held := map[uint32]bool{}
	for _, lease := range request.Leases {
		p := &r.partitions[lease.Partition]
		if p.owner != self || p.generation != lease.Generation {
			response.Fenced = append(response.Fenced, lease.Partition)
			continue
		}
		// A request that was held up must not move the position back.
		if p.offset, held[lease.Partition] = max(p.offset, lease.Offset), true; lease.Release {
			p.owner = 0
		}
	}
	r.members = slices.DeleteFunc(r.members, func(m uint64) bool { return m == self && request.Leave || m != self && !live(m) })
	if !request.Leave && !slices.Contains(r.members, self) {
		r.members = append(r.members, self)
	}
	r.balance()
	for i := range r.partitions {
		p := &r.partitions[i]
		if !slices.Contains(r.members, p.owner) || p.owner == self && p.target != self && !held[uint32(i)] {
			p.owner = 0
		}
		if p.target != self {
			continue
		}
		if p.owner == 0 {
			p.owner, p.generation = self, p.generation+1
		}
		if p.owner == self {
			response.Leases = append(response.Leases, &pb.Lease{Partition: uint32(i), Generation: p.generation, Offset: p.offset})
		} else {
			response.Settled = false
		}
	}
	return response
}

// balance evens out the targets, and moves as few as it can.
func (r *record) balance() {
	counts := make(map[uint64]int, len(r.members))
	for _, m := range r.members {
		counts[m] = 0
	}
	for i := range r.partitions {
		p := &r.partitions[i]
		if _, member := counts[p.target]; member {
			counts[p.target]++
		} else {
			p.target = 0
		}
	}
	if len(r.members) == 0 {
		return
	}
	// The members that have most keep the odd ones.
	byCount := slices.SortedStableFunc(slices.Values(r.members), func(a, b uint64) int { return cmp.Compare(counts[b], counts[a]) })
	room := map[uint64]int{}
	for i, m := range byCount {
		room[m] = (len(r.partitions) + len(byCount) - 1 - i) / len(byCount)
	}
	for i := range r.partitions {
		if p := &r.partitions[i]; room[p.target] > 0 {
			room[p.target]--
		} else {
			p.target = 0
		}
	}
	for i := range r.partitions {
		if p := &r.partitions[i]; p.target == 0 {
			for room[byCount[0]] == 0 {
				byCount = byCount[1:]
			}
			p.target = byCount[0]
			room[p.target]--
		}
	}
}
