package gateway

import (
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/group"
	"github.com/tarnstore/tarn/node/group/roster"
)

// withRoster runs work, until it is done, on a group that the caller may use.
func (c *call) withRoster(name string, may func(*roster.Roster) bool, work func(*roster.Roster) (done bool, err error)) error {
	if name == "" || len(name) > group.NameBytesMax || !utf8.ValidString(name) {
		return kerr.InvalidGroupID
	}
	return c.Groups.WithRoster(c.ctx, c.leader, name, func(r *roster.Roster) (bool, error) {
		if !c.holds(func() bool { return may(r) }) {
			return true, kerr.GroupAuthorizationFailed
		}
		return work(r)
	})
}

func (c *call) onRoster(name string, work func(*roster.Roster) error) error {
	return c.withRoster(name, c.mayUse, func(r *roster.Roster) (bool, error) { return true, work(r) })
}

func (c *call) join(request *kmsg.JoinGroupRequest, response *kmsg.JoinGroupResponse) (err error) {
	var id string
	topics := roster.Subscribed(request.ProtocolType, request.Protocols)
	may := func(r *roster.Roster) bool { return id != "" || c.mayJoin(r, topics) }
	err = c.withRoster(request.Group, may, func(r *roster.Roster) (bool, error) {
		var refusal *kerr.Error
		if id == "" {
			r.Remove(time.Now(), func(m *roster.Member) bool { return c.displaces(r, m, topics) })
			if err := c.Groups.CheckJoin(c.leader, r.Vacant(), r.Growth(request, c.from)); err != nil {
				return true, err
			}
			id, refusal = r.Join(request, c.from, time.Now())
		}
		var answer *kmsg.JoinGroupResponse
		if refusal == nil {
			answer, refusal = r.Joined(id, request.InstanceID)
		}
		if answer != nil {
			*response = *answer
		}
		return answer != nil, failure(refusal)
	})
	if response.ErrorCode, err = codeOf(err); response.ErrorCode != 0 {
		response.Generation, response.Protocol, response.MemberID = -1, new(""), request.MemberID
	}
	if response.Version = request.Version; response.ErrorCode == kerr.MemberIDRequired.Code {
		response.MemberID = id
	}
	return err
}

func (c *call) sync(request *kmsg.SyncGroupRequest, response *kmsg.SyncGroupResponse) (err error) {
	size := 0
	for _, a := range request.GroupAssignment {
		size += len(a.MemberAssignment)
	}
	response.ErrorCode, err = codeOf(c.withRoster(request.Group, c.mayUse, func(r *roster.Roster) (bool, error) {
		if err := c.Groups.CheckAssignment(c.leader, size); err != nil {
			return true, err
		}
		answer, refusal := r.Sync(request, time.Now())
		if answer != nil {
			response.ProtocolType, response.Protocol, response.MemberAssignment = answer.ProtocolType, answer.Protocol, answer.MemberAssignment
		}
		return answer != nil, failure(refusal)
	}))
	return err
}

func (c *call) heartbeat(request *kmsg.HeartbeatRequest, response *kmsg.HeartbeatResponse) (err error) {
	response.ErrorCode, err = codeOf(c.onRoster(request.Group, func(r *roster.Roster) error {
		refusal := r.Hear(request.MemberID, request.InstanceID, request.Generation, time.Now())
		if refusal == nil && r.State == roster.Preparing {
			return kerr.RebalanceInProgress
		}
		return failure(refusal)
	}))
	return err
}

func (c *call) leave(request *kmsg.LeaveGroupRequest, response *kmsg.LeaveGroupResponse) (err error) {
	response.ErrorCode, err = codeOf(c.onRoster(request.Group, func(r *roster.Roster) error {
		if request.Version < 3 {
			return failure(r.Leave(request.MemberID, nil, time.Now()))
		}
		for _, m := range request.Members {
			code, _ := codeOf(failure(r.Leave(m.MemberID, m.InstanceID, time.Now())))
			response.Members = append(response.Members, kmsg.LeaveGroupResponseMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: code})
		}
		return nil
	}))
	return err
}

// positioned lists, for each group's name, the datasets that it has positions in and the caller may see.
func (c *call) positioned() (map[string][]catalog.DatasetID, error) {
	all, err := c.Groups.Datasets(c.ctx, c.leader)
	for name, datasets := range all {
		hidden := func(id catalog.DatasetID) bool { return c.visible(c.state.Datasets[id]) == nil }
		if all[name] = slices.DeleteFunc(datasets, hidden); len(all[name]) == 0 {
			delete(all, name)
		}
	}
	return all, err
}

func (c *call) describeGroups(request *kmsg.DescribeGroupsRequest, response *kmsg.DescribeGroupsResponse) error {
	positioned, err := c.positioned()
	names := slices.Compact(slices.Sorted(slices.Values(request.Groups)))
	for i := 0; i < len(names) && err == nil; i++ {
		answer := kmsg.NewDescribeGroupsResponseGroup()
		answer.Group, answer.State = names[i], "Dead"
		answer.ErrorCode, err = codeOf(c.onRoster(answer.Group, func(r *roster.Roster) error {
			if len(r.Members) > 0 {
				describeRoster(&answer, r)
			} else if positioned[answer.Group] != nil {
				answer.State, answer.ProtocolType = string(roster.Empty), roster.ConsumerType
			}
			return nil
		}))
		response.Groups = append(response.Groups, answer)
	}
	return err
}

func describeRoster(answer *kmsg.DescribeGroupsResponseGroup, r *roster.Roster) {
	answer.State, answer.ProtocolType = string(r.State), r.ProtocolType
	for _, m := range r.Members {
		member := kmsg.DescribeGroupsResponseGroupMember{MemberID: m.MemberID, InstanceID: m.InstanceID(), ClientID: m.ID, ClientHost: m.Host}
		if r.State == roster.Stable {
			answer.Protocol, member.ProtocolMetadata, member.MemberAssignment = r.Protocol, m.Metadata(r.Protocol), m.Assignment
		}
		answer.Members = append(answer.Members, member)
	}
}

func (c *call) listGroups(request *kmsg.ListGroupsRequest, response *kmsg.ListGroupsResponse) error {
	const classic = "classic"
	positioned, err := c.positioned()
	if err != nil {
		return err
	}
	all := map[string]kmsg.ListGroupsResponseGroup{}
	for name := range positioned {
		all[name] = kmsg.ListGroupsResponseGroup{Group: name, ProtocolType: roster.ConsumerType, GroupState: string(roster.Empty), GroupType: classic}
	}
	err = c.Groups.EachRoster(c.ctx, c.leader, func(name string, r *roster.Roster) {
		if c.mayUse(r) {
			all[name] = kmsg.ListGroupsResponseGroup{Group: name, ProtocolType: r.ProtocolType, GroupState: string(r.State), GroupType: classic}
		}
	})
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if g := all[name]; passes(request.StatesFilter, g.GroupState) && passes(request.TypesFilter, classic) {
			response.Groups = append(response.Groups, g)
		}
	}
	return err
}

// passes takes an empty filter for none.
func passes(filter []string, word string) bool {
	return len(filter) == 0 || slices.ContainsFunc(filter, func(other string) bool { return catalog.Fold(other) == catalog.Fold(word) })
}

// deleteGroups is DROP GROUP on each dataset that the caller may see.
func (c *call) deleteGroups(request *kmsg.DeleteGroupsRequest, response *kmsg.DeleteGroupsResponse) error {
	positioned, err := c.positioned()
	for i := 0; i < len(request.Groups) && err == nil; i++ {
		answer := kmsg.DeleteGroupsResponseGroup{Group: request.Groups[i]}
		datasets := positioned[answer.Group]
		answer.ErrorCode, err = codeOf(c.onRoster(answer.Group, func(r *roster.Roster) error {
			readOnly := func(id catalog.DatasetID) bool { return c.rights.NeedOn(catalog.Editor, c.state.Datasets[id]) != nil }
			switch {
			case len(r.Members) > 0:
				return kerr.NonEmptyGroup
			case len(datasets) == 0:
				return kerr.GroupIDNotFound
			case !c.holds(func() bool { return !slices.ContainsFunc(datasets, readOnly) }):
				return kerr.GroupAuthorizationFailed
			}
			made, err := c.Groups.Forget(c.ctx, c.leader, answer.Group, datasets)
			if err == nil && !made {
				return kerr.NonEmptyGroup
			}
			return err
		}))
		response.Groups = append(response.Groups, answer)
	}
	return err
}
