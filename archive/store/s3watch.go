package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// watchedClient ends a request that makes no progress. A limit on the whole request would
// either end a large one on a slow link, or leave a small one hanging for minutes.
type watchedClient struct {
	inner      aws.HTTPClient
	stallAfter time.Duration
}

// brokenError is a failure of the connection, which the SDK is to retry.
type brokenError struct{ error }

func (brokenError) RetryableError() bool { return true }

func withoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}

func (c watchedClient) Do(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	stall := func() { cancel(brokenError{fmt.Errorf("the server was silent for %v", c.stallAfter)}) }
	sending := time.AfterFunc(c.stallAfter, stall)
	defer sending.Stop()
	request = request.WithContext(ctx)
	if request.Body != nil && request.Body != http.NoBody {
		request.Body = sentBody{request.Body, func() {
			if sending.Stop() {
				sending.Reset(c.stallAfter)
			}
		}}
	}
	response, err := c.inner.Do(request)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	receiving := time.AfterFunc(c.stallAfter, stall)
	receiving.Stop()
	response.Body = &receivedBody{ReadCloser: response.Body, timer: receiving, stallAfter: c.stallAfter, cancel: cancel}
	return response, nil
}

type sentBody struct {
	io.ReadCloser
	progress func()
}

func (b sentBody) Read(p []byte) (int, error) {
	b.progress()
	return b.ReadCloser.Read(p)
}

// receivedBody counts only the time spent in Read, since its reader may pause at will.
type receivedBody struct {
	io.ReadCloser
	timer      *time.Timer
	stallAfter time.Duration
	cancel     context.CancelCauseFunc
}

func (b *receivedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.stallAfter)
	defer b.timer.Stop()
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		err = brokenError{err}
	}
	return n, err
}

func (b *receivedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
