package store

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

const (
	// partBytes is held twice by an upload: one part fills while another is sent.
	partBytes = 8 << 20
	// writeKey, in an object's metadata, tells a retried write that the first try landed.
	writeKey = "tarn-write"
	// tidyTimeout bounds requests that only free space.
	tidyTimeout = 5 * time.Second
)

func digest(data []byte) *string {
	sum := md5.Sum(data)
	return aws.String(base64.StdEncoding.EncodeToString(sum[:]))
}

func (b *bucket) put(ctx context.Context, name string, data []byte, ifNoneMatch *string, metadata map[string]string) error {
	if err := checkName(name); err != nil {
		return err
	}
	_, err := call(ctx, &b.session, (*s3.Client).PutObject, func() *s3.PutObjectInput {
		return &s3.PutObjectInput{Bucket: &b.name, Key: b.key(name), Body: bytes.NewReader(data), ContentMD5: digest(data), IfNoneMatch: ifNoneMatch, Metadata: metadata}
	})
	return err
}

func (b *bucket) Put(ctx context.Context, name string, data []byte) error {
	return describe("write", b.URL(name), b.put(ctx, name, data, nil, nil))
}

func (b *bucket) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	write := rand.Text()
	err := b.put(ctx, name, data, aws.String("*"), map[string]string{writeKey: write})
	if hasStatus(err, http.StatusPreconditionFailed) {
		var ours bool
		if ours, err = b.wroteIt(ctx, name, write); err == nil && !ours {
			err = ErrExists
		}
	}
	return describe("write", b.URL(name), err)
}

func (b *bucket) wroteIt(ctx context.Context, name, write string) (bool, error) {
	head, err := b.head(ctx, name)
	if hasStatus(err, http.StatusNotFound) {
		return false, nil
	}
	return err == nil && head.Metadata[writeKey] == write, err
}

// upload is a bucket's Writer. An object of one part is sent by Commit, in one request.
type upload struct {
	ctx    context.Context
	cancel context.CancelFunc
	bucket *bucket
	name   string
	write  string
	err    error // the first, or errFinished

	filling, spare []byte
	id             *string               // of the multipart upload, while there is one to abort
	sending        errgroup.Group        // of at most one part, which is in spare
	parts          []types.CompletedPart // read only after waiting for sending
}

func (b *bucket) Create(ctx context.Context, name string) (Writer, error) {
	if err := errors.Join(ctx.Err(), checkName(name)); err != nil {
		return nil, describe("write", b.URL(name), err)
	}
	ctx, cancel := context.WithCancel(ctx)
	return &upload{ctx: ctx, cancel: cancel, bucket: b, name: name, write: rand.Text()}, nil
}

func (u *upload) Write(p []byte) (written int, err error) {
	for u.err == nil && written < len(p) {
		if len(u.filling) == partBytes {
			u.err = u.sendPart()
			continue
		}
		n := min(len(p)-written, partBytes-len(u.filling))
		if needed := len(u.filling) + n; needed > cap(u.filling) {
			u.filling = append(make([]byte, 0, min(max(4*needed, len(u.spare)), partBytes)), u.filling...)
		}
		u.filling = append(u.filling, p[written:written+n]...)
		written += n
	}
	if u.err != nil {
		return written, describe("write", u.bucket.URL(u.name), u.err)
	}
	return written, nil
}

func (u *upload) sendPart() error {
	b := u.bucket
	if u.id == nil {
		b.sweep(u.ctx)
		started, err := call(u.ctx, &b.session, (*s3.Client).CreateMultipartUpload, func() *s3.CreateMultipartUploadInput {
			return &s3.CreateMultipartUploadInput{Bucket: &b.name, Key: b.key(u.name), Metadata: map[string]string{writeKey: u.write}}
		})
		if err != nil {
			return err
		}
		u.id = started.UploadId
	}
	if err := u.sending.Wait(); err != nil {
		return err
	}
	data, number := u.filling, aws.Int32(int32(len(u.parts)+1))
	u.filling, u.spare = u.spare[:0], data
	u.sending.Go(func() error {
		sent, err := call(u.ctx, &b.session, (*s3.Client).UploadPart, func() *s3.UploadPartInput {
			return &s3.UploadPartInput{Bucket: &b.name, Key: b.key(u.name), UploadId: u.id, PartNumber: number, Body: bytes.NewReader(data), ContentMD5: digest(data)}
		})
		if err == nil {
			u.parts = append(u.parts, types.CompletedPart{PartNumber: number, ETag: sent.ETag})
		}
		return err
	})
	return nil
}

func (u *upload) Commit() error {
	defer u.Abort()
	return describe("write", u.bucket.URL(u.name), u.complete())
}

func (u *upload) complete() error {
	b := u.bucket
	switch {
	case u.err != nil:
		return u.err
	case u.id == nil:
		return b.put(u.ctx, u.name, u.filling, nil, nil)
	}
	if err := u.sendPart(); err != nil {
		return err
	}
	if err := u.sending.Wait(); err != nil {
		return err
	}
	_, err := call(u.ctx, &b.session, (*s3.Client).CompleteMultipartUpload, func() *s3.CompleteMultipartUploadInput {
		return &s3.CompleteMultipartUploadInput{Bucket: &b.name, Key: b.key(u.name), UploadId: u.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: u.parts}}
	})
	if hasStatus(err, http.StatusNotFound) {
		if ours, _ := b.wroteIt(u.ctx, u.name, u.write); ours {
			err = nil
		}
	}
	if err == nil {
		u.id = nil
	}
	return err
}

func (u *upload) Abort() {
	u.cancel()
	_ = u.sending.Wait()
	if u.id != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), tidyTimeout)
		defer cancel()
		u.bucket.abort(ctx, u.bucket.key(u.name), u.id)
	}
	u.err, u.id, u.filling, u.spare = errFinished, nil, nil, nil
}

// abort leaves the upload to a later sweep if it fails.
func (b *bucket) abort(ctx context.Context, key, id *string) {
	_, _ = call(ctx, &b.session, (*s3.Client).AbortMultipartUpload, func() *s3.AbortMultipartUploadInput {
		return &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: key, UploadId: id}
	})
}

// sweep aborts the uploads of dead writers, whose parts are invisible but paid for. It keeps to
// the databases' directories, since a bucket's root may be shared with other programs.
func (b *bucket) sweep(ctx context.Context) {
	if !sweepIsDue(&b.lastSweep) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
	defer cancel()
	page, err := call(ctx, &b.session, (*s3.Client).ListMultipartUploads, func() *s3.ListMultipartUploadsInput {
		return &s3.ListMultipartUploadsInput{Bucket: &b.name, Prefix: &b.prefix}
	})
	if err != nil {
		return
	}
	for _, found := range page.Uploads {
		name, inside := strings.CutPrefix(aws.ToString(found.Key), b.prefix)
		if inside && InDatabase(name) && found.Initiated != nil && time.Since(*found.Initiated) > abandonedAfter {
			b.abort(ctx, found.Key, found.UploadId)
		}
	}
}
