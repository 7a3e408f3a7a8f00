package txn

import "time"

// ForgetAfter must be called before any node starts.
func ForgetAfter(d time.Duration) { idleMax, tendEvery = d, 0 }
