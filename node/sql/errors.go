package sql

import (
	"errors"
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
)

// placed is an error about a certain place in the text.
type placed struct {
	error
	pos syntax.Pos
}

func (p placed) Unwrap() error { return p.error }

func at(pos syntax.Pos, err error) error {
	if err == nil {
		return nil
	}
	return placed{err, pos}
}

// forClient shows an error at its place, or else at its statement's. One that carries no
// code of its own is the user's mistake.
func forClient(err error, pos syntax.Pos, text string) error {
	var place placed
	var mistake *syntax.Error
	if errors.As(err, &mistake) {
		pos = mistake.Pos
	} else if errors.As(err, &place) {
		pos = place.pos
	}
	coded := pb.ErrorOf(err)
	if coded == nil {
		coded = pb.Refuse(pb.Code_CODE_INVALID, "%v", err)
	} else if errors.Is(err, coded) {
		coded = proto.CloneOf(coded) // other statements may have the same one
		coded.Message = err.Error()  // with what was added to it
	}
	if coded.Code == pb.Code_CODE_UNAVAILABLE || coded.Code == pb.Code_CODE_NOT_LEADER {
		return coded
	}
	described := pb.Errorf(coded.Code, "%s", syntax.Errorf(pos, "%s", coded.Message).Describe(hideCredentials(text)))
	described.NoEffect = coded.NoEffect
	return described
}

var userInURL = regexp.MustCompile(`(?i)\b(?:s3a?|https?)://[^'"\s]*@`)

// hideCredentials keeps every place in the text where it is.
func hideCredentials(text string) string {
	text = auth.Secrets.ReplaceAllStringFunc(text, func(found string) string { return strings.Repeat("*", len(found)) })
	return userInURL.ReplaceAllStringFunc(text, func(found string) string {
		scheme, user, _ := strings.Cut(found, "://")
		return scheme + "://" + strings.Repeat("*", len(user)-1) + "@"
	})
}

func isNotFound(err error) bool { return pb.ErrorOf(err).GetCode() == pb.Code_CODE_NOT_FOUND }

func unlessAbsent(ifExists bool, err error) error {
	if ifExists && isNotFound(err) {
		return nil
	}
	return err
}

// fromClient passes on an error of the SDK. changed says that the statement has had an effect already.
func fromClient(err error, changed bool) error {
	code := pb.Code_CODE_INTERNAL
	for kind, same := range map[client.Code]pb.Code{
		client.ErrNotFound: pb.Code_CODE_NOT_FOUND, client.ErrInvalid: pb.Code_CODE_INVALID, client.ErrTooLarge: pb.Code_CODE_TOO_LARGE,
		client.ErrRefused: pb.Code_CODE_ROW_REFUSED, client.ErrUnavailable: pb.Code_CODE_UNAVAILABLE, client.ErrClosed: pb.Code_CODE_UNAVAILABLE,
		client.ErrForbidden: pb.Code_CODE_FORBIDDEN, client.ErrUnauthenticated: pb.Code_CODE_UNAUTHENTICATED,
	} {
		if errors.Is(err, kind) {
			code = same
		}
	}
	// The client adds that suffix again.
	e := pb.Errorf(code, "%s", strings.TrimSuffix(err.Error(), "; "+client.ErrOutcomeUnknown.Error()))
	e.NoEffect = !changed && !errors.Is(err, client.ErrOutcomeUnknown)
	return e
}

// fromShard passes on a node's own error, and turns one of the SDK into one.
func fromShard(err error) error {
	if err == nil {
		return nil
	} else if sent := direct.Sent(err); sent != nil {
		return sent
	}
	return fromClient(err, false)
}
