package gateway

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/group"
	"github.com/tarnstore/tarn/node/group/roster"
)

// noteBytesMax is Kafka's default for what goes with an offset.
const noteBytesMax = 4096

// notesBytesMax bounds those of one answer, whose request may name a partition over and over.
const notesBytesMax = 8 << 20

// commit gathers a request's positions. Those that are sound share one outcome.
type commit struct {
	positions group.Positions
	codes     []*int16
}

func (c *call) gather(into *commit, code *int16, role catalog.Role, topic string, partition int32, offset int64, note *string) {
	position := group.Position{Partition: int(partition), Offset: max(offset, group.Unset)}
	if note != nil {
		position.Note = *note
	}
	if d, refusal := c.partition(topic, partition, role); refusal != nil {
		*code = refusal.Code
	} else if len(position.Note) > noteBytesMax {
		*code = kerr.OffsetMetadataTooLarge.Code
	} else {
		if into.positions == nil {
			into.positions = group.Positions{}
		}
		into.positions[d.ID], into.codes = append(into.positions[d.ID], position), append(into.codes, code)
	}
}

func (cm *commit) finish(outcome error) error {
	code, err := codeOf(outcome)
	for _, each := range cm.codes {
		*each = code
	}
	return err
}

// set refuses while the SDK's members are reading, as Kafka does an outsider of any group that has members.
func (c *call) set(name string, positions group.Positions, busy *kerr.Error) error {
	made, err := c.Groups.Set(c.ctx, c.leader, name, positions)
	if err == nil && !made {
		return busy
	}
	return err
}

// commitOffsets holds the roster until the positions are stored, so that the next generation reads them.
func (c *call) commitOffsets(request *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse) error {
	var cm commit
	for _, t := range request.Topics {
		answers := make([]kmsg.OffsetCommitResponseTopicPartition, len(t.Partitions))
		response.Topics = append(response.Topics, kmsg.OffsetCommitResponseTopic{Topic: t.Topic, Partitions: answers})
		for i, p := range t.Partitions {
			answers[i].Partition = p.Partition
			c.gather(&cm, &answers[i].ErrorCode, catalog.Viewer, t.Topic, p.Partition, p.Offset, p.Metadata)
		}
	}
	return cm.finish(c.onRoster(request.Group, func(r *roster.Roster) error {
		if request.Generation >= 0 || len(r.Members) > 0 {
			if refusal := r.Hear(request.MemberID, request.InstanceID, request.Generation, time.Now()); refusal != nil {
				return refusal
			} else if r.State == roster.Completing {
				return kerr.RebalanceInProgress
			}
		}
		return c.set(request.Group, cm.positions, kerr.UnknownMemberID)
	}))
}

func (c *call) fetchOffsets(request *kmsg.OffsetFetchRequest, response *kmsg.OffsetFetchResponse) error {
	topics, all := request.Topics, request.Topics == nil
	if all {
		positioned, err := c.positioned()
		if err != nil {
			return err
		}
		for _, id := range positioned[request.Group] {
			topics = append(topics, kmsg.OffsetFetchRequestTopic{Topic: c.state.Datasets[id].FullName()})
		}
	}
	read, room := map[catalog.DatasetID][]group.Position{}, notesBytesMax
	for _, t := range topics {
		var positions []group.Position
		if d, refusal := c.partition(t.Topic, 0, catalog.Viewer); refusal == nil {
			var known bool
			var err error
			if positions, known = read[d.ID]; !known {
				if positions, err = c.Groups.PositionsOf(c.ctx, c.leader, d.ID, request.Group); err != nil {
					return err
				}
			}
			read[d.ID] = positions
		}
		for _, p := range positions {
			if all && (p.Offset != group.Unset || p.Unstable) {
				t.Partitions = append(t.Partitions, int32(p.Partition))
			}
		}
		answers := offsetsOf(t.Partitions, positions, request.RequireStable)
		for i := range answers {
			if room -= len(*answers[i].Metadata); room < 0 {
				answers[i].ErrorCode, answers[i].Metadata = kerr.OffsetMetadataTooLarge.Code, nil
			}
		}
		response.Topics = append(response.Topics, kmsg.OffsetFetchResponseTopic{Topic: t.Topic, Partitions: answers})
	}
	return nil
}

func offsetsOf(partitions []int32, positions []group.Position, stable bool) (answers []kmsg.OffsetFetchResponseTopicPartition) {
	for _, number := range slices.Compact(slices.Sorted(slices.Values(partitions))) {
		answer := kmsg.OffsetFetchResponseTopicPartition{Partition: number, Offset: group.Unset, LeaderEpoch: -1, Metadata: new("")}
		switch {
		case number < 0 || int(number) >= len(positions):
		case stable && positions[number].Unstable:
			answer.ErrorCode = kerr.UnstableOffsetCommit.Code
		default:
			answer.Offset, answer.Metadata = positions[number].Offset, &positions[number].Note
		}
		answers = append(answers, answer)
	}
	return answers
}

func (c *call) deleteOffsets(request *kmsg.OffsetDeleteRequest, response *kmsg.OffsetDeleteResponse) (err error) {
	response.ErrorCode, err = codeOf(c.onRoster(request.Group, func(r *roster.Roster) error {
		subscribed := map[*catalog.Dataset]bool{}
		for _, m := range r.Members {
			for _, topic := range r.Topics(m) {
				subscribed[c.named(topic)] = true
			}
		}
		var cm commit
		for _, t := range request.Topics {
			answers := make([]kmsg.OffsetDeleteResponseTopicPartition, len(t.Partitions))
			response.Topics = append(response.Topics, kmsg.OffsetDeleteResponseTopic{Topic: t.Topic, Partitions: answers})
			for i, p := range t.Partitions {
				if answers[i].Partition = p.Partition; c.named(t.Topic) != nil && subscribed[c.named(t.Topic)] {
					answers[i].ErrorCode = kerr.GroupSubscribedToTopic.Code
				} else {
					c.gather(&cm, &answers[i].ErrorCode, catalog.Editor, t.Topic, p.Partition, group.Unset, nil)
				}
			}
		}
		return cm.finish(c.set(request.Group, cm.positions, kerr.GroupSubscribedToTopic))
	}))
	return err
}
