package outside

import "time"

const (
	// ControlVariable names, in the environment, a directory on the data directory's file system.
	ControlVariable = "TARN_FAULT_CONTROL"
	// OrdersFile, in that directory, holds Orders as JSON. It is read again every few milliseconds.
	OrdersFile = "orders"
	// PowerCutFile, if it is there at the start, undoes what earlier processes have not synced. It
	// holds the seed that decides which files keep a torn part.
	PowerCutFile = "power-cut"
)

// Orders are the faults that a node is to have now.
type Orders struct {
	// Proxy takes all calls to other nodes. Each connection starts with a line that says where to.
	Proxy string
	Skew  time.Duration
	// FailSyncs is how many syncs of matching files should have failed since the process began.
	FailSyncs     int64
	FailSyncsLike string // a part of the path
	StallSyncs    bool
	// Free, if set, is what the disk has left. At 0 no file can be made or grow.
	Free *uint64
}
