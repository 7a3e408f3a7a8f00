package peer

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/tarnstore/tarn/log"
	"github.com/tarnstore/tarn/log/disk"
)

// LinkStart tells a link from HTTP at a node's port, and ends with the version of its format.
const LinkStart = "TLK1"

const (
	packetHeaderSize = 18
	headBytesMax     = 4 << 10
	framesBytesMax   = 2 * log.PayloadBytesMax
	// Longer frames go to the socket from where they lie, and come from it likewise.
	copiedBytesMax = 16 << 10
	// queuedBytesMax is far past what the senders' own limits allow, unless they keep giving up.
	queuedBytesMax = 4 * framesBytesMax
)

// outbox sends packets. Those that gather while it writes share the next system call.
type outbox struct {
	wake chan struct{}

	mu     sync.Mutex
	pieces net.Buffers // that come before copied
	copied []byte
	queued int
}

func newOutbox() *outbox { return &outbox{wake: make(chan struct{}, 1)} }

// put may keep frames until the other side has read them.
func (o *outbox) put(call uint64, head proto.Message, frames []byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	le, start := binary.LittleEndian, len(o.copied)
	data, err := proto.MarshalOptions{}.MarshalAppend(append(o.copied, make([]byte, packetHeaderSize)...), head)
	if err != nil {
		return err
	}
	packet := data[start:]
	if o.queued+len(packet)+len(frames) > queuedBytesMax {
		return fmt.Errorf("the other node has yet to read %d bytes", o.queued)
	}
	le.PutUint64(packet[4:], call)
	le.PutUint32(packet[12:], uint32(len(frames)))
	le.PutUint16(packet[16:], uint16(len(packet)-packetHeaderSize))
	le.PutUint32(packet, disk.Checksum(packet[4:]))
	if o.queued += len(packet) + len(frames); len(frames) <= copiedBytesMax {
		data = append(data, frames...)
		o.copied = data
	} else {
		o.pieces, o.copied = append(o.pieces, data, frames), data[len(data):]
	}
	select {
	case o.wake <- struct{}{}:
	default:
	}
	return nil
}

// send returns when ctx ends, or a write fails.
func (o *outbox) send(ctx context.Context, conn net.Conn) error {
	var spare []byte
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-o.wake:
		}
		o.mu.Lock()
		pieces, copied := o.pieces, o.copied
		o.pieces, o.copied, o.queued = nil, spare[:0], 0
		o.mu.Unlock()
		var err error
		if spare = copied; len(pieces) > 0 {
			pieces = append(pieces, copied)
			_, err = pieces.WriteTo(conn)
		} else if len(copied) > 0 {
			_, err = conn.Write(copied)
		}
		if err != nil {
			return err
		}
	}
}

func newInbox(conn io.Reader) *bufio.Reader { return bufio.NewReaderSize(conn, 2*copiedBytesMax) }

// readPacket leaves the frames to be read.
func readPacket(in *bufio.Reader, head proto.Message) (call uint64, frameBytes int, err error) {
	le := binary.LittleEndian
	packet, err := in.Peek(packetHeaderSize)
	if err != nil {
		return 0, 0, err
	}
	headBytes := int(le.Uint16(packet[16:]))
	if frames := le.Uint32(packet[12:]); headBytes > headBytesMax || frames > framesBytesMax {
		return 0, 0, disk.Corruptf("a packet claims a head of %d bytes and frames of %d", headBytes, frames)
	}
	if packet, err = in.Peek(packetHeaderSize + headBytes); err != nil {
		return 0, 0, err
	} else if le.Uint32(packet) != disk.Checksum(packet[4:]) {
		return 0, 0, disk.Corruptf("a packet does not match its checksum")
	} else if err := proto.Unmarshal(packet[packetHeaderSize:], head); err != nil {
		return 0, 0, err
	}
	call, frameBytes = le.Uint64(packet[4:]), int(le.Uint32(packet[12:]))
	_, err = in.Discard(len(packet))
	return call, frameBytes, err
}

// converse runs a connection's two directions until one fails or ctx ends, and then closes it.
func converse(ctx context.Context, end context.CancelCauseFunc, conn net.Conn, out *outbox, receive func(*bufio.Reader) error) {
	var directions sync.WaitGroup
	directions.Go(func() { end(out.send(ctx, conn)) })
	directions.Go(func() { end(receive(newInbox(conn))) })
	<-ctx.Done()
	_ = conn.Close() // every call on it has failed already
	directions.Wait()
}
