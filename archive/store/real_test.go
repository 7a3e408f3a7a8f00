//go:build shared

package store_test

import (
	"testing"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/archive/store/storetest"
)

func TestRealDataMinIO(t *testing.T) { realSuite(t, storetest.MinIO(t)) }

func TestRealDataSeaweedFS(t *testing.T) { realSuite(t, storetest.SeaweedFS(t)) }

func realSuite(t *testing.T, server storetest.S3) {
	suite(t, server.Open)
	t.Run("long listing", func(t *testing.T) { longListing(t, server.Open(t)) })
	t.Run("missing bucket", func(t *testing.T) {
		s, err := store.Open("s3://no-such-bucket/p", server.Endpoint)
		check(t, err)
		// SeaweedFS makes a bucket when its administrator writes to it, so this only reads.
		_, errGet := s.Get(t.Context(), "f")
		_, errStat := s.Stat(t.Context(), "f")
		_, errList := list(t.Context(), s, "")
		for _, err := range []error{errGet, errStat, errList} {
			wantError(t, err, "NoSuchBucket")
		}
	})
	t.Run("wrong secret", func(t *testing.T) {
		t.Setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
		wantAway(t, server.Open(t), "SignatureDoesNotMatch")
	})
}
