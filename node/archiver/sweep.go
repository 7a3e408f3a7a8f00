package archiver

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/tarnstore/tarn/archive"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/history"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

// unpublishOthers is unpublish for the other branches, whose files a sweep takes too. It leaves
// dropped ones to the catalog's leader.
func (at *attempt) unpublishOthers(ctx context.Context) error {
	for _, dropped := range at.state.Dropped {
		if dropped.Shares(&at.dataset.Definition) {
			return errBranchLingers
		}
	}
	for _, branch := range at.state.Family(at.dataset.Main()) {
		if head := at.state.Heads[branch.ID]; branch.ID != at.dataset.ID && head != nil && head.Released != head.Swept {
			if err := at.Publish(ctx, branch); err != nil {
				return err
			}
		}
	}
	return nil
}

// sweep deletes the files that no version of the dataset or its branches needs.
func (at *attempt) sweep(ctx context.Context, j *job) error {
	released := at.head.Released
	if err := at.unpublish(ctx, j); err != nil {
		return err
	} else if err := at.unpublishOthers(ctx); err != nil {
		return err
	}
	family, pinned, err := at.family(ctx)
	if err != nil {
		return err
	}
	latest, err := at.files.Open(ctx, at.latest)
	if err != nil {
		return err
	}
	swept, err := archive.Sweep(ctx, family, latest, func() error {
		_, err := at.mayDelete(ctx)
		return err
	})
	if err != nil {
		return err
	}
	at.counts.deletedFiles.Add(int64(swept.Deleted))
	at.noteDamage(j, swept.Damage...)
	at.noting(func() { j.sweptAt = time.Now() })
	if pinned {
		return errPinned
	} else if released != at.head.Swept {
		err = at.edit(ctx, func(head *catalog.Head) error {
			head.Swept = max(head.Swept, released)
			return nil
		})
	}
	return err
}

// family also reports whether a reader holds a version that the catalog does not keep.
func (at *attempt) family(ctx context.Context) (f *archive.Family, pinned bool, err error) {
	f = &archive.Family{LastID: at.state.LastID, Members: map[uint64]archive.Member{}}
	for _, branch := range at.state.Family(at.dataset.Main()) {
		versions, err := at.Library.Versions(ctx, at.state, branch)
		if err != nil {
			return nil, false, err
		}
		member, kept := archive.Member{Branch: branch.Branch, Earliest: versions.Earliest}, []int64{versions.Earliest, versions.Latest.Number()}
		if head := at.state.Heads[branch.ID]; head != nil && head.Published != nil {
			member.Latest = head.Published.Number
		}
		for _, number := range versions.Latest.Revived() {
			kept = append(kept, max(number, versions.Earliest))
		}
		f.Members[uint64(branch.ID)] = member
		for _, tag := range versions.Tags {
			kept = append(kept, tag.Version)
		}
		slices.Sort(kept)
		kept = slices.Compact(kept)
		for i := 0; i < len(kept) && versions.Earliest > 0; i++ {
			v, err := versions.Number(ctx, kept[i])
			if err != nil {
				return nil, false, err
			}
			f.Roots = append(f.Roots, v)
		}
	}
	read, err := at.pins(ctx, at.state, at.dataset.Main())
	for _, v := range read {
		if !history.Keeps(at.state, catalog.DatasetID(v.Owner()), v.Number()) && !newer(at.state, v) {
			f.Pinned, pinned = append(f.Pinned, v), true
		}
	}
	return f, pinned, err
}

// newer reports whether a version was made after a catalog. No sweep from that catalog touches it.
func newer(state *catalog.State, v *archive.Version) bool {
	id := catalog.DatasetID(v.Owner())
	return v.Owner() > state.LastID || state.Datasets[id] != nil && v.Number() >= cmp.Or(state.Heads[id], new(catalog.Head)).Earliest
}

// pins asks every live node. One that is cut off may find a file gone, and says so.
func (a *Archiver) pins(ctx context.Context, state *catalog.State, main catalog.DatasetID) (versions []*archive.Version, err error) {
	for node := range state.Nodes {
		if !a.Cluster.Host.Alive(node) {
			continue
		}
		err = errors.Join(err, a.call(ctx, node, func(ctx context.Context, peer *grpc.ClientConn, to *peerpb.Addressee) error {
			response, err := peerpb.NewArchiverClient(peer).Pins(ctx, &peerpb.PinsRequest{Addressee: to, Main: uint64(main)})
			for _, snapshot := range response.GetSnapshots() {
				v, parseErr := archive.ParseVersion(snapshot)
				versions, err = append(versions, cmp.Or(v, new(archive.Version))), cmp.Or(err, parseErr)
			}
			return err
		}))
	}
	return versions, err
}

// Pins implements the Archiver service.
func (a *Archiver) Pins(_ context.Context, request *peerpb.PinsRequest) (*peerpb.PinsResponse, error) {
	response := new(peerpb.PinsResponse)
	for _, v := range a.Library.Pinned(catalog.DatasetID(request.Main)) {
		response.Snapshots = append(response.Snapshots, v.Encode())
	}
	return response, a.Cluster.Network.Admit(request.Addressee)
}
