// Package pb is the gRPC API, generated from tarn.proto and job.proto by ../generate.sh. It is not
// public API, though those files are. Go programs should use package client.
package pb

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var grpcCodes = map[Code]codes.Code{
	Code_CODE_INVALID:          codes.InvalidArgument,
	Code_CODE_NOT_FOUND:        codes.NotFound,
	Code_CODE_EXISTS:           codes.AlreadyExists,
	Code_CODE_TOO_LARGE:        codes.ResourceExhausted,
	Code_CODE_NOT_LEADER:       codes.Unavailable,
	Code_CODE_UNAVAILABLE:      codes.Unavailable,
	Code_CODE_OUT_OF_RANGE:     codes.OutOfRange,
	Code_CODE_OUT_OF_SEQUENCE:  codes.FailedPrecondition,
	Code_CODE_PRODUCER_EXPIRED: codes.FailedPrecondition,
	Code_CODE_ROW_REFUSED:      codes.InvalidArgument,
	Code_CODE_KEYS_ELSEWHERE:   codes.FailedPrecondition,
	Code_CODE_RESULT_TOO_LARGE: codes.ResourceExhausted,
	Code_CODE_ABORTED:          codes.Aborted,
	Code_CODE_FENCED:           codes.FailedPrecondition,
	Code_CODE_UNAUTHENTICATED:  codes.Unauthenticated,
	Code_CODE_FORBIDDEN:        codes.PermissionDenied,
}

// Refuse makes the error for a request that changed nothing.
func Refuse(code Code, format string, args ...any) *Error {
	e := Errorf(code, format, args...)
	e.NoEffect = true
	return e
}

// Errorf makes the error for a request that may have changed something.
func Errorf(code Code, format string, args ...any) *Error {
	// Messages quote users' text, and protobuf cannot carry a string that is not UTF-8.
	return &Error{Code: code, Message: strings.ToValidUTF8(fmt.Sprintf(format, args...), "\uFFFD")}
}

func (e *Error) Error() string { return e.GetMessage() }

// GRPCStatus lets a handler return e as it is.
func (e *Error) GRPCStatus() *status.Status {
	code, known := grpcCodes[e.GetCode()]
	if !known {
		code = codes.Internal
	}
	plain := status.New(code, e.GetMessage())
	if detailed, err := plain.WithDetails(e); err == nil {
		return detailed
	}
	return plain
}

// ErrorOf finds the Error in err or in its gRPC status. It returns nil for an error
// that did not come from Tarn, such as a broken connection.
func ErrorOf(err error) *Error {
	var own *Error
	if errors.As(err, &own) {
		return own
	}
	for _, detail := range status.Convert(err).Details() {
		if own, ok := detail.(*Error); ok {
			return own
		}
	}
	return nil
}

// Bulk marks the field that package wire sends without copying.
func (x *ProduceRequest) Bulk() *[]byte { return &x.Batch }

// Bulk marks the field that package wire sends without copying.
func (x *SubscribeResponse) Bulk() *[]byte { return &x.Batches }

// Bulk marks the field that package wire sends without copying.
func (x *ScanResponse) Bulk() *[]byte { return &x.Rows }
