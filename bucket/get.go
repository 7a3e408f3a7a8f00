package bucket

import (
	"context"
	"fmt"
)

// answerBytesMax ends an answer to Get, and with it the time for which writes wait.
const answerBytesMax = 8 << 20

// Answer is what a bucket knows of a key.
type Answer struct {
	Row    []byte // nil if it has none here
	Schema uint32 // of the row
	// Bucket is the one that has the key, or -1 at a home that has yet to assign it.
	Bucket int
}

// Get looks up rows of key.Layout.Key at one instant. It writes nothing. If the rows are large it
// answers only the first keys. It can fail with ErrMalformed.
func (l *Leader) Get(ctx context.Context, keys []byte) (answers []Answer, err error) {
	t := l.table.Load()
	var ids [][]byte
	for values := make([][]byte, len(t.Fields)); len(keys) > 0 && len(ids) < 16*stepKeys; {
		key, rest, err := t.Layout.Key.Schema.Next(keys)
		if err != nil {
			return nil, fmt.Errorf("%w key: %w", ErrMalformed, err)
		}
		t.Layout.Key.Spread(values, key.Bytes())
		keys = rest
		if !t.mayHold(values) {
			return nil, fmt.Errorf("%w request: key %s does not belong in bucket %d", ErrMalformed, t.Layout.Describe(values), t.Number)
		}
		ids = append(ids, t.Layout.AppendID(nil, values))
	}
	err = l.read(ctx, func() error {
		t = l.table.Load() // no row that is applied has a later schema
		for size := 0; len(answers) < len(ids) && size < answerBytesMax; {
			f, err := find(t, ids[len(answers)], l.getApplied)
			if err != nil {
				return l.bucket.fail(err)
			}
			answer := Answer{Row: f.visible(), Schema: t.SchemaID, Bucket: t.bucketAt(f.level)}
			if t.home() && !f.assigned() {
				answer.Bucket = -1
			}
			answers, size = append(answers, answer), size+len(answer.Row)
		}
		return nil
	})
	return answers, err
}

// getApplied needs Bucket.mu, or it could put a value in the cache just after a newer one.
func (l *Leader) getApplied(key []byte) ([]byte, error) {
	value, known := l.cache.get(l.epoch, key)
	if known {
		return value, nil
	}
	value, err := get(l.bucket.store.db, l.bucket.space.key(key))
	if err == nil {
		l.cache.put(l.epoch, mutation{key, value})
	}
	return value, err
}

// Size returns how many rows the bucket has, and their bytes before compression.
func (l *Leader) Size(ctx context.Context) (rows, bytes int64, err error) {
	err = l.read(ctx, func() error {
		stored, err := l.getApplied([]byte{summaryKey})
		s, _ := decodeSummary(stored) // this Leader has read or written it
		rows, bytes = s.rows, s.bytes
		return l.bucket.fail(err)
	})
	return rows, bytes, err
}
