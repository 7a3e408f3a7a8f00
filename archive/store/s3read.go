package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

var errReplaced = errors.New("the file was replaced while it was being read")

func (b *bucket) get(ctx context.Context, name string, span *string) (*s3.GetObjectOutput, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	answer, err := call(ctx, &b.session, (*s3.Client).GetObject, func() *s3.GetObjectInput {
		return &s3.GetObjectInput{Bucket: &b.name, Key: b.key(name), Range: span}
	})
	// SeaweedFS serves a directory as an empty object with an empty ETag.
	if err == nil && aws.ToString(answer.ETag) == `""` && aws.ToInt64(answer.ContentLength) == 0 {
		_ = answer.Body.Close()
		return nil, ErrNotFound
	}
	return answer, err
}

func (b *bucket) Get(ctx context.Context, name string) ([]byte, error) {
	for attempt := 1; ; attempt++ {
		whole, err := b.get(ctx, name, nil)
		if err != nil {
			return nil, describe("read", b.URL(name), err)
		}
		if whole.ContentLength == nil { // the encoding shows where it ends
			data, err := io.ReadAll(whole.Body)
			return data, describe("read", b.URL(name), errors.Join(err, whole.Body.Close()))
		}
		r := &resumingReader{ctx: ctx, bucket: b, name: name, end: *whole.ContentLength, etag: whole.ETag, body: whole.Body}
		data, err := readAll(r, r.end)
		if !errors.Is(err, errReplaced) || attempt == attemptsMax {
			return data, err
		}
	}
}

func (b *bucket) Read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	r := &resumingReader{ctx: ctx, bucket: b, name: name, next: offset, end: offset + length}
	err := checkRange(offset, length)
	switch {
	case err != nil:
	case length == 0:
		err = r.checkSize()
	default:
		err = r.request()
	}
	if err != nil {
		return nil, describe("read", b.URL(name), err)
	}
	return r, nil
}

// resumingReader asks for the rest of its range when a connection breaks.
type resumingReader struct {
	ctx       context.Context
	bucket    *bucket
	name      string
	next, end int64
	etag      *string       // of the object that the first bytes came from
	body      io.ReadCloser // nil between requests
	failures  int           // since the last byte
}

func (r *resumingReader) checkSize() error {
	object, err := r.bucket.stat(r.ctx, r.name)
	if err == nil && object.Size < r.end {
		return &ShortError{Size: object.Size, Wanted: r.end}
	}
	return err
}

func (r *resumingReader) request() error {
	part, err := r.bucket.get(r.ctx, r.name, aws.String(fmt.Sprintf("bytes=%d-%d", r.next, r.end-1)))
	if hasStatus(err, http.StatusRequestedRangeNotSatisfiable) {
		if short := r.checkSize(); short != nil {
			return short
		}
	}
	if err != nil {
		return err
	}
	if err := r.checkPart(part); err != nil {
		_ = part.Body.Close()
		return err
	}
	r.etag, r.body = part.ETag, part.Body
	return nil
}

func (r *resumingReader) checkPart(part *s3.GetObjectOutput) error {
	if r.etag != nil && *r.etag != aws.ToString(part.ETag) {
		return errReplaced
	}
	var first, last int64
	size := aws.ToInt64(part.ContentLength)
	if part.ContentRange != nil {
		if _, err := fmt.Sscanf(*part.ContentRange, "bytes %d-%d/%d", &first, &last, &size); err != nil {
			return fmt.Errorf("the server answered with the range %q", *part.ContentRange)
		}
	}
	switch {
	case size < r.end:
		return &ShortError{Size: size, Wanted: r.end}
	case first != r.next:
		return fmt.Errorf("the server answered from offset %d when asked for %d", first, r.next)
	}
	return nil
}

func (r *resumingReader) Read(p []byte) (int, error) {
	if r.next == r.end {
		return 0, io.EOF
	}
	n, err := r.read(p[:min(int64(len(p)), r.end-r.next)])
	return n, describe("read", r.bucket.URL(r.name), err)
}

func (r *resumingReader) read(p []byte) (int, error) {
	for {
		if r.body == nil {
			if err := r.request(); err != nil {
				return 0, err
			}
		}
		n, err := r.body.Read(p)
		if err != nil {
			_ = r.Close()
		}
		if n > 0 || err == nil {
			r.next, r.failures = r.next+int64(n), 0
			return n, nil
		}
		if r.failures++; r.failures >= attemptsMax {
			return 0, fmt.Errorf("the answer broke off at offset %d: %v", r.next, err) // never io.EOF
		}
	}
}

func (r *resumingReader) Close() error {
	if r.body != nil {
		_ = r.body.Close()
		r.body = nil
	}
	return nil
}
