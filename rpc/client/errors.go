package client

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tarnstore/tarn/rpc/pb"
)

// Code is a kind of failure. Test for one with errors.Is.
type Code string

func (c Code) Error() string { return string(c) }

// The kinds of failure. A row that does not fit its stream is a *row.ValueError instead.
const (
	ErrInvalid  Code = "invalid request"
	ErrNotFound Code = "not found"
	ErrExists   Code = "already exists"
	ErrTooLarge Code = "too large"
	// ErrUnavailable means that the client's timeout passed without progress.
	ErrUnavailable Code = "unavailable"
	// ErrOutOfRange means that a partition holds no such offset.
	ErrOutOfRange Code = "offset out of range"
	// ErrConflict means that an idempotency key was used for other rows, or is in
	// use by another writer.
	ErrConflict Code = "conflicting writes"
	// ErrProducerExpired means that a partition no longer remembers enough to tell a
	// retry from a new write.
	ErrProducerExpired Code = "producer expired"
	// ErrRefused means that a table could not merge a row, as after an overflow, and so
	// stored none of its batch.
	ErrRefused Code = "row refused"
	// ErrSchemaChanged means that a row does not fit the schema that a Subscription or Table
	// was opened with, as a column was since widened or dropped. Open it again.
	ErrSchemaChanged Code = "schema changed"
	// ErrFenced means that a consumer group gave this member's partitions to another, or that a
	// later Transactor has taken this one's name.
	ErrFenced Code = "fenced"
	// ErrTransactionExpired means that a transaction outlasted its timeout, and so was aborted.
	ErrTransactionExpired Code = "transaction expired"
	// ErrUnauthenticated means that the token is missing or not valid, or that client and node do not agree on TLS.
	ErrUnauthenticated Code = "not signed in"
	// ErrForbidden means that the user lacks a role. What it may not even see gives ErrNotFound.
	ErrForbidden Code = "forbidden"
	ErrClosed    Code = "closed"
	ErrCanceled  Code = "canceled"
	ErrInternal  Code = "internal error"
)

// ErrOutcomeUnknown matches, beside its Code, the error of a write or statement that
// may have taken effect. After any other error it surely did not.
var ErrOutcomeUnknown = errors.New("the outcome is unknown")

// Error is a failure with its kind.
type Error struct {
	Code    Code
	Message string

	unknown bool
	cause   error
	sent    *pb.Error // if it is a node's
}

func (e *Error) Error() string {
	if e.unknown {
		return e.Message + "; " + ErrOutcomeUnknown.Error()
	}
	return e.Message
}

// Is matches the error's Code, and ErrOutcomeUnknown where that holds.
func (e *Error) Is(target error) bool {
	return target == e.Code || e.unknown && target == ErrOutcomeUnknown
}

// Unwrap returns the context's error, for ErrCanceled.
func (e *Error) Unwrap() error { return e.cause }

func errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

var codes = map[pb.Code]Code{
	pb.Code_CODE_INVALID:          ErrInvalid,
	pb.Code_CODE_NOT_FOUND:        ErrNotFound,
	pb.Code_CODE_EXISTS:           ErrExists,
	pb.Code_CODE_TOO_LARGE:        ErrTooLarge,
	pb.Code_CODE_NOT_LEADER:       ErrUnavailable,
	pb.Code_CODE_UNAVAILABLE:      ErrUnavailable,
	pb.Code_CODE_OUT_OF_RANGE:     ErrOutOfRange,
	pb.Code_CODE_OUT_OF_SEQUENCE:  ErrConflict,
	pb.Code_CODE_PRODUCER_EXPIRED: ErrProducerExpired,
	pb.Code_CODE_ROW_REFUSED:      ErrRefused,
	pb.Code_CODE_RESULT_TOO_LARGE: ErrTooLarge,
	pb.Code_CODE_ABORTED:          ErrUnavailable,
	pb.Code_CODE_FENCED:           ErrFenced,
	pb.Code_CODE_UNAUTHENTICATED:  ErrUnauthenticated,
	pb.Code_CODE_FORBIDDEN:        ErrForbidden,
}

// publicError takes one of ours, a node's, or a context's.
func publicError(err error) *Error {
	var own *Error
	if errors.As(err, &own) {
		return own
	}
	if sent := pb.ErrorOf(err); sent != nil {
		return &Error{Code: cmp.Or(codes[sent.Code], ErrInternal), Message: sent.Message, sent: sent}
	}
	return &Error{Code: ErrCanceled, Message: err.Error(), cause: err}
}

func outcomeUnknown(err error) *Error {
	e := *publicError(err)
	e.unknown = true
	return &e
}
