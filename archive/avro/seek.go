package avro

import "bytes"

// Seek starts with ranged reads of these lengths, which usually suffice.
const headerProbeBytes, blockProbeBytes = 16 << 10, blockBytes

// Seek returns the last block for whose rows past is false, or the first if there is none.
// Once true, past must be true of all later blocks. It makes O(log size) small ranged reads.
func Seek(src Source, size int64, past func(block []byte) (bool, error)) (Position, error) {
	r := NewReader(src, size, Position{})
	defer r.Close() //nolint:errcheck // all that was read has been verified
	r.probe(0, headerProbeBytes)
	if err := r.readHeader(); err != nil {
		return Position{}, err
	}
	best := r.at
	// A better block would start in [low, high), and one does start at low.
	low, high := best.offset, size
	for found := true; low < high; {
		// Where a half holds no block's start, the range is about a block long: try its first.
		from := low
		if found {
			from += (high - low) / 2
		}
		var err error
		if found, err = r.findBlock(from, high); err != nil {
			return Position{}, err
		} else if !found {
			high = from
			continue
		}
		start := r.at
		rows, _, err := r.readBlock()
		if err != nil {
			return Position{}, err
		}
		if beyond, err := past(rows); err != nil {
			return Position{}, err
		} else if beyond {
			high = from
		} else {
			best, low = start, r.at.offset
		}
	}
	return best, nil
}

func (r *Reader) probe(offset, length int64) {
	_ = r.Close() // the rest of it is not wanted
	r.stream.step = length
	r.open(offset)
}

// findBlock moves to the first block that starts in [from, to), if there is one.
func (r *Reader) findBlock(from, to int64) (found bool, err error) {
	sync := r.at.sync[:]
	r.probe(from-int64(len(sync)), blockProbeBytes)
	for {
		window, err := r.in.Peek(int(min(int64(r.in.Size()), to-1-r.offset())))
		if err != nil || len(window) < len(sync) {
			return false, err
		}
		if i := bytes.Index(window, sync); i >= 0 {
			_, err = r.in.Discard(i + len(sync))
			r.at.offset = r.offset()
			return true, err
		}
		if _, err := r.in.Discard(len(window) - len(sync) + 1); err != nil {
			return false, err
		}
	}
}
