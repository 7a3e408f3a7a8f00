package port

import (
	"io"
	"net"
)

// Origin is the RemoteAddr of each connection to the gRPC and HTTP branches.
type Origin struct {
	net.Addr
	Encrypted bool
	Node      bool // it has shown a certificate of the cluster's authority
}

// sniffed gives back the bytes that were read to route it.
type sniffed struct {
	net.Conn
	origin Origin
	start  []byte
}

func sniff(conn net.Conn, origin Origin) (*sniffed, error) {
	s := &sniffed{conn, origin, make([]byte, len(http2Start))}
	_, err := io.ReadFull(conn, s.start)
	return s, err
}

func (s *sniffed) Read(p []byte) (int, error) {
	if len(s.start) == 0 {
		return s.Conn.Read(p)
	}
	n := copy(p, s.start)
	s.start = s.start[n:]
	return n, nil
}

func (s *sniffed) RemoteAddr() net.Addr { return s.origin }

// CloseWrite lets an answer arrive that was given before its request was read to the end.
func (s *sniffed) CloseWrite() error {
	if conn, ok := s.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return nil
}
