package gateway

import (
	"slices"

	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/group/roster"
)

// A group's name is the whole cluster's, and each member can see, assign and remove the others. So
// users share a group only if each is a viewer of all that the others read.

// mayUse is for a request other than a join.
func (c *call) mayUse(r *roster.Roster) bool {
	return slices.ContainsFunc(r.Members, c.own) ||
		!slices.ContainsFunc(r.Members, func(m *roster.Member) bool { return !c.views(c.rights, r.Topics(m)) })
}

func (c *call) mayJoin(r *roster.Roster, topics []string) bool {
	for _, m := range r.Members {
		if c.own(m) || c.displaces(r, m, topics) {
			continue
		}
		if mutual := c.views(c.rights, r.Topics(m)) && c.views(c.rightsOf(m), topics); !mutual {
			return false
		}
	}
	return true
}

// displaces reports whether a caller who can read its topics takes the place of another user's consumer who cannot.
func (c *call) displaces(r *roster.Roster, m *roster.Member, topics []string) bool {
	return !c.own(m) && r.ProtocolType == roster.ConsumerType && !c.views(c.rightsOf(m), r.Topics(m)) && c.views(c.rights, topics)
}

func (c *call) own(m *roster.Member) bool { return m.User == c.from.User }

func (c *call) rightsOf(m *roster.Member) auth.Rights {
	user := c.state.Users[catalog.UserID(m.User)]
	if user == nil && m.User != 0 { // it was dropped
		user = new(catalog.User)
	}
	return auth.RightsOf(c.state, user)
}

// views reports whether some rights are an owner's, or else cover all of some topics that exist, and at least one does.
func (c *call) views(rights auth.Rights, topics []string) (some bool) {
	if rights.On(catalog.Scope{}) == catalog.Owner {
		return true
	}
	for _, topic := range topics {
		if d := c.named(topic); d != nil && rights.OnDataset(d) == catalog.NoRole {
			return false
		} else if d != nil {
			some = true
		}
	}
	return some
}
