package roster

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tarnstore/tarn/log/disk"
)

const recordVersion = 1

// ConsumerType is the protocol type of consumers, as against Kafka Connect's workers and the like.
const ConsumerType = "consumer"

// Subscribed reads only the start of each subscription, which all its versions share.
func Subscribed(protocolType string, protocols []kmsg.JoinGroupRequestProtocol) (topics []string) {
	for _, p := range protocols {
		in := kbin.Reader{Src: p.Metadata}
		in.Int16()
		for n := in.ArrayLen(); n > 0 && protocolType == ConsumerType; n-- {
			if topic := in.String(); in.Ok() {
				topics = append(topics, topic)
			}
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// Encode gives nil unless the roster is stable.
func (r *Roster) Encode() []byte {
	if r.State != Stable {
		return nil
	}
	data := appendTexts(disk.AppendUints(nil, recordVersion, uint64(r.Generation)), r.ProtocolType, r.Protocol)
	data = disk.AppendUints(data, uint64(len(r.Members)))
	for _, m := range r.Members {
		data = disk.AppendUints(data, m.User, uint64(m.session.Milliseconds()), uint64(m.rebalance.Milliseconds()))
		data = disk.AppendBytes(appendTexts(data, m.MemberID, m.Instance, m.ID, m.Host), m.Assignment)
		data = disk.AppendUints(data, uint64(len(m.Protocols)))
		for _, p := range m.Protocols {
			data = disk.AppendBytes(appendTexts(data, p.Name), p.Metadata)
		}
	}
	return data
}

func appendTexts(dst []byte, texts ...string) []byte {
	for _, text := range texts {
		dst = disk.AppendBytes(dst, []byte(text))
	}
	return dst
}

// Decode gives each member a full session from now, so a change of coordinator costs no rebalance.
func Decode(data []byte, now time.Time) (*Roster, error) {
	r, f := New(), disk.ReadFields(data)
	if data == nil {
		return r, nil
	} else if version := f.Uint(); version > recordVersion {
		return nil, disk.Newer("a Kafka group", uint32(version), recordVersion)
	}
	text := func() string { return string(f.Bytes()) }
	millis := func() time.Duration { return time.Duration(uint32(f.Uint())) * time.Millisecond }
	r.State, r.Generation, r.ProtocolType, r.Protocol = Stable, int32(f.Uint()), text(), text()
	for range f.Count() {
		m := &Member{Client: Client{User: f.Uint()}, session: millis(), rebalance: millis(), heard: now}
		m.MemberID, m.Instance, m.ID, m.Host, m.Assignment = text(), text(), text(), text(), f.Bytes()
		for range f.Count() {
			m.Protocols = append(m.Protocols, kmsg.JoinGroupRequestProtocol{Name: text(), Metadata: f.Bytes()})
		}
		r.Members = append(r.Members, m)
	}
	return r, f.Finish("a Kafka group")
}
