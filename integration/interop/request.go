//go:build shared

package interop

import (
	"cmp"
	"fmt"
	"strconv"
)

// Request is one read of a table.
type Request struct {
	Warehouse string // a directory, or s3://bucket/prefix
	S3        S3

	Database, Table string
	Branch, Tag     string
	Snapshot        int64 // 0 is the latest

	// Columns are all if empty. Otherwise they must include those of Where and Null.
	Columns []string
	// Where has columns equal values, which are in Tarn's text form: JSON's, without quotes.
	Where map[string]string
	// Null is a column that must be null, if it is set.
	Null string
	// ChangesFrom reads as a streaming job does, from this snapshot to the latest. Each row then
	// starts with "_op". Only Java does this.
	ChangesFrom int64
}

// String names the read in Paimon's terms, without the warehouse.
func (r Request) String() string {
	w := r.wire()
	return fmt.Sprintf("%s.%s with options %v, changes %t, where %.300q, null %q", w.Database, w.Table, w.Options, w.Changes, w.Where, w.Null)
}

// S3 is the server of a warehouse on S3. A reader looks nowhere else for one, or for credentials.
type S3 struct{ Endpoint, Region, AccessKey, SecretKey string }

// wireRequest is a line of a program's input, in Paimon's own terms.
type wireRequest struct {
	Catalog  map[string]string `json:"catalog"`
	Database string            `json:"database"`
	Table    string            `json:"table"`
	Options  map[string]string `json:"options,omitempty"`
	Columns  []string          `json:"columns,omitempty"`
	Where    map[string]string `json:"where,omitempty"`
	Null     string            `json:"null,omitempty"`
	Changes  bool              `json:"changes,omitempty"`
}

func (r Request) wire() wireRequest {
	w := wireRequest{
		Catalog: map[string]string{"warehouse": r.Warehouse}, Options: map[string]string{},
		Database: r.Database, Table: r.Table, Columns: r.Columns, Where: r.Where, Null: r.Null, Changes: r.ChangesFrom != 0,
	}
	if r.S3 != (S3{}) {
		w.Catalog["s3.endpoint"], w.Catalog["s3.path.style.access"] = r.S3.Endpoint, "true"
		w.Catalog["s3.region"] = cmp.Or(r.S3.Region, "us-east-1")
		w.Catalog["s3.access-key"], w.Catalog["s3.secret-key"] = r.S3.AccessKey, r.S3.SecretKey
	}
	if r.Branch != "" {
		w.Table += "$branch_" + r.Branch
	}
	if r.Tag != "" {
		w.Options["scan.tag-name"] = r.Tag
	}
	if snapshot := cmp.Or(r.ChangesFrom, r.Snapshot); snapshot != 0 {
		w.Options["scan.snapshot-id"] = strconv.FormatInt(snapshot, 10)
	}
	return w
}
