package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/pb"
)

// messageBytesMax is well within a string of the protocol.
const messageBytesMax = 2 << 10

// refusal is one of Kafka's errors, with a reason.
type refusal struct {
	kind   *kerr.Error
	reason error
}

func (r *refusal) Error() string { return r.reason.Error() }
func (r *refusal) Unwrap() error { return r.reason }

func refuse(kind *kerr.Error, format string, args ...any) error {
	return &refusal{kind, fmt.Errorf(format, args...)}
}

// codeOf returns a node's code for an error, whether or not that came through the SDK.
func codeOf(err error) pb.Code { return cmp.Or(direct.Sent(err), pb.ErrorOf(err)).GetCode() }

var kindByCode = map[pb.Code]*kerr.Error{
	pb.Code_CODE_NOT_LEADER:       kerr.NotLeaderForPartition,
	pb.Code_CODE_UNAVAILABLE:      kerr.NotLeaderForPartition,
	pb.Code_CODE_ABORTED:          kerr.RequestTimedOut,
	pb.Code_CODE_NOT_FOUND:        kerr.UnknownTopicOrPartition,
	pb.Code_CODE_EXISTS:           kerr.TopicAlreadyExists,
	pb.Code_CODE_OUT_OF_RANGE:     kerr.OffsetOutOfRange,
	pb.Code_CODE_FENCED:           kerr.InvalidProducerEpoch,
	pb.Code_CODE_FORBIDDEN:        kerr.TopicAuthorizationFailed,
	pb.Code_CODE_UNAUTHENTICATED:  kerr.TopicAuthorizationFailed,
	pb.Code_CODE_ROW_REFUSED:      kerr.InvalidRecord,
	pb.Code_CODE_RESULT_TOO_LARGE: kerr.RecordListTooLarge,
	pb.Code_CODE_OUT_OF_SEQUENCE:  kerr.OutOfOrderSequenceNumber,
	pb.Code_CODE_PRODUCER_EXPIRED: kerr.UnknownProducerID,
}

// errorCode takes the kind that stands for a wrong request in the API at hand. It gives 0 for nil.
func errorCode(err error, invalid *kerr.Error) int16 {
	own, isOwn := errors.AsType[*refusal](err)
	switch code := codeOf(err); {
	case err == nil:
		return 0
	case isOwn:
		return own.kind.Code
	case kindByCode[code] != nil:
		return kindByCode[code].Code
	case code == pb.Code_CODE_INVALID || code == pb.Code_CODE_TOO_LARGE:
		return invalid.Code
	case errors.Is(err, client.ErrInvalid):
		return kerr.InvalidTopicException.Code
	case errors.Is(err, client.ErrUnavailable), errors.Is(err, client.ErrClosed), errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return kerr.RequestTimedOut.Code
	}
	return kerr.UnknownServerError.Code
}

// explain gives the fields of an answer that has a message.
func explain(err error, invalid *kerr.Error) (code int16, message *string) {
	if err != nil {
		text := err.Error()
		message = new(strings.ToValidUTF8(text[:min(len(text), messageBytesMax)], ""))
	}
	return errorCode(err, invalid), message
}
