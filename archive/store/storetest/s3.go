package storetest

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/tarnstore/tarn/archive/store"
)

// Every server here has this bucket, and takes these credentials.
const (
	Bucket    = "archive"
	AccessKey = "tarn-test-access"
	SecretKey = "tarn-test-secret"
)

// S3 is a server on loopback, which stops when its test ends.
type S3 struct {
	Endpoint string
	Memory   gofakes3.Backend // of FakeS3 only: the objects, without the cost of a request
}

// Location returns an unused prefix of the bucket.
func (S3) Location() string { return "s3://" + Bucket + "/" + strings.ToLower(rand.Text()) }

// Open returns a store at an unused prefix.
func (s S3) Open(t testing.TB) store.Store {
	t.Helper()
	opened, err := store.Open(s.Location(), s.Endpoint)
	if err != nil {
		t.Fatal(err)
	}
	return opened
}

// isolate keeps this process and its children from any real account, and from every address
// but the endpoint that they are given. It is not undone, so that parallel tests can use it.
func isolate(t testing.TB) {
	t.Helper()
	settings := map[string]string{
		"AWS_ACCESS_KEY_ID":           AccessKey,
		"AWS_SECRET_ACCESS_KEY":       SecretKey,
		"AWS_REGION":                  "us-east-1",
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_ENDPOINT_URL":            "http://127.0.0.1:1", // for a store that is given none
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") && settings[name] == "" {
			must(t, os.Unsetenv(name))
		}
	}
	for name, value := range settings {
		must(t, os.Setenv(name, value))
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// FakeS3 starts gofakes3 in this process, behind any middleware, and sets the AWS variables of
// the environment for it.
func FakeS3(t testing.TB, middleware ...func(http.Handler) http.Handler) S3 {
	t.Helper()
	isolate(t)
	backend := s3mem.New()
	must(t, backend.CreateBucket(Bucket))
	handler := gofakes3.New(backend).Server()
	for _, wrap := range middleware {
		handler = wrap(handler)
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return S3{Endpoint: server.URL, Memory: backend}
}
