package health

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

// skewMax is more than a survey can take, and far less than would do harm.
const skewMax = 2 * inspectTimeout

func (in *Inspector) judgeNodes(state *catalog.State, survey *Survey, status *pb.StatusResponse) {
	versions := map[string]bool{}
	for _, known := range in.Cluster.Network.Book.All() {
		node, name := state.Nodes[known.Node], fmt.Sprintf("node %d at %s", known.Node, known.Address)
		problem := func(format string, args ...any) {
			status.Problems = append(status.Problems, name+fmt.Sprintf(format, args...))
		}
		warn := func(format string, args ...any) {
			status.Warnings = append(status.Warnings, name+fmt.Sprintf(format, args...))
		}
		if status.Nodes++; node == nil {
			node = &catalog.Node{ID: known.Node}
		}
		if !in.Cluster.Alive(node.ID) {
			problem(" is down, for %v; %s", in.Cluster.Host.SilentFor(node.ID).Round(time.Second), in.adviseOnDown(state, survey, node, known.Address))
			continue
		}
		status.NodesUp, versions[node.Version] = status.NodesUp+1, true
		switch node.Fate {
		case catalog.Draining:
			warn(" is draining; end that with tarn node remove or tarn node undrain")
		case catalog.Removing:
			problem(" is being removed; tarn node remove %s --wait shows how far that is", known.Address)
		}
		switch node.Room {
		case catalog.RoomShort:
			warn(" is short of disk space, so its rows are archived and trimmed early")
		case catalog.RoomLow:
			problem(" is nearly out of disk space, so writers are slowed; free some there, or add a node")
		case catalog.RoomNone:
			problem(" has a full disk, so writes are refused; they resume once space is freed there")
		}
		report := survey.Nodes[node.ID]
		if report.GetDiskStalled() {
			problem(" has a disk that does not answer, and has given up leading; check the disk, or stop the node")
		}
		for _, other := range report.GetSilent() {
			if survey.Nodes[raft.NodeID(other)] != nil {
				problem(" cannot reach node %d, which is up; check the network between them", other)
			}
		}
		if skew := time.UnixMicro(report.GetClockMicros()).Sub(survey.began); report != nil && skew.Abs() > skewMax {
			warn(" has a clock %v away from that of %s, which can shift arrival times and retention; run NTP on both", skew.Abs().Round(time.Second), in.Cluster.Address)
		}
	}
	if delete(versions, ""); len(versions) > 1 {
		status.Warnings = append(status.Warnings, "the nodes run different versions ("+strings.Join(slices.Sorted(maps.Keys(versions)), ", ")+"); finish the upgrade")
	}
}

func (in *Inspector) adviseOnDown(state *catalog.State, survey *Survey, node *catalog.Node, address string) string {
	remove := fmt.Sprintf("start it again, or if it is gone for good run tarn node remove %s", address)
	if state.Nodes[node.ID] == nil {
		return remove
	}
	movable, staying := placement.New(state.Draft(), in.Cluster).Left(node.ID)
	// Rebuilding a replica takes a leader of its shard, and one of the catalog.
	stuck := slices.ContainsFunc(state.ReplicasOn(node.ID), func(ref raft.Ref) bool { return survey.Shards[ref.Shard] == nil })
	switch wait := state.Tuned().RepairAfter - in.Cluster.Host.SilentFor(node.ID); {
	case node.Fate == catalog.Removing:
		return "it is being removed"
	case stuck:
		return "start it again, since shards that it holds have no leader"
	case staying > 0:
		return fmt.Sprintf("no node is free to take %d of its replicas; %s, and add another with tarn serve --join", staying, remove)
	case movable == 0 || state.Tuned().RepairAfter == catalog.Forever:
		return remove
	case wait > 0 && node.Fate == catalog.Staying:
		return fmt.Sprintf("in %v its replicas are rebuilt elsewhere; %s", wait.Round(time.Second), remove)
	}
	return "its replicas are being rebuilt elsewhere; " + remove
}
