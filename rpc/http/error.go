package http

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/direct"
	"github.com/tarnstore/tarn/rpc/format"
	"github.com/tarnstore/tarn/rpc/pb"
)

// Error is what a failed request is answered with.
type Error struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"message"`
	// OutcomeUnknown is set if more than it says may have been done.
	OutcomeUnknown bool `json:"outcome_unknown,omitempty"`
	// Of a write.
	Line int    `json:"line,omitempty"`
	Rows *int64 `json:"rows,omitempty"`
	// Of SQL: how many statements were done, and what they gave, unless that was sent.
	Statements int    `json:"statements,omitempty"`
	Results    string `json:"results,omitempty"`
}

func (e *Error) Error() string { return e.Message }

func (e *Error) line() []byte {
	var line bytes.Buffer
	_ = encode(&line, map[string]*Error{"error": e}) // these types always encode
	return line.Bytes()
}

// encode leaves <, > and & legible. No answer can be taken for HTML.
func encode(out io.Writer, v any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// Invalid is a mistake in the request.
func Invalid(format string, args ...any) *Error {
	return &Error{Status: http.StatusBadRequest, Code: "invalid", Message: fmt.Sprintf(format, args...)}
}

var kinds = []struct {
	is     error
	status int
	code   string
}{
	{client.ErrUnauthenticated, http.StatusUnauthorized, "unauthenticated"},
	{client.ErrForbidden, http.StatusForbidden, "forbidden"},
	{client.ErrNotFound, http.StatusNotFound, "not_found"},
	{client.ErrExists, http.StatusConflict, "exists"},
	{client.ErrConflict, http.StatusConflict, "conflict"},
	{client.ErrFenced, http.StatusConflict, "conflict"},
	{client.ErrSchemaChanged, http.StatusConflict, "schema_changed"},
	{client.ErrOutOfRange, http.StatusGone, "expired"},
	{client.ErrTooLarge, http.StatusRequestEntityTooLarge, "too_large"},
	{client.ErrRefused, http.StatusUnprocessableEntity, "row_refused"},
	{client.ErrInternal, http.StatusInternalServerError, "internal"},
	{client.ErrUnavailable, http.StatusServiceUnavailable, "unavailable"},
	{client.ErrProducerExpired, http.StatusServiceUnavailable, "unavailable"},
	{client.ErrClosed, http.StatusServiceUnavailable, "unavailable"},
	{context.Canceled, http.StatusServiceUnavailable, "unavailable"},
}

// ErrorOf takes one of the SDK, of a node, or of a reader of rows. Any other is the request's fault.
func ErrorOf(err error) *Error {
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	} else if sent, ok := errors.AsType[*pb.Error](err); ok {
		err = direct.Received(sent)
	}
	e := Invalid("%v", err)
	if bad, ok := errors.AsType[*format.RowError](err); ok {
		e.Code, e.Line = "bad_row", bad.Line
	}
	e.OutcomeUnknown = errors.Is(err, client.ErrOutcomeUnknown)
	for _, kind := range kinds {
		if errors.Is(err, kind.is) {
			e.Status, e.Code = kind.status, kind.code
			break
		}
	}
	return e
}
