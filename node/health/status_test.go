package health

import (
	"strings"
	"testing"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/raft"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

func TestAChangeOfLeaderIsNoReasonToAcceptLoss(t *testing.T) {
	state := new(catalog.State).Draft()
	placement.Found(state, catalog.Node{ID: catalog.FirstNode})
	state.Version = 1
	survey := &Survey{Nodes: map[raft.NodeID]*peerpb.NodeReport{catalog.FirstNode: {}}}
	if _, outage, problems := judge(state, survey, nil); len(outage) > 0 || len(problems) != 1 || !strings.HasPrefix(problems[0], "between leaders") {
		t.Errorf("with every replica running: %q, %q", outage, problems)
	}
	survey.Failures = []*peerpb.Failure{{Replica: uint64(state.Shards[catalog.GroupShard].Replicas[0].Replica)}}
	if _, outage, _ := judge(state, survey, nil); len(outage) != 1 || !strings.Contains(outage[0], "--accept-data-loss") {
		t.Errorf("with a replica stopped: %q", outage)
	}
}
