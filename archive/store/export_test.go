package store

import "time"

const PartBytes = partBytes

func SetStallAfter(s Store, d time.Duration) { s.(*bucket).session.stallAfter = d }

func (c *Cache) SetSpare(spare func() int64) { c.spare = spare }
