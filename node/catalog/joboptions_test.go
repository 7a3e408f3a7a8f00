package catalog

import (
	"testing"
	"time"
)

func TestAJobIsExactlyOnceEveryTwoSecondsByDefault(t *testing.T) {
	if o := DefaultJobOptions(); o.Guarantee != ExactlyOnce || o.Interval != 2*time.Second {
		t.Errorf("%+v", o)
	}
}
