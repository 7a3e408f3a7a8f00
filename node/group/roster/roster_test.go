package roster

import (
	"bytes"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// story has sessions of 10 s, and rebalances of a minute.
type story struct {
	*Roster
	t   testing.TB
	now time.Time
}

func begin(t testing.TB) *story { return &story{New(), t, time.Unix(1, 0)} }

func (s *story) expect(got, want *kerr.Error) {
	s.t.Helper()
	if got != want {
		s.t.Fatalf("got %v, want %v", got, want)
	}
}

func (s *story) is(state State, generation int32, members int) {
	s.t.Helper()
	if s.State != state || s.Generation != generation || len(s.Members) != members {
		s.t.Fatalf("it is %s in generation %d with %d members", s.State, s.Generation, len(s.Members))
	}
}

func (s *story) tryJoin(id, instance string, protocols ...string) (string, *kerr.Error) {
	request := &kmsg.JoinGroupRequest{Version: 5, MemberID: id, InstanceID: &instance, ProtocolType: "p", SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: 60_000}
	for _, name := range append(protocols, "common") {
		request.Protocols = append(request.Protocols, kmsg.JoinGroupRequestProtocol{Name: name})
	}
	return s.Join(request, Client{ID: "c"}, s.now)
}

func (s *story) join(id, instance string, protocols ...string) string {
	s.t.Helper()
	id, refusal := s.tryJoin(id, instance, protocols...)
	if refusal == kerr.MemberIDRequired {
		id, refusal = s.tryJoin(id, instance, protocols...)
	}
	s.expect(refusal, nil)
	return id
}

func (s *story) sync(id string) (*kmsg.SyncGroupResponse, *kerr.Error) {
	request := &kmsg.SyncGroupRequest{MemberID: id, Generation: s.Generation}
	for _, m := range s.Members {
		request.GroupAssignment = append(request.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: []byte(m.MemberID)})
	}
	return s.Sync(request, s.now)
}

// pass lets time go by, while some members keep their sessions.
func (s *story) pass(seconds int, beating ...string) {
	for range seconds {
		s.now = s.now.Add(time.Second)
		for _, id := range beating {
			_ = s.Hear(id, nil, s.Generation, s.now) // the story checks who is left
		}
		s.Tick(s.now)
	}
}

func stablePair(t testing.TB) (s *story, a, b string) {
	s = begin(t)
	a = s.join("", "", "own")
	b = s.join("", "static")
	s.is(Preparing, 1, 2)
	s.join(a, "", "own")
	if answer, refusal := s.sync(b); answer != nil || refusal != nil || s.Protocol != "common" {
		t.Fatalf("before the leader's assignment: %v, %v, %s", answer, refusal, s.Protocol)
	}
	_, refusal := s.sync(a)
	s.expect(refusal, nil)
	s.is(Stable, 2, 2)
	return s, a, b
}

func TestThoseWhoseTimeIsUpAreLeftOut(t *testing.T) {
	s, a, b := stablePair(t)
	s.pass(11, a)
	s.is(Preparing, 2, 1)
	s.expect(s.Hear(b, nil, 2, s.now), kerr.UnknownMemberID)
	_, refusal := s.tryJoin(b, "")
	s.expect(refusal, kerr.UnknownMemberID)

	c := s.join("", "")
	s.pass(59, a) // one that waits needs no heartbeat, and one that only beats is not waited for for ever
	s.is(Preparing, 2, 2)
	s.pass(2, a)
	s.is(Completing, 3, 1)
	s.expect(s.Hear(c, nil, 2, s.now), kerr.IllegalGeneration)
	s.pass(61, c) // it never assigns
	if s.is(Empty, 3, 0); !s.Vacant() || !s.Unsaved || s.Encode() != nil {
		t.Fatalf("%+v", s.Roster)
	}
}

func TestAStaticMemberComesBackWithoutARebalance(t *testing.T) {
	s, _, old := stablePair(t)
	id := s.join("", "static")
	s.is(Stable, 2, 2)
	if answer, _ := s.sync(id); string(answer.MemberAssignment) != old {
		t.Fatalf("got %+v", answer)
	}
	s.expect(s.Hear(old, new("static"), 2, s.now), kerr.FencedInstanceID)
	s.expect(s.Leave("", new("static"), s.now), nil)
	s.is(Preparing, 2, 1)
}

func TestANewCoordinatorCarriesOn(t *testing.T) {
	s, a, b := stablePair(t)
	var err error
	s.now = s.now.Add(time.Hour)
	if s.Roster, err = Decode(s.Encode(), s.now); err != nil {
		t.Fatal(err)
	}
	s.pass(9)
	s.pass(30, a, b)
	s.is(Stable, 2, 2)
	if answer, _ := s.sync(b); string(answer.MemberAssignment) != b {
		t.Fatalf("got %+v", answer)
	}
}

func FuzzDecode(f *testing.F) {
	s, _, _ := stablePair(f)
	f.Add(s.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := Decode(data, s.now); err == nil {
			if again, err := Decode(r.Encode(), s.now); err != nil || !bytes.Equal(again.Encode(), r.Encode()) {
				t.Fatalf("%+v became %+v, %v", r, again, err)
			}
		}
	})
}
