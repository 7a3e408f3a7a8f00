package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"strings"

	"google.golang.org/grpc/metadata"

	"github.com/tarnstore/tarn/rpc/wire"
)

// WithToken signs in to a secure cluster. It turns on TLS, so that no token travels in the clear,
// and a client that has one therefore cannot reach an open cluster. An empty token is none.
func WithToken(token string) Option { return func(c *Client) { c.token = strings.TrimSpace(token) } }

// WithCA turns on TLS, and trusts the authorities in some PEM text in place of the system's. A secure
// cluster's own is ca.pem in any node's data directory.
func WithCA(certificates []byte) Option {
	return func(c *Client) { c.authorities = append([]byte{}, certificates...) }
}

func (c *Client) setUpTLS() error {
	if strings.ContainsFunc(c.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errorf(ErrUnauthenticated, "the token has a space or another character that no token has")
	} else if c.token == "" && c.authorities == nil {
		return nil
	}
	if c.tls = new(tls.Config); c.authorities == nil {
		return nil
	}
	c.tls.RootCAs = x509.NewCertPool()
	if !c.tls.RootCAs.AppendCertsFromPEM(c.authorities) {
		return errorf(ErrInvalid, "the certificate authority is not a certificate in PEM, such as a node's ca.pem")
	}
	for block, rest := pem.Decode(c.authorities); block != nil; block, rest = pem.Decode(rest) {
		if ca, err := x509.ParseCertificate(block.Bytes); err == nil && slices.Contains(ca.Subject.Organization, wire.AuthorityOrganization) {
			c.tls.ServerName = wire.NodeName
		}
	}
	return nil
}

// actingFor returns a client on a node's connections whose calls are a user's.
func (c *Client) actingFor(user, address string) *Client {
	acting := &Client{cluster: c.cluster, acting: metadata.Pairs(wire.ActingKey, user, wire.AddressKey, address)}
	acting.ctx = acting.signed(c.ctx)
	return acting
}

// signed adds to a context's calls the user that a node makes them for.
func (c *Client) signed(ctx context.Context) context.Context {
	if c.acting == nil {
		return ctx
	}
	return metadata.NewOutgoingContext(ctx, c.acting)
}

// bearer implements credentials.PerRPCCredentials.
type bearer map[string]string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return b, nil
}

// RequireTransportSecurity is false since TLS is in the dialer, where gRPC does not see it.
func (bearer) RequireTransportSecurity() bool { return false }

// mismatch explains a failure to connect that no retry would mend, and is otherwise nil.
func (c *Client) mismatch(address string, err error) error {
	switch {
	case errors.Is(err, wire.ErrOpen):
		return errorf(ErrUnauthenticated, "%s: %v; leave out the token and the certificate authority, or restart it with --secure", address, err)
	case errors.Is(err, wire.ErrUntrusted) && c.authorities == nil:
		return errorf(ErrUnauthenticated, "%s: %v; give the cluster's ca.pem, with --ca or TARN_CA", address, err)
	case errors.Is(err, wire.ErrUntrusted):
		return errorf(ErrUnauthenticated, "%s: %v; check that the certificate authority is this cluster's", address, err)
	}
	return nil
}
