package store

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
)

// deletesInFlightMax is for single requests, which all servers take and DeleteObjects is not.
const deletesInFlightMax = 16

// bucket is a Store on S3. It relies on reads and listings that show every finished write.
type bucket struct {
	name      string
	prefix    string // empty, or ends in a slash
	session   session
	lastSweep atomic.Int64 // of unfinished uploads, in Unix seconds
}

func (b *bucket) key(name string) *string { return aws.String(b.prefix + name) }

func (b *bucket) URL(name string) string {
	return strings.TrimSuffix("s3://"+b.name+"/"+b.prefix+name, "/")
}

func (b *bucket) head(ctx context.Context, name string) (*s3.HeadObjectOutput, error) {
	return call(ctx, &b.session, (*s3.Client).HeadObject, func() *s3.HeadObjectInput {
		return &s3.HeadObjectInput{Bucket: &b.name, Key: b.key(name)}
	})
}

func (b *bucket) Stat(ctx context.Context, name string) (Object, error) {
	object, err := b.stat(ctx, name)
	return object, describe("look up", b.URL(name), err)
}

func (b *bucket) stat(ctx context.Context, name string) (Object, error) {
	if err := checkName(name); err != nil {
		return Object{}, err
	}
	head, err := b.head(ctx, name)
	if err == nil {
		return Object{Name: name, Size: aws.ToInt64(head.ContentLength), Modified: aws.ToTime(head.LastModified)}, nil
	}
	if !hasStatus(err, http.StatusNotFound) && !hasStatus(err, http.StatusForbidden) && !hasStatus(err, http.StatusBadRequest) {
		return Object{}, err
	}
	// An answer to HEAD has no body to say what is wrong, or whether it is the bucket that is missing.
	whole, err := b.get(ctx, name, nil)
	if err != nil {
		return Object{}, err
	}
	_ = whole.Body.Close()
	return Object{Name: name, Size: aws.ToInt64(whole.ContentLength), Modified: aws.ToTime(whole.LastModified)}, nil
}

func (b *bucket) List(ctx context.Context, dir string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		dir, err := checkDir(dir)
		if err == nil {
			err = b.list(ctx, dir, yield)
		}
		if err != nil {
			yield(Object{}, describe("list", b.URL(dir), err))
		}
	}
}

func (b *bucket) list(ctx context.Context, dir string, yield func(Object, error) bool) error {
	if dir != "" {
		dir += "/"
	}
	var token *string
	for {
		page, err := call(ctx, &b.session, (*s3.Client).ListObjectsV2, func() *s3.ListObjectsV2Input {
			// XML cannot carry every key as it is.
			return &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: b.key(dir), ContinuationToken: token, EncodingType: types.EncodingTypeUrl}
		})
		if err != nil {
			return err
		}
		for _, item := range page.Contents {
			key := aws.ToString(item.Key)
			if page.EncodingType == types.EncodingTypeUrl {
				if key, err = url.QueryUnescape(key); err != nil {
					return err
				}
			}
			name, inside := strings.CutPrefix(key, b.prefix)
			if !inside || checkName(name) != nil {
				continue // such as the markers that other tools leave for directories
			}
			if !yield(Object{Name: name, Size: aws.ToInt64(item.Size), Modified: aws.ToTime(item.LastModified)}, nil) {
				return nil
			}
		}
		if !aws.ToBool(page.IsTruncated) {
			return nil
		}
		if next := aws.ToString(page.NextContinuationToken); next == "" || next == aws.ToString(token) {
			return errors.New("the server cut the list short, and did not say where it goes on")
		}
		token = page.NextContinuationToken
	}
}

func (b *bucket) Delete(ctx context.Context, names ...string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(deletesInFlightMax)
	for _, name := range names {
		group.Go(func() error { return describe("delete", b.URL(name), b.delete(ctx, name)) })
	}
	return group.Wait()
}

func (b *bucket) delete(ctx context.Context, name string) error {
	if err := errors.Join(ctx.Err(), checkName(name)); err != nil {
		return err
	}
	_, err := call(ctx, &b.session, (*s3.Client).DeleteObject, func() *s3.DeleteObjectInput {
		return &s3.DeleteObjectInput{Bucket: &b.name, Key: b.key(name)}
	})
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
