package store_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/archive/store/storetest"
)

// behind opens a store whose requests pass through a handler on their way to the server.
func behind(t *testing.T, handle func(server http.Handler, w http.ResponseWriter, r *http.Request)) store.Store {
	return storetest.FakeS3(t, func(server http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(server, w, r) })
	}).Open(t)
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, message)
}

// answerInPart sends the server's answer up to a number of bytes, and reports whether there were more.
func answerInPart(server http.Handler, w http.ResponseWriter, r *http.Request, limit int) bool {
	whole := httptest.NewRecorder()
	server.ServeHTTP(whole, r)
	maps.Copy(w.Header(), whole.Header())
	w.WriteHeader(whole.Code)
	_, _ = w.Write(whole.Body.Next(limit))
	w.(http.Flusher).Flush()
	return whole.Body.Len() > 0
}

func TestLongListing(t *testing.T) { longListing(t, storetest.FakeS3(t).Open(t)) }

func TestMissingBucket(t *testing.T) {
	s, err := store.Open("s3://no-such-bucket/p", storetest.FakeS3(t).Endpoint)
	check(t, err)
	wantAway(t, s, "NoSuchBucket")
}

func TestWritesWhoseAnswersAreLost(t *testing.T) {
	var lose atomic.Bool
	s := behind(t, func(server http.Handler, w http.ResponseWriter, r *http.Request) {
		last := r.Header.Get("If-None-Match") != "" || r.Method == http.MethodPost && r.URL.Query().Has("uploadId")
		if last && lose.CompareAndSwap(true, false) {
			server.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	})
	lose.Store(true)
	check(t, s.PutIfAbsent(t.Context(), "small", []byte("ours")))
	lose.Store(true)
	wantError(t, s.PutIfAbsent(t.Context(), "small", []byte("ours")), store.ErrExists.Error())
	lose.Store(true)
	data := noise(store.PartBytes + 1)
	check(t, stream(t.Context(), s, "large", data))
	wantContent(t, s, "large", data)
}

func TestUploadsDamagedOnTheWayAreSentAgain(t *testing.T) {
	var puts atomic.Int32
	s := behind(t, func(server http.Handler, w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut && puts.Add(1)%2 == 1 {
			body, _ := io.ReadAll(r.Body)
			body[0] ^= 1
			r.Body = io.NopCloser(bytes.NewReader(body))
		}
		server.ServeHTTP(w, r)
	})
	for _, data := range [][]byte{noise(10), noise(store.PartBytes + 1)} {
		check(t, stream(t.Context(), s, "f", data))
		wantContent(t, s, "f", data)
	}
}

func TestReadsResume(t *testing.T) {
	var limit atomic.Int32
	s := behind(t, func(server http.Handler, w http.ResponseWriter, r *http.Request) {
		if answerInPart(server, w, r, int(limit.Load())) {
			panic(http.ErrAbortHandler)
		}
	})
	data := noise(10_000)
	limit.Store(1000)
	check(t, s.Put(t.Context(), "f", data))
	wantContent(t, s, "f", data)
	got, err := read(t.Context(), s, "f", 123, 9000)
	if err != nil || !bytes.Equal(got, data[123:9123]) {
		t.Fatalf("got %d bytes, %v", len(got), err)
	}

	r, err := s.Read(t.Context(), "f", 0, 10_000)
	check(t, err)
	check(t, s.Put(t.Context(), "f", noise(10_001)))
	_, err = io.ReadAll(r)
	wantError(t, err, s.URL("f"), "replaced")
	check(t, r.Close())

	limit.Store(0)
	_, err = s.Get(t.Context(), "f")
	wantError(t, err, s.URL("f"), "broke off at offset 0")
}

func TestServerThatIgnoresRanges(t *testing.T) {
	s := behind(t, func(server http.Handler, w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Range")
		server.ServeHTTP(w, r)
	})
	check(t, s.Put(t.Context(), "f", noise(100)))
	_, err := read(t.Context(), s, "f", 10, 10)
	wantError(t, err, "answered from offset 0")
}

func TestSilentServer(t *testing.T) {
	t.Parallel()
	done := make(chan struct{})
	defer close(done)
	s := behind(t, func(_ http.Handler, w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/headers") {
			w.Header().Set("Content-Length", "10")
			w.(http.Flusher).Flush()
		}
		<-done
	})
	store.SetStallAfter(s, 20*time.Millisecond)
	for _, name := range []string{"nothing", "headers"} {
		_, err := s.Get(t.Context(), name)
		wantError(t, err, s.URL(name), "silent for 20ms")
	}
	wantError(t, s.Put(t.Context(), "unread", noise(store.PartBytes)), "silent for 20ms")
}

func TestServerThatHasStopped(t *testing.T) {
	t.Parallel()
	storetest.FakeS3(t)
	stopped := httptest.NewServer(nil)
	stopped.Close()
	_, err := storetest.S3{Endpoint: stopped.URL}.Open(t).Stat(t.Context(), "f")
	wantError(t, err, "s3://archive/", "no answer from "+stopped.URL)
}

func TestUnfinishedUploadsAreAborted(t *testing.T) {
	var aborted []string
	s := behind(t, func(server http.Handler, w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		switch {
		case r.Method == http.MethodGet && query.Has("uploads"):
			upload := func(name string, age time.Duration) string {
				return fmt.Sprintf("<Upload><Key>%s%s</Key><UploadId>1000</UploadId><Initiated>%s</Initiated></Upload>",
					query.Get("prefix"), name, time.Now().Add(-age).UTC().Format(time.RFC3339))
			}
			_, _ = fmt.Fprint(w, "<ListMultipartUploadsResult>", upload("a.db/dead", 25*time.Hour),
				upload("a.db/live", time.Hour), upload("other/foreign", 25*time.Hour), "</ListMultipartUploadsResult>")
			return
		case r.Method == http.MethodDelete:
			aborted = append(aborted, filepath.Base(r.URL.Path))
		case r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "refused"):
			_, _ = io.Copy(io.Discard, r.Body)
			refuse(w, http.StatusForbidden, "AccessDenied", "no")
			return
		}
		server.ServeHTTP(w, r)
	})
	data := noise(store.PartBytes + 1)
	wantError(t, stream(t.Context(), s, "refused", data), s.URL("refused"), "AccessDenied")
	ctx, cancel := context.WithCancel(t.Context())
	w, err := s.Create(ctx, "cancelled")
	check(t, err)
	_, err = w.Write(data)
	check(t, err)
	cancel()
	w.Abort()
	if got := strings.Join(aborted, " "); got != "dead refused cancelled" {
		t.Fatalf("aborted %q", got)
	}
}

func TestBucketInAnotherRegion(t *testing.T) {
	var misdirected atomic.Int32
	s := behind(t, func(server http.Handler, w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-3/") {
			misdirected.Add(1)
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-3")
			refuse(w, http.StatusMovedPermanently, "PermanentRedirect", "elsewhere")
			return
		}
		server.ServeHTTP(w, r)
	})
	t.Setenv("AWS_REGION", "")
	check(t, s.Put(t.Context(), "f", []byte("x")))
	wantContent(t, s, "f", []byte("x"))
	if misdirected.Load() != 1 {
		t.Fatalf("%d requests went to the wrong region", misdirected.Load())
	}
}

func TestCredentialsComeFromProfilesAndStayOutOfErrors(t *testing.T) {
	server := storetest.FakeS3(t, func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			refuse(w, http.StatusForbidden, "AccessDenied", r.Header.Get("Authorization")+r.Header.Get("X-Amz-Security-Token"))
		})
	})
	config := filepath.Join(t.TempDir(), "config")
	check(t, os.WriteFile(config, []byte(`
[profile keys]
aws_access_key_id = hush-id
aws_secret_access_key = hush-secret
aws_session_token = hush-token
[profile process]
credential_process = echo hush
`), 0o600))
	t.Setenv("AWS_CONFIG_FILE", config)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	for profile, want := range map[string]string{"keys": "Credential=***/", "process": "credential_process failed"} {
		t.Setenv("AWS_PROFILE", profile)
		for op, err := range everyOperation(t.Context(), server.Open(t), "f") {
			if wantError(t, err, want); strings.Contains(err.Error(), "hush") {
				t.Errorf("%s: %v", op, err)
			}
		}
	}
}
