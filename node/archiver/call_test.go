package archiver

import (
	"testing"
	"testing/synctest"
	"time"
)

// ARCHIVE waits for the coordinator, which waits for each shard's leader.
func TestOnePatienceInsideAnotherEndsWithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := time.Now()
		err := whilePassing(t.Context(), leaderPatience, func() error {
			return whilePassing(t.Context(), leaderPatience, func() error { return errOvertaken })
		})
		if took := time.Since(started); !passing(err) || took < leaderPatience || took > time.Minute {
			t.Errorf("gave %v after %v", err, took)
		}
	})
}

func TestALongTryThatIsCutShortIsMadeAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tries := 0
		err := whilePassing(t.Context(), leaderPatience, func() error {
			time.Sleep(time.Hour)
			if tries++; tries < 4 {
				return errOvertaken
			}
			return nil
		})
		if err != nil {
			t.Errorf("gave %v after %d tries", err, tries)
		}
	})
}

func TestWithoutPatienceThereIsOneTry(t *testing.T) {
	tries := 0
	err := whilePassing(t.Context(), 0, func() error {
		tries++
		return errOvertaken
	})
	if !passing(err) || tries != 1 {
		t.Errorf("gave %v after %d tries", err, tries)
	}
}
