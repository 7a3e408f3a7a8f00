package client

import "time"

type subscribeOptions struct {
	fromEnd     bool
	currentRows bool
	time        *time.Time
	position    *Position
	starts      int // how many of the above were given
	transactor  *Transactor
	untilEnd    bool
	newSchemas  bool
	group       *string
	stallMax    *time.Duration
	skipped     func(partition int, from, to int64)
	span        func(partition int) (from, to int64) // of direct.Following
}

// SubscribeOption configures a Subscription. Without any it starts at the earliest
// row, and follows the stream for ever.
type SubscribeOption func(*subscribeOptions)

// FromEnd reads only rows stored after Subscribe.
func FromEnd() SubscribeOption {
	return func(o *subscribeOptions) { o.fromEnd, o.starts = true, o.starts+1 }
}

// FromTime starts at the first row that arrived at or after t, or at the end if there is none.
func FromTime(t time.Time) SubscribeOption {
	return func(o *subscribeOptions) { o.time, o.starts = &t, o.starts+1 }
}

// FromPosition resumes where [Subscription.Position] stood.
func FromPosition(p Position) SubscribeOption {
	return func(o *subscribeOptions) { o.position, o.starts = &p, o.starts+1 }
}

// UntilEnd stops at the end of the stream as of Subscribe.
func UntilEnd() SubscribeOption { return func(o *subscribeOptions) { o.untilEnd = true } }

// WithNewSchemas takes up a new schema at the first row that has it, and from then on gives every
// row in that one. Each record's Schema method tells which it has.
func WithNewSchemas() SubscribeOption { return func(o *subscribeOptions) { o.newSchemas = true } }

// WithSkipExpired goes on from the earliest row that is left when retention has removed rows before
// they were read, which otherwise ends the subscription with ErrOutOfRange. Poll then calls skipped,
// unless that is nil, with the offsets from the first lost row up to the next. It must not use the
// subscription. Rows that TRUNCATE removed are always passed over.
func WithSkipExpired(skipped func(partition int, from, to int64)) SubscribeOption {
	if skipped == nil {
		skipped = func(int, int64, int64) {}
	}
	return func(o *subscribeOptions) { o.skipped = skipped }
}

// InGroup joins a consumer group. Its live members share the partitions, and resume
// from the group's committed position; a From option applies only to a new group.
//
// Asking for more rows marks those returned before as handled, and handled rows are
// committed about twice a second. So each row is handled at least once, and again only
// if a member dies or stalls.
func InGroup(name string) SubscribeOption { return func(o *subscribeOptions) { o.group = &name } }

// WithStallTimeout sets how long a member of a group may go without asking for rows. After
// that it falls silent, and loses its partitions until it asks again. The default is five minutes,
// or under [CommittedBy] the transaction timeout if that is longer. No member falls silent
// while its transactor has a transaction open that has not expired.
func WithStallTimeout(d time.Duration) SubscribeOption {
	return func(o *subscribeOptions) { o.stallMax = &d }
}

// FromCurrentRows starts a subscription to a table with its rows, each as a row.Insert with the
// offset -1, and goes on with the changes from exactly that point. Under full-compaction they
// are the rows as of the last period's end. It cannot be used in a group.
func FromCurrentRows() SubscribeOption {
	return func(o *subscribeOptions) { o.currentRows, o.starts = true, o.starts+1 }
}
