package store_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/archive/store/storetest"
)

// TestMain fixes the seed of the property tests; -rapid.seed overrides it.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

func TestDirectory(t *testing.T) { suite(t, storetest.Dir) }

func TestFakeS3(t *testing.T) { suite(t, storetest.FakeS3(t).Open) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func list(ctx context.Context, s store.Store, dir string) (names []string, _ error) {
	for object, err := range s.List(ctx, dir) {
		if err != nil {
			return nil, err
		}
		names = append(names, object.Name)
	}
	slices.Sort(names)
	return names, nil
}

func wantList(t *testing.T, s store.Store, dir string, want ...string) {
	t.Helper()
	got, err := list(t.Context(), s, dir)
	check(t, err)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("listing %q gives %q, want %q", dir, got, want)
	}
}

func wantContent(t *testing.T, s store.Store, name string, want []byte) {
	t.Helper()
	got, err := s.Get(t.Context(), name)
	check(t, err)
	if !bytes.Equal(got, want) {
		t.Fatalf("%s holds %d bytes %.20q, want %d bytes %.20q", name, len(got), got, len(want), want)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func read(ctx context.Context, s store.Store, name string, offset, length int64) ([]byte, error) {
	r, err := s.Read(ctx, name, offset, length)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(r)
	return data, errors.Join(err, r.Close())
}

func stream(ctx context.Context, s store.Store, name string, data []byte) error {
	w, err := s.Create(ctx, name)
	if err != nil {
		return err
	}
	defer w.Abort()
	for piece := range slices.Chunk(data, 700_001) {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return w.Commit()
}

// everyOperation returns each operation's error.
func everyOperation(ctx context.Context, s store.Store, name string) map[string]error {
	errs := map[string]error{}
	_, errs["Get"] = s.Get(ctx, name)
	_, errs["Read"] = read(ctx, s, name, 0, 1)
	_, errs["Stat"] = s.Stat(ctx, name)
	_, errs["List"] = list(ctx, s, name)
	errs["PutIfAbsent"] = s.PutIfAbsent(ctx, name, []byte("x"))
	errs["Put"] = s.Put(ctx, name, []byte("x"))
	errs["Create"] = stream(ctx, s, name, []byte("x"))
	errs["Delete"] = s.Delete(ctx, name)
	return errs
}

// wantAway checks that nothing works, and that nothing passes for a missing object.
func wantAway(t *testing.T, s store.Store, cause string) {
	t.Helper()
	for op, err := range everyOperation(t.Context(), s, "a/b") {
		if err == nil || errors.Is(err, store.ErrNotFound) || !strings.Contains(err.Error(), s.URL("a")) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want an error with the URL and %q", op, err, cause)
		}
	}
}

func suite(t *testing.T, open func(testing.TB) store.Store) {
	for name, test := range map[string]func(*testing.T, store.Store){
		"put replaces": putReplaces, "missing objects": missingObjects, "ranges": ranges, "streams": streams,
		"one winner": oneWinner, "listing": listing, "odd names": oddNames, "bad names": badNames, "cancelled": cancelled,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func putReplaces(t *testing.T, s store.Store) {
	for _, data := range [][]byte{[]byte("first"), {}, []byte("second")} {
		check(t, s.Put(t.Context(), "a/b", data))
		wantContent(t, s, "a/b", data)
		object, err := s.Stat(t.Context(), "a/b")
		check(t, err)
		if object.Name != "a/b" || object.Size != int64(len(data)) || time.Since(object.Modified).Abs() > time.Hour {
			t.Fatalf("got %+v", object)
		}
	}
}

func missingObjects(t *testing.T, s store.Store) {
	check(t, s.Put(t.Context(), "dir/file", []byte("x")))
	for _, name := range []string{"none", "dir/none", "dir/file/below", "dir"} {
		_, errGet := s.Get(t.Context(), name)
		_, errRead := s.Read(t.Context(), name, 0, 1)
		_, errEmpty := s.Read(t.Context(), name, 0, 0)
		_, errStat := s.Stat(t.Context(), name)
		for i, err := range []error{errGet, errRead, errEmpty, errStat} {
			if !errors.Is(err, store.ErrNotFound) {
				t.Fatalf("%s, operation %d: %v", name, i, err)
			}
			wantError(t, err, s.URL(name))
		}
		check(t, s.Delete(t.Context(), name))
	}
	wantList(t, s, "", "dir/file")
}

func ranges(t *testing.T, s store.Store) {
	data := noise(1000)
	check(t, s.Put(t.Context(), "f", data))
	check(t, s.Put(t.Context(), "empty", nil))
	for _, r := range [][2]int64{{0, 1000}, {0, 1}, {999, 1}, {10, 500}, {1000, 0}, {0, 0}} {
		got, err := read(t.Context(), s, "f", r[0], r[1])
		check(t, err)
		if !bytes.Equal(got, data[r[0]:r[0]+r[1]]) {
			t.Errorf("range %v gives other bytes", r)
		}
	}
	for _, r := range [][2]int64{{0, 1001}, {999, 2}, {1000, 1}, {5000, 1}, {1001, 0}} {
		_, err := read(t.Context(), s, "f", r[0], r[1])
		wantError(t, err, s.URL("f"), "has 1000 bytes")
	}
	_, err := read(t.Context(), s, "empty", 0, 1)
	wantError(t, err, s.URL("empty"), "has 0 bytes")
	_, err = read(t.Context(), s, "f", -1, 1)
	wantError(t, err, s.URL("f"), "not a valid range")
}

func streams(t *testing.T, s store.Store) {
	for _, size := range []int{0, 100, store.PartBytes, 2*store.PartBytes + 1} {
		data := noise(size)
		aborted, err := s.Create(t.Context(), "d/f")
		check(t, err)
		_, err = aborted.Write(data)
		check(t, err)
		wantList(t, s, "")
		aborted.Abort()
		wantError(t, aborted.Commit(), "aborted")
		_, err = aborted.Write([]byte("x"))
		wantError(t, err, "aborted")
		wantList(t, s, "")

		check(t, stream(t.Context(), s, "d/f", data))
		wantContent(t, s, "d/f", data)
		check(t, s.Delete(t.Context(), "d/f"))
	}
}

func oneWinner(t *testing.T, s store.Store) {
	for round := range 5 {
		name := fmt.Sprintf("snapshot/snapshot-%d", round)
		var winners, winner atomic.Int32
		var writers sync.WaitGroup
		for i := range int32(8) {
			writers.Go(func() {
				if err := s.PutIfAbsent(t.Context(), name, []byte{byte(i)}); err == nil {
					winners.Add(1)
					winner.Store(i)
				} else if !errors.Is(err, store.ErrExists) {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		if winners.Load() != 1 {
			t.Fatalf("%d writers won", winners.Load())
		}
		content := []byte{byte(winner.Load())}
		wantContent(t, s, name, content)
		if err := s.PutIfAbsent(t.Context(), name, content); !errors.Is(err, store.ErrExists) {
			t.Fatalf("the same bytes again: %v", err)
		}
	}
}

func listing(t *testing.T, s store.Store) {
	wantList(t, s, "")
	names := []string{"a/b/c", "a/d", "ab/e", "f"}
	for _, name := range names {
		check(t, s.Put(t.Context(), name, []byte(name)))
	}
	wantList(t, s, "", names...)
	wantList(t, s, "a", "a/b/c", "a/d")
	wantList(t, s, "a/", "a/b/c", "a/d")
	wantList(t, s, "f")
	wantList(t, s, "none/at/all")
	for object, err := range s.List(t.Context(), "") {
		if err != nil || object.Size != int64(len(object.Name)) || time.Since(object.Modified).Abs() > time.Hour {
			t.Fatalf("got %+v, %v", object, err)
		}
		break
	}
	check(t, s.Delete(t.Context(), "a/b/c", "none", "f"))
	wantList(t, s, "", "a/d", "ab/e")
}

func oddNames(t *testing.T, s store.Store) {
	for _, value := range []string{"a%2Fb", "a b", " a ", "a+b", "100%25", "%", "żółć 日本 🙂", "a&b<c>", "a;b,c@d$e!(f)~`|", "..a", "%0A"} {
		dir := "db.db/t/p=" + value
		name := dir + "/bucket-0/data"
		check(t, s.PutIfAbsent(t.Context(), name, []byte(value)))
		wantContent(t, s, name, []byte(value))
		wantList(t, s, "", name)
		wantList(t, s, dir, name)
		check(t, s.Delete(t.Context(), name))
	}
	wantList(t, s, "")
}

func badNames(t *testing.T, s store.Store) {
	for _, name := range []string{"..", "../a", "a/../b", "/a", "a//b", "./a", "a\x00", ".staging/a"} {
		for op, err := range everyOperation(t.Context(), s, name) {
			if err == nil || !strings.Contains(err.Error(), "not a valid name") {
				t.Errorf("%s of %q: %v", op, name, err)
			}
		}
	}
}

func cancelled(t *testing.T, s store.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	w, err := s.Create(ctx, "f")
	check(t, err)
	cancel()
	errs := everyOperation(ctx, s, "f")
	errs["Commit"] = w.Commit()
	for op, err := range errs {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", op, err)
		}
	}
	wantList(t, s, "")
}

// longListing needs more than one of S3's pages.
func longListing(t *testing.T, s store.Store) {
	var names []string
	for i := range 1005 {
		names = append(names, fmt.Sprintf("d/p=%d +%%2F/%d", i%3, i))
		check(t, s.Put(t.Context(), names[i], nil))
	}
	wantList(t, s, "d", names...)
	check(t, s.Delete(t.Context(), names...))
	wantList(t, s, "")
}
