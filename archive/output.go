package archive

import (
	"context"
	"time"

	"github.com/tarnstore/tarn/archive/paimon"
	"github.com/tarnstore/tarn/archive/store"
)

// output is a file on its way into the store, and the entry that will list it.
type output struct {
	store.Writer
	entry paimon.Entry
}

// create starts a file in the partition and bucket of a template.
func (r *Round) create(ctx context.Context, template paimon.Entry, kind, suffix string) (*output, error) {
	o := &output{entry: template}
	file := &o.entry.File
	file.Name, file.SchemaID, o.entry.TotalBuckets = r.newName(kind, suffix), int64(r.SchemaID), r.totalBuckets()
	if file.Created.IsZero() {
		file.Created = time.UnixMilli(r.Now().UnixMilli())
	}
	path, err := r.path(&o.entry)
	if err == nil {
		o.Writer, err = r.Store.Create(ctx, path)
	}
	return o, err
}

func (o *output) Write(p []byte) (int, error) {
	n, err := o.Writer.Write(p)
	o.entry.File.Size += int64(n)
	return n, err
}
