// Package roster is the membership of one Kafka group, under the protocol in which a member makes
// the assignment. It reads no clock and does no I/O. It is not public API.
//
// A rebalance has two steps. While Preparing, members join, until all have or the time is up. While
// Completing, they wait for the assignment of the first among them, which makes the group Stable.
// Only a stable roster is stored, so no member acts on an assignment that a later coordinator lacks.
// Its record is varints and strings:
//
//	| version 1 | generation | protocol type | protocol | count | for each member:
//	| user | session, rebalance ms | ID | instance | client | host | assignment | count | protocols' names and metadata |
package roster

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// State is spelled as Kafka's tools show it.
type State string

// The states.
const (
	Empty      State = "Empty"
	Preparing  State = "PreparingRebalance"
	Completing State = "CompletingRebalance"
	Stable     State = "Stable"
)

const (
	membersMax = 1024
	// bytesMax bounds what all members have said of themselves, and likewise their assignments.
	bytesMax = 4 << 20

	sessionMin, sessionMax = time.Second, 30 * time.Minute
	rebalanceMax           = 24 * time.Hour
	idPrefixMax            = 100
)

// Client is where a request comes from.
type Client struct {
	ID, Host string
	User     uint64
}

// Member is one of a group's.
type Member struct {
	Client
	MemberID, Instance string
	Protocols          []kmsg.JoinGroupRequestProtocol // by preference
	Assignment         []byte

	session, rebalance time.Duration
	heard              time.Time
	joined             bool                    // in the rebalance that is being prepared
	answer             *kmsg.JoinGroupResponse // to its latest join, once there is one
}

// Metadata is what the member has said for a protocol, or nil.
func (m *Member) Metadata(protocol string) []byte {
	for _, p := range m.Protocols {
		if p.Name == protocol {
			return append([]byte{}, p.Metadata...)
		}
	}
	return nil
}

// overhead stands for what a member or an invitation takes beside its texts.
const overhead = 256

func (m *Member) size() int {
	size := overhead + len(m.ID) + len(m.Instance)
	for _, p := range m.Protocols {
		size += len(p.Name) + len(p.Metadata) + 2
	}
	return size
}

func (m *Member) speaks(protocol string) bool {
	return slices.ContainsFunc(m.Protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return p.Name == protocol })
}

// Roster is not safe for concurrent use.
type Roster struct {
	State                  State
	Generation             int32
	ProtocolType, Protocol string
	Members                []*Member // the first makes the assignment
	// Unsaved is set by a change that must be stored before any member hears of it.
	Unsaved bool

	deadline time.Time            // of the present step
	invited  map[string]time.Time // IDs that were given out to join with, and until when
}

// New returns an empty one.
func New() *Roster { return &Roster{State: Empty, invited: map[string]time.Time{}} }

// Vacant reports whether there is nothing to remember.
func (r *Roster) Vacant() bool { return len(r.Members) == 0 && len(r.invited) == 0 }

// Size is about how many bytes it holds.
func (r *Roster) Size() int {
	size := len(r.ProtocolType) + overhead*len(r.invited)
	for _, m := range r.Members {
		size += m.size() + len(m.Assignment)
	}
	return size
}

// Growth is about what a join would add to that.
func (r *Roster) Growth(request *kmsg.JoinGroupRequest, from Client) int {
	joiner := Member{Client: from, Protocols: request.Protocols}
	if former := cmp.Or(r.holder(request.InstanceID), r.find(func(m *Member) bool { return m.MemberID == request.MemberID })); former != nil {
		return joiner.size() - former.size()
	}
	return joiner.size()
}

func (r *Roster) find(matches func(*Member) bool) *Member {
	if at := slices.IndexFunc(r.Members, matches); at >= 0 {
		return r.Members[at]
	}
	return nil
}

func (r *Roster) holder(instance *string) *Member {
	return r.find(func(m *Member) bool { return instance != nil && *instance != "" && m.Instance == *instance })
}

func (r *Roster) member(id string, instance *string) (*Member, *kerr.Error) {
	if m := r.holder(instance); m != nil && m.MemberID != id {
		return nil, kerr.FencedInstanceID
	} else if m := r.find(func(m *Member) bool { return m.MemberID == id }); m != nil {
		return m, nil
	}
	return nil, kerr.UnknownMemberID
}

// Hear notes a sign of life, and refuses one who is not a member in the present generation.
func (r *Roster) Hear(id string, instance *string, generation int32, now time.Time) *kerr.Error {
	m, refusal := r.member(id, instance)
	if refusal != nil {
		return refusal
	} else if generation != r.Generation {
		return kerr.IllegalGeneration
	}
	m.heard = now
	return nil
}

// Join returns the ID to ask Joined about. That also goes with MEMBER_ID_REQUIRED.
func (r *Roster) Join(request *kmsg.JoinGroupRequest, from Client, now time.Time) (id string, refusal *kerr.Error) {
	m := &Member{Client: from, MemberID: request.MemberID, Protocols: request.Protocols, heard: now, joined: true}
	m.session = time.Duration(request.SessionTimeoutMillis) * time.Millisecond
	if m.rebalance = min(time.Duration(request.RebalanceTimeoutMillis)*time.Millisecond, rebalanceMax); m.rebalance <= 0 {
		m.rebalance = m.session
	}
	if request.InstanceID != nil {
		m.Instance = *request.InstanceID
	}
	former := r.holder(request.InstanceID)
	if _, invited := r.invited[m.MemberID]; m.MemberID != "" && !invited {
		if former, refusal = r.member(m.MemberID, request.InstanceID); refusal != nil {
			return "", refusal
		}
	}
	if refusal = r.admit(m, former, request.ProtocolType); refusal != nil {
		return "", refusal
	} else if m.MemberID == "" {
		// A join whose answer is lost would otherwise leave a member that nobody is.
		if m.MemberID = from.ID[:min(len(from.ID), idPrefixMax)] + "-" + rand.Text(); request.Version >= 4 && m.Instance == "" {
			r.invited[m.MemberID] = now.Add(m.session)
			return m.MemberID, kerr.MemberIDRequired
		}
	}
	delete(r.invited, m.MemberID)
	if r.ProtocolType = request.ProtocolType; former == nil {
		r.Members = append(r.Members, m)
	} else if r.succeed(former, m) {
		return m.MemberID, nil
	}
	r.prepare(now)
	r.Tick(now)
	return m.MemberID, nil
}

func (r *Roster) admit(m, former *Member, protocolType string) *kerr.Error {
	others := slices.DeleteFunc(slices.Clone(r.Members), func(other *Member) bool { return other == former })
	size := 0
	for _, each := range append(others, m) {
		size += each.size()
	}
	switch _, invited := r.invited[m.MemberID]; {
	case m.session < sessionMin || m.session > sessionMax:
		return kerr.InvalidSessionTimeout
	case protocolType == "" || len(others) > 0 && protocolType != r.ProtocolType || len(m.Protocols) > 64 || shared(m, others) == "":
		return kerr.InconsistentGroupProtocol
	case former == nil && !invited && len(others)+len(r.invited) >= membersMax || size > bytesMax:
		return kerr.GroupMaxSizeReached
	}
	return nil
}

// shared returns a member's favourite among the protocols that all speak.
func shared(m *Member, all []*Member) string {
	for _, p := range m.Protocols {
		if !slices.ContainsFunc(all, func(other *Member) bool { return !other.speaks(p.Name) }) {
			return p.Name
		}
	}
	return ""
}

// succeed reports whether that needs no rebalance, as for a static member that has restarted.
func (r *Roster) succeed(former, m *Member) bool {
	leader := r.Members[0].MemberID
	r.Members[slices.Index(r.Members, former)], m.Assignment = m, former.Assignment
	if r.State != Stable || m.MemberID == former.MemberID || !m.speaks(r.Protocol) || !slices.Equal(r.Topics(m), r.Topics(former)) {
		return false
	}
	// It is not told that it leads, since its assignment would be ignored.
	m.joined, m.answer, r.Unsaved = false, r.answerFor(m, leader), true
	return true
}

// Topics are those that a member of a consumer group subscribes to, sorted.
func (r *Roster) Topics(m *Member) []string { return Subscribed(r.ProtocolType, m.Protocols) }

// Joined returns neither while the member has to wait.
func (r *Roster) Joined(id string, instance *string) (*kmsg.JoinGroupResponse, *kerr.Error) {
	m, refusal := r.member(id, instance)
	if refusal != nil || m.answer == nil {
		return nil, refusal
	}
	return new(*m.answer), nil
}

func (r *Roster) prepare(now time.Time) {
	if len(r.Members) == 0 {
		r.State, r.Protocol, r.Unsaved = Empty, "", true
	} else if r.State != Preparing {
		r.State = Preparing
		r.startStep(now)
	}
}

func (r *Roster) startStep(now time.Time) {
	r.deadline = now
	for _, m := range r.Members {
		if until := now.Add(m.rebalance); until.After(r.deadline) {
			r.deadline = until
		}
	}
}

// Tick drops those whose time is up, and ends the step of preparing if it can.
func (r *Roster) Tick(now time.Time) {
	maps.DeleteFunc(r.invited, func(_ string, until time.Time) bool { return now.After(until) })
	late := now.After(r.deadline)
	r.Remove(now, func(m *Member) bool {
		return !m.joined && (now.Sub(m.heard) > m.session || late && r.State == Preparing)
	})
	if late && r.State == Completing {
		leader := r.Members[0]
		r.Remove(now, func(m *Member) bool { return m == leader })
	}
	if r.State == Preparing && r.find(func(m *Member) bool { return !m.joined }) == nil {
		r.complete(now)
	}
}

// Remove takes out some members, who find out at their next request.
func (r *Roster) Remove(now time.Time, matches func(*Member) bool) {
	before := len(r.Members)
	if r.Members = slices.DeleteFunc(r.Members, matches); len(r.Members) < before {
		r.prepare(now)
	}
}

func (r *Roster) complete(now time.Time) {
	votes := map[string]int{}
	r.State, r.Generation, r.Protocol = Completing, r.Generation+1, ""
	for _, m := range r.Members {
		favourite := shared(m, r.Members)
		if votes[favourite]++; votes[favourite] > votes[r.Protocol] {
			r.Protocol = favourite
		}
	}
	leader := r.Members[0]
	for _, m := range r.Members {
		m.joined, m.heard, m.Assignment, m.answer = false, now, nil, r.answerFor(m, leader.MemberID)
		entry := kmsg.JoinGroupResponseMember{MemberID: m.MemberID, InstanceID: m.InstanceID(), ProtocolMetadata: m.Metadata(r.Protocol)}
		leader.answer.Members = append(leader.answer.Members, entry)
	}
	r.startStep(now)
}

// InstanceID is nil unless the member is static.
func (m *Member) InstanceID() *string {
	if m.Instance == "" {
		return nil
	}
	return new(m.Instance)
}

func (r *Roster) answerFor(m *Member, leader string) *kmsg.JoinGroupResponse {
	return &kmsg.JoinGroupResponse{Generation: r.Generation, ProtocolType: new(r.ProtocolType), Protocol: new(r.Protocol), LeaderID: leader, MemberID: m.MemberID}
}

// Sync takes the assignment from the member that makes it. It returns neither while the member has to wait for that.
func (r *Roster) Sync(request *kmsg.SyncGroupRequest, now time.Time) (*kmsg.SyncGroupResponse, *kerr.Error) {
	m, _ := r.member(request.MemberID, request.InstanceID)
	switch refusal := r.Hear(request.MemberID, request.InstanceID, request.Generation, now); {
	case refusal != nil:
		return nil, refusal
	case request.ProtocolType != nil && *request.ProtocolType != r.ProtocolType, request.Protocol != nil && *request.Protocol != r.Protocol:
		return nil, kerr.InconsistentGroupProtocol
	case r.State == Preparing:
		return nil, kerr.RebalanceInProgress
	case r.State == Completing && m != r.Members[0]:
		return nil, nil
	case r.State == Completing:
		assigned := map[string][]byte{}
		for _, a := range request.GroupAssignment {
			assigned[a.MemberID] = a.MemberAssignment
		}
		for _, each := range r.Members {
			each.Assignment = assigned[each.MemberID]
		}
		r.State, r.Unsaved = Stable, true
	}
	return &kmsg.SyncGroupResponse{ProtocolType: new(r.ProtocolType), Protocol: new(r.Protocol), MemberAssignment: m.Assignment}, nil
}

// Leave takes a static member by its instance alone, too.
func (r *Roster) Leave(id string, instance *string, now time.Time) *kerr.Error {
	if m := r.holder(instance); m != nil && id == "" {
		id = m.MemberID
	} else if _, invited := r.invited[id]; invited {
		delete(r.invited, id)
		return nil
	}
	leaving, refusal := r.member(id, instance)
	r.Remove(now, func(m *Member) bool { return m == leaving })
	r.Tick(now)
	return refusal
}
