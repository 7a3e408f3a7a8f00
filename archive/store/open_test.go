package store_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tarnstore/tarn/archive/store"
)

func TestLocations(t *testing.T) {
	relative, err := filepath.Abs("a@b")
	check(t, err)
	for location, want := range map[string]string{
		"/x/y/": "/x/y", "file:///x/a@b": "/x/a@b", "a@b": relative,
		"s3://bucket": "s3://bucket", "s3://bucket/": "s3://bucket", "S3://bucket/a b/c@d/": "s3://bucket/a b/c@d",
	} {
		s, err := store.Open(location, "")
		check(t, err)
		if s.URL("") != want || s.URL("f/g") != want+"/f/g" {
			t.Errorf("%s gives %s and %s, want %s", location, s.URL(""), s.URL("f/g"), want)
		}
	}
}

func TestRefusedLocationsAreNotRepeated(t *testing.T) {
	for _, c := range [][3]string{
		{"s3://key:hush@bucket/p", "", "must not hold credentials"},
		{"s3://key:hush/hush@bucket/p", "", "must not hold credentials"},
		{"https://key:hush@127.0.0.1/p", "", "must not hold credentials"},
		{"s3://bucket", "http://key:hush@127.0.0.1", "must not hold credentials"},
		{"s3://bucket/p?secret=hush", "", "plain path"},
		{"s3://bucket", "http://127.0.0.1?secret=hush", "an S3 endpoint is"},
		{"s3://bucket", "127.0.0.1:9000", "an S3 endpoint is"},
		{"s3://127.0.0.1:9000/bucket", "", "bucket's name"},
		{"s3://", "", "bucket's name"},
		{"s3://bucket/a/../b", "", "plain path"},
		{"s3:/bucket", "", "s3://BUCKET/PREFIX"},
		{"gs://bucket", "", "s3://BUCKET/PREFIX"},
		{"/dir", "http://127.0.0.1", "this one is a directory"},
		{"", "", "names no directory"},
	} {
		_, err := store.Open(c[0], c[1])
		wantError(t, err, c[2])
		if strings.Contains(err.Error(), "hush") {
			t.Errorf("the error repeats a secret: %v", err)
		}
	}
}

// The catalog keeps a store's URL, so that has to open the same store.
func FuzzOpen(f *testing.F) {
	for _, seed := range []string{"s3://bucket/a/b/", "file:///x", "dir", "s3://a:b@c"} {
		f.Add(seed, "")
	}
	f.Fuzz(func(t *testing.T, location, endpoint string) {
		s, err := store.Open(location, endpoint)
		if err != nil {
			return
		}
		again, err := store.Open(s.URL(""), endpoint)
		if err != nil || again.URL("f") != s.URL("f") {
			t.Fatalf("%q is kept as %q, which gives %v, %v", location, s.URL(""), again, err)
		}
	})
}
