package sql

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/history"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/pb"
)

// The catalog keeps a snapshot for each tag, and a recovery needs all of it in one entry.
const tagBytesMax = 16 << 20

func tagBytes(state *catalog.State) (bytes int) {
	for _, tag := range state.Tags {
		bytes += len(tag.Name) + len(tag.Snapshot)
	}
	return bytes
}

// checkLabel is for the name of a tag or branch.
func checkLabel(name syntax.Ident) error {
	// Tags are often named after releases or dates.
	err := catalog.CheckName(strings.ReplaceAll(name.Name, ".", "_"))
	if pb.ErrorOf(err).GetCode() == pb.Code_CODE_INVALID {
		err = fmt.Errorf("the name %q must be letters, digits, _, - and dots, and not start with -", name.Name)
	} else if strings.Trim(name.Name, "0123456789") == "" {
		err = errors.New("the name cannot be all digits, which would be a version")
	}
	return at(name.Pos, err)
}

func alreadyHas(dataset *catalog.Dataset, what string, name syntax.Ident, ifNotExists bool) error {
	if ifNotExists {
		return nil
	}
	return at(name.Pos, pb.Refuse(pb.Code_CODE_EXISTS, "%s %s already has a %s %q", dataset.Kind(), dataset.FullName(), what, name.Name))
}

// stillKept is for an edit of the catalog that makes something of a version.
func stillKept(draft *catalog.State, dataset *catalog.Dataset, held *history.Held) error {
	if !history.Keeps(draft, dataset.ID, held.Number()) {
		return pb.Refuse(pb.Code_CODE_UNAVAILABLE, "version %d of %s has just expired", held.Number(), dataset.FullName())
	}
	return nil
}

// publish follows a change that is made already, so a failure is only a notice.
func (x *execution) publish(dataset *catalog.Dataset) {
	if err := x.patiently(func() error { return x.archiver.Publish(x.ctx, dataset) }); err != nil {
		x.notice(fmt.Sprintf("the change is made, but the archive does not show it yet: %v", err))
	}
}

func (x *execution) createTag(s *syntax.CreateTag) error {
	dataset, err := x.dataset(s.Name, s.Kind)
	if err == nil {
		err = checkLabel(s.Tag)
	}
	if err != nil {
		return err
	}
	key := catalog.TagKey(dataset.ID, s.Tag.Name)
	if x.cluster.Catalog().Tags[key] != nil {
		return alreadyHas(dataset, "tag", s.Tag, s.IfNotExists)
	}
	held, err := x.hold(dataset, s.AsOf)
	if err != nil {
		return err
	}
	_, err = x.update(func(draft *catalog.State) error {
		if draft.Tags[key] != nil {
			return alreadyHas(dataset, "tag", s.Tag, s.IfNotExists)
		} else if tagBytes(draft) >= tagBytesMax {
			return pb.Refuse(pb.Code_CODE_TOO_LARGE, "the cluster's %d tags have reached the limit of %d MiB; drop some", len(draft.Tags), tagBytesMax>>20)
		}
		draft.Tags[key] = &catalog.Tag{Dataset: dataset.ID, Name: s.Tag.Name, Version: held.Number(), Snapshot: held.Encode()}
		draft.EditHead(dataset.ID, func(h *catalog.Head) { h.Released++ }) // so that its file is written, whatever happens here
		return stillKept(draft, dataset, held)
	})
	if err == nil {
		x.publish(dataset)
	}
	return err
}

func (x *execution) dropTag(s *syntax.DropTag) error {
	var dataset *catalog.Dataset
	_, err := x.update(func(draft *catalog.State) (err error) {
		if dataset, err = x.find(s.Name, s.Kind); err != nil {
			return err
		}
		tag, err := draft.Tag(dataset, s.Tag.Name)
		if err != nil {
			dataset = nil
			return at(s.Tag.Pos, unlessAbsent(s.IfExists, err))
		}
		delete(draft.Tags, catalog.TagKey(dataset.ID, tag.Name))
		draft.EditHead(dataset.ID, func(h *catalog.Head) { h.Released++ })
		return nil
	})
	if err == nil && dataset != nil {
		x.publish(dataset)
	}
	return err
}

func (x *execution) createBranch(s *syntax.CreateBranch) error {
	parent, err := x.dataset(s.Name, s.Kind)
	if err == nil {
		err = at(s.Branch.Pos, catalog.CheckName(s.Branch.Name))
	}
	if err == nil {
		err = checkLabel(s.Branch)
	}
	if err != nil {
		return err
	} else if _, absent := x.cluster.Catalog().Branch(parent, s.Branch.Name); absent == nil {
		return alreadyHas(parent, "branch", s.Branch, s.IfNotExists)
	}
	var from *history.Held
	if !s.Empty {
		if from, err = x.hold(parent, s.AsOf); err != nil {
			return err
		}
	}
	var id catalog.DatasetID
	// Whoever asks for an old version wants its rows, which the stream's retention would take at once.
	keepAll := s.AsOf != nil && parent.Table == nil && archive.Keep{Now: x.now, For: parent.Keeping().Rows}.Overdue(from.Version)
	state, err := x.update(func(draft *catalog.State) error {
		parent := draft.Datasets[parent.ID]
		if id = 0; parent == nil {
			return pb.Refuse(pb.Code_CODE_NOT_FOUND, "the stream or table was dropped")
		} else if _, absent := draft.Branch(parent, s.Branch.Name); absent == nil {
			return alreadyHas(parent, "branch", s.Branch, s.IfNotExists)
		}
		id = catalog.DatasetID(draft.NewID())
		if keepAll {
			parent = new(*parent)
			parent.Options.Retention = "forever"
		}
		return x.putBranch(draft, parent, id, s, from)
	})
	if err != nil || id == 0 {
		return err
	} else if keepAll {
		x.notice("the version has rows that are past the stream's retention, so the branch has 'retention' = 'forever'")
	}
	return x.awaitBranch(state.Datasets[id])
}

func (x *execution) putBranch(draft *catalog.State, parent *catalog.Dataset, id catalog.DatasetID, s *syntax.CreateBranch, from *history.Held) error {
	d := parent.Definition
	if s.AsOf != nil {
		d = *from.Definition
		d.Options = parent.Options
		d.Options.Key = from.Definition.Options.Key
	}
	d.ID, d.Branch, d.BranchOf, d.Revision, d.ForkSchema = id, s.Branch.Name, parent.Main(), 1, d.SchemaID
	d.Seeded, d.Reseeded, d.Truncated = 0, nil, nil
	placer := placement.New(draft, x.cluster)
	if from == nil {
		if d.Table != nil {
			_, layout, err := d.Compile()
			if err != nil {
				return err
			}
			d.Options.Partitions = layout.Homes
		}
		placer.PutDataset(catalog.Dataset{Definition: d})
		return nil
	}
	if d.Table != nil {
		d.Options.Partitions = from.Shards()
	}
	first := history.Record(from.Fork(uint64(id)))
	placer.PutSeeded(d, first)
	draft.Heads[id] = &catalog.Head{Earliest: first.Number, Pending: first}
	return stillKept(draft, parent, from)
}

func (x *execution) awaitBranch(branch *catalog.Dataset) error {
	if err := x.awaitSettings(branch); err != nil || branch == nil {
		return err
	}
	err := x.patiently(func() error {
		if branch.Seeded == 0 {
			return x.archiver.Archive(x.ctx, branch) // an empty version, which makes it a branch to Paimon
		} else if err := x.archiver.AwaitSeeds(x.ctx, branch); err != nil {
			return err
		}
		return x.archiver.Publish(x.ctx, branch)
	})
	if err != nil {
		x.notice(fmt.Sprintf("the branch is made, but is not ready yet: %v; see tarn status", err))
	}
	return nil
}

func (x *execution) dropBranch(s *syntax.DropBranch) error {
	_, err := x.update(func(draft *catalog.State) error {
		dataset, err := x.find(s.Name, s.Kind)
		if err != nil {
			return err
		}
		branch, err := draft.Branch(dataset, s.Branch.Name)
		if err == nil && branch.Branch == "" {
			err = fmt.Errorf("the main branch goes only with the whole %s: DROP %s %s", branch.Kind(), strings.ToUpper(branch.Kind()), branch.QuotedName())
		} else if err == nil {
			err = draft.DropDataset(branch)
		}
		return at(s.Branch.Pos, unlessAbsent(s.IfExists, err))
	})
	return err
}
