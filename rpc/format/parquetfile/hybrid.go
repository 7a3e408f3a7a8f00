package parquetfile

import "encoding/binary"

const groupSize = 8

// group is up to eight numbers, which are packed into as many bytes as each has bits.
type group struct {
	numbers   [groupSize]uint64
	at, count uint8
}

func (g *group) empty() bool { return g.at == g.count }

func (g *group) pop() uint64 {
	g.at++
	return g.numbers[(g.at-1)%groupSize]
}

// unpack reads at least one number of up to 64 bits. Not every writer pads the last group.
func (g *group) unpack(in *cursor, width int) error {
	packed, err := in.take(min(int64(width), in.left()))
	if err != nil {
		return err
	}
	if g.at, g.count = 0, groupSize; len(packed) < width {
		if g.count = uint8(8 * len(packed) / width); g.count == 0 {
			return errShort
		}
	}
	var padded [64 + 9]byte
	copy(padded[:], packed)
	mask := uint64(1)<<width - 1
	for i := range g.numbers {
		at, shift := i*width/8, i*width%8
		g.numbers[i] = (binary.LittleEndian.Uint64(padded[at:])>>shift | uint64(padded[at+8])<<(64-shift)) & mask
	}
	return nil
}

// hybrid reads the encoding RLE: runs that either repeat a number or pack groups of them.
type hybrid struct {
	repeats, repeated uint64
	groups            uint64
	width             int // in bits
	group             group
	in                cursor
}

func (h *hybrid) next() (uint64, error) {
	for {
		var err error
		switch {
		case h.repeats > 0:
			h.repeats--
			return h.repeated, nil
		case !h.group.empty():
			return h.group.pop(), nil
		case h.groups > 0:
			h.groups--
			err = h.group.unpack(&h.in, h.width)
		default:
			err = h.nextRun()
		}
		if err != nil {
			return 0, err
		}
	}
}

func (h *hybrid) nextRun() error {
	if h.in.left() == 0 {
		return errShort
	}
	header, err := h.in.uvarint()
	if packed := header&1 == 1; packed || err != nil {
		h.groups = header >> 1
		return err
	}
	v, err := h.in.take(int64(h.width+7) / 8)
	var wide [8]byte
	copy(wide[:], v)
	h.repeats, h.repeated = header>>1, binary.LittleEndian.Uint64(wide[:])
	return err
}
