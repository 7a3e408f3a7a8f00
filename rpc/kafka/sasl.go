package kafka

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tarnstore/tarn/rpc/pb"
)

// stage is how far a client is with signing in.
type stage uint8

const (
	awaitingHandshake stage = iota
	awaitingToken
	awaitingBareToken // after version 0 of the handshake, in a frame without a header
	signedIn
	dismissed // it gets the answers so far, and no more
)

const mechanism = "PLAIN"

func (c *conn) handshake(request *kmsg.SASLHandshakeRequest, response *kmsg.SASLHandshakeResponse) {
	switch response.SupportedMechanisms = []string{mechanism}; {
	case c.stage != awaitingHandshake:
		response.ErrorCode, response.SupportedMechanisms, c.stage = kerr.IllegalSaslState.Code, nil, dismissed
	case request.Mechanism != mechanism:
		response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
	case request.Version == 0:
		c.stage = awaitingBareToken
	default:
		c.stage = awaitingToken
	}
}

func (c *conn) authenticate(request *kmsg.SASLAuthenticateRequest, response *kmsg.SASLAuthenticateResponse) {
	if c.stage != awaitingToken {
		response.ErrorCode, c.stage = kerr.IllegalSaslState.Code, dismissed
	} else if err := c.signIn(request.SASLAuthBytes); err != nil {
		// A client gives up at a wrong password, so it must not be told so by a node that cannot tell.
		if response.ErrorCode = kerr.SaslAuthenticationFailed.Code; pb.ErrorOf(err).GetCode() != pb.Code_CODE_UNAUTHENTICATED {
			_ = c.socket.Close() // it tries again after that
		}
		response.ErrorMessage, c.stage = new(err.Error()), dismissed
	}
}

func (c *conn) takeBareToken(frame []byte) (reply, error) {
	return reply{header: make([]byte, 4), body: func(dst []byte) []byte { return dst }}, c.signIn(frame)
}

// signIn takes a role, a user's name and a password. The token alone says who the user is.
func (c *conn) signIn(message []byte) error {
	parts := strings.Split(string(message), "\x00")
	if len(parts) != 3 || parts[2] == "" {
		return pb.Refuse(pb.Code_CODE_UNAUTHENTICATED, "the password must be a user's token")
	}
	ctx, err := c.Node.SignIn(c.ctx, c.socket.RemoteAddr(), parts[2])
	if err == nil {
		c.ctx, c.stage = ctx, signedIn
	}
	return err
}
