package kafka

import (
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Large answers may be queued behind a small one, and hold their memory for as long as that is not taken.
func TestAClientThatTakesNoSmallAnswerIsCutOffOnlyWhileMemoryIsShort(t *testing.T) {
	s := NewServer(Config{Logger: slog.New(slog.DiscardHandler)})
	near, far := net.Pipe()
	t.Cleanup(func() { _ = near.Close() })
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		s.serveConn(t.Context(), far)
	}()
	if _, err := near.Write(new(kmsg.RequestFormatter).AppendRequest(nil, new(kmsg.ApiVersionsRequest), 1)); err != nil {
		t.Fatal(err)
	}
	select {
	case <-ended:
		t.Fatal("it was cut off with memory to spare")
	case <-time.After(stallMax + time.Second):
	}
	if _, err := acquire(t.Context(), s.budgets.answers, answersBytesMax); err != nil {
		t.Fatal(err)
	}
	select {
	case <-ended:
	case <-time.After(4 * stallMax):
		t.Fatal("it is still connected")
	}
}
