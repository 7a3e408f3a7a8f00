package log

import (
	"container/list"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tarnstore/tarn/log/batch"
	"github.com/tarnstore/tarn/log/disk"
)

const (
	// ReceiptsMax is how many of a producer's latest batches can be retried, and
	// so how many it may have in flight.
	ReceiptsMax = 16

	// A shard remembers this many resumable producers, and as many others, so
	// that a crowd of short-lived writers cannot push out an idempotency key.
	producersMax    = 8192
	producerIdleMax = Micros(7 * 24 * time.Hour / time.Microsecond)
)

var (
	// ErrUnknownProducer means that the producer expired, or its first batch never arrived.
	ErrUnknownProducer = errors.New("the shard does not remember this producer")
	// ErrSequence means that a batch neither comes next nor repeats a recent one.
	ErrSequence = errors.New("batch is out of sequence")
)

var resumableFormat = disk.Format{Name: "the list of resumable producers", Magic: "TPRO", Version: 1}

// Receipt is what a stored batch was answered with.
type Receipt struct {
	Sequence uint64
	Count    uint32
	Checksum uint32
	Digest   uint32
	Offset   Offset
	Time     Micros
}

// Producer is what a shard remembers of one writer. The zero value is one that
// has written nothing. Values are never changed in place, so copies are cheap.
type Producer struct {
	Spread   uint16
	Schema   uint32    // of its last batch; the digest is of rows in that schema
	receipts []Receipt // oldest first
}

// last is the zero Receipt if the producer has written nothing.
func (p Producer) last() Receipt {
	if len(p.receipts) == 0 {
		return Receipt{}
	}
	return p.receipts[len(p.receipts)-1]
}

// Next is the sequence that the producer's next batch must have.
func (p Producer) Next() uint64 {
	last := p.last()
	return last.Sequence + uint64(last.Count)
}

// Digest is that of the producer's last batch, or 0.
func (p Producer) Digest() uint32 { return p.last().Digest }

// Receipts are those of its latest batches, oldest first.
func (p Producer) Receipts() []Receipt { return slices.Clone(p.receipts) }

// Judge returns nil for the batch that comes next, the first answer for a
// repeated one, and an error for any other.
func (p Producer) Judge(h batch.Header) (*Receipt, error) {
	if h.Sequence == p.Next() {
		return nil, nil
	}
	if len(p.receipts) == 0 {
		return nil, ErrUnknownProducer
	}
	for _, r := range p.receipts {
		if r.Sequence != h.Sequence {
			continue
		}
		if r.Count != h.Count || r.Checksum != h.Checksum {
			return nil, fmt.Errorf("%w: sequence %d was already used for other rows", ErrSequence, h.Sequence)
		}
		return &r, nil
	}
	return nil, fmt.Errorf("%w: it has sequence %d, and %d comes next", ErrSequence, h.Sequence, p.Next())
}

// After returns the producer once h is stored at the given place.
func (p Producer) After(h batch.Header, offset Offset, at Micros) Producer {
	recent := p.receipts[max(0, len(p.receipts)+1-ReceiptsMax):]
	latest := []Receipt{{h.Sequence, h.Count, h.Checksum, h.Digest, offset, at}}
	return Producer{Spread: h.Spread, Schema: h.Schema, receipts: slices.Concat(recent, latest)}
}

// Producers is a function of the entries recorded: it expires writers by the
// entries' times and order, never by a clock. It is not safe for concurrent use.
type Producers struct {
	byID      map[batch.ProducerID]*list.Element
	idlest    [2]list.List // of *knownProducer; [1] holds the resumable ones
	forgotten Micros
}

type knownProducer struct {
	id batch.ProducerID
	Producer
}

// Get returns a producer, or the zero value for an unknown one.
func (ps *Producers) Get(id batch.ProducerID) Producer {
	if element := ps.byID[id]; element != nil {
		return element.Value.(*knownProducer).Producer
	}
	return Producer{}
}

// Forgotten is the latest time at which a producer that has since expired wrote.
func (ps *Producers) Forgotten() Micros { return ps.forgotten }

// Record notes a committed batch.
func (ps *Producers) Record(h batch.Header, offset Offset, at Micros) {
	if h.Producer != (batch.ProducerID{}) {
		ps.put(h.Producer, ps.Get(h.Producer).After(h, offset, at))
	}
	for i := range ps.idlest {
		for queue := &ps.idlest[i]; queue.Len() > 0; {
			idlest := queue.Front().Value.(*knownProducer)
			if queue.Len() <= producersMax && at-idlest.last().Time <= producerIdleMax {
				break
			}
			ps.forgotten = max(ps.forgotten, idlest.last().Time)
			ps.remove(idlest.id)
		}
	}
}

func (ps *Producers) queue(p Producer) *list.List { return &ps.idlest[min(p.Spread, 1)] }

func (ps *Producers) put(id batch.ProducerID, p Producer) {
	if ps.byID == nil {
		ps.byID = map[batch.ProducerID]*list.Element{}
	}
	ps.remove(id)
	ps.byID[id] = ps.queue(p).PushBack(&knownProducer{id, p})
}

func (ps *Producers) remove(id batch.ProducerID) {
	if element := ps.byID[id]; element != nil {
		ps.queue(ps.Get(id)).Remove(element)
		delete(ps.byID, id)
	}
}

// Encode appends the producers, in an order that every replica shares.
func (ps *Producers) Encode(dst []byte) []byte {
	dst = disk.AppendUints(dst, uint64(ps.forgotten), uint64(len(ps.byID)))
	for i := range ps.idlest {
		dst = appendProducers(dst, &ps.idlest[i], ReceiptsMax)
	}
	return dst
}

func appendProducers(dst []byte, queue *list.List, receiptsMax int) []byte {
	for element := queue.Front(); element != nil; element = element.Next() {
		p := element.Value.(*knownProducer)
		receipts := p.receipts[max(0, len(p.receipts)-receiptsMax):]
		dst = disk.AppendBytes(dst, p.id[:])
		dst = disk.AppendUints(dst, uint64(p.Spread), uint64(p.Schema), uint64(len(receipts)))
		for _, r := range receipts {
			dst = disk.AppendUints(dst, r.Sequence, uint64(r.Count), uint64(r.Checksum), uint64(r.Digest), uint64(r.Offset), uint64(r.Time))
		}
	}
	return dst
}

// Resumable seals the resumable producers, each with its last receipt. It is empty if there are none.
func (ps *Producers) Resumable() []byte {
	queue := &ps.idlest[1]
	if queue.Len() == 0 {
		return nil
	}
	return resumableFormat.Seal(appendProducers(disk.AppendUints(nil, 0, uint64(queue.Len())), queue, 1))
}

// Adopt adds the producers that Resumable gave for another log, except those known already.
func (ps *Producers) Adopt(sealed []byte) error {
	if len(sealed) == 0 {
		return nil
	}
	body, err := resumableFormat.Unseal(sealed)
	if err != nil {
		return err
	}
	others, err := DecodeProducers(body)
	if err != nil {
		return err
	}
	// They wrote before any that are known, and so are the idlest.
	for element := others.idlest[1].Back(); element != nil; element = element.Prev() {
		if p := element.Value.(*knownProducer); ps.byID[p.id] == nil {
			ps.put(p.id, p.Producer)
			ps.idlest[1].MoveToFront(ps.byID[p.id])
		}
	}
	return nil
}

// DecodeProducers reverses Encode.
func DecodeProducers(data []byte) (*Producers, error) {
	f := disk.ReadFields(data)
	ps := &Producers{forgotten: Micros(f.Uint())}
	for range f.Count() {
		id := f.Bytes()
		p := Producer{Spread: uint16(f.Uint()), Schema: uint32(f.Uint()), receipts: make([]Receipt, f.Count())}
		for i := range p.receipts {
			p.receipts[i] = Receipt{f.Uint(), uint32(f.Uint()), uint32(f.Uint()), uint32(f.Uint()), Offset(f.Uint()), Micros(f.Uint())}
		}
		if len(id) != len(batch.ProducerID{}) || len(p.receipts) == 0 {
			return nil, disk.Corruptf("a producer's record is malformed")
		}
		ps.put(batch.ProducerID(id), p)
	}
	return ps, f.Finish("the list of producers")
}
