package store_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/tarnstore/tarn/archive/store"
	"github.com/tarnstore/tarn/archive/store/storetest"
)

func TestOnlyMakeCreatesTheRoot(t *testing.T) {
	root := filepath.Join(t.TempDir(), "share", "archive")
	s, err := store.Open(root, "")
	check(t, err)
	wantAway(t, s, "is missing")
	check(t, store.Make(s))
	w, err := s.Create(t.Context(), "a/b")
	check(t, err)

	check(t, os.Rename(root, root+".away"))
	wantError(t, w.Commit(), "is missing")
	wantAway(t, s, "is missing")
	if _, err := os.Stat(root); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("the root is back: %v", err)
	}
	check(t, os.WriteFile(root, nil, 0o600))
	wantAway(t, s, "not a directory")
}

func TestDeletePrunesDirectoriesUnderOtherWriters(t *testing.T) {
	s := storetest.Dir(t)
	var writers sync.WaitGroup
	for i := range 4 {
		writers.Go(func() {
			name := fmt.Sprintf("a/b/c/%d", i)
			for range 40 {
				_, errList := list(t.Context(), s, "")
				if err := errors.Join(errList, s.PutIfAbsent(t.Context(), name, nil), s.Delete(t.Context(), name)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if _, err := os.Stat(s.URL("a")); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("an empty directory stayed: %v", err)
	}
}

func TestOnlyAbandonedFilesAreSwept(t *testing.T) {
	s := storetest.Dir(t)
	staged := func() []string {
		paths, err := filepath.Glob(s.URL(".staging/*"))
		check(t, err)
		return paths
	}
	dead, err := s.Create(t.Context(), "dead")
	check(t, err)
	defer dead.Abort()
	check(t, os.Chtimes(staged()[0], time.Time{}, time.Now().Add(-25*time.Hour)))
	live, err := s.Create(t.Context(), "live")
	check(t, err)

	restarted, err := store.Open(s.URL(""), "")
	check(t, err)
	check(t, restarted.PutIfAbsent(t.Context(), "other", nil))
	check(t, live.Commit())
	if left := staged(); len(left) > 0 {
		t.Fatalf("left %v", left)
	}
	wantList(t, s, "", "live", "other")
}

func TestFileCutUnderItsReader(t *testing.T) {
	s := storetest.Dir(t)
	check(t, s.Put(t.Context(), "f", noise(100)))
	r, err := s.Read(t.Context(), "f", 0, 100)
	check(t, err)
	check(t, os.Truncate(s.URL("f"), 40))
	_, err = io.ReadAll(r)
	wantError(t, err, s.URL("f"), "has 40 bytes")
	check(t, r.Close())
}
