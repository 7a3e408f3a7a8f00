package sql

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/site"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	archiveOption  = "archive"
	endpointOption = "s3-endpoint"
	lossOption     = "accept-data-loss"
)

func tunes(option syntax.Option) bool {
	return catalog.Fold(option.Key) == catalog.OptRepairAfter || catalog.Fold(option.Key) == catalog.OptCopyRate
}

func (x *execution) showCluster() error {
	state, err := x.sync()
	if err != nil {
		return err
	}
	repairAfter, copyRate := state.Tuned().Texts()
	return x.result([]row.Field{text("option"), text("value")}, [][]any{
		{archiveOption, strings.ToValidUTF8(state.Site.Location, "?")}, {catalog.OptRepairAfter, repairAfter}, {catalog.OptCopyRate, copyRate},
	})
}

func (x *execution) alterCluster(s *syntax.AlterCluster) error {
	if !slices.ContainsFunc(s.Options, tunes) {
		return x.moveArchive(s)
	}
	_, err := x.update(func(draft *catalog.State) error {
		if err := x.needOnCluster(); err != nil {
			return err
		}
		draft.Tuning = new(*cmp.Or(draft.Tuning, new(catalog.Tuning)))
		for _, option := range s.Options {
			key := catalog.Fold(option.Key)
			if !tunes(option) {
				return syntax.Errorf(option.Pos, "%q cannot be set together with '%s' or '%s'", syntax.Excerpt(option.Key), catalog.OptRepairAfter, catalog.OptCopyRate)
			} else if err := draft.Tuning.Set(key, option.Value); err != nil {
				return at(option.Pos, fmt.Errorf("'%s' cannot be %q: %w", key, syntax.Excerpt(option.Value), err))
			}
		}
		return nil
	})
	return err
}

func (x *execution) moveArchive(s *syntax.AlterCluster) error {
	keeper := site.Of(x.cluster)
	before, err := x.sync()
	if err == nil {
		err = x.needOnCluster()
	}
	if err != nil {
		return err
	}
	to, acceptLoss, err := readClusterOptions(s.Options, keeper.DefaultEndpoint())
	if err != nil {
		return err
	}
	var losses []string
	err = x.patiently(func() (err error) {
		if !acceptLoss {
			return keeper.Move(x.ctx, to.Location, to.Endpoint)
		}
		losses, err = keeper.Salvage(x.ctx, to.Location, to.Endpoint)
		return err
	})
	if pb.ErrorOf(err).GetCode() == pb.Code_CODE_UNAVAILABLE {
		return err
	} else if err != nil {
		return fmt.Errorf("the archive stays where it is: %w", err)
	}
	after := x.cluster.Catalog()
	if after.Site.Epoch != before.Site.Epoch {
		x.audit()
	}
	switch now := after.Site.Location; {
	case after.Site.Epoch == before.Site.Epoch && acceptLoss:
		return fmt.Errorf("the archive is at %s already; to give up what it lacks, move it to an empty location", now)
	case after.Site.Epoch == before.Site.Epoch:
		x.notice("the archive is already at " + now)
		return nil
	case len(losses) > 0:
		x.notice(append([]string{"the archive is now at " + now}, losses...)...)
		x.archiveRestarted(after)
	case !before.Site.Fenced && now != before.Site.Location:
		x.notice(fmt.Sprintf("the archive is now at %s; the files at %s are no longer used, and can be deleted", now, before.Site.Location))
	}
	for _, node := range catalog.InOrder(after.Nodes) {
		if !x.cluster.Host.Alive(node.ID) {
			x.notice(fmt.Sprintf("%s is down, and has to see %s when it returns", node.Address, after.Site.Location))
		}
	}
	return nil
}

// archiveRestarted fills the empty versions that datasets start again from.
func (x *execution) archiveRestarted(state *catalog.State) {
	for _, dataset := range catalog.InOrder(state.Datasets) {
		if _, err := x.archiveFully(dataset); err != nil {
			x.notice(fmt.Sprintf("%s is not archived yet: %v", dataset.FullName(), err))
		}
	}
}

func readClusterOptions(options []syntax.Option, defaultEndpoint string) (to catalog.Place, acceptLoss bool, err error) {
	values, known := map[string]string{}, []string{archiveOption, endpointOption, lossOption, catalog.OptRepairAfter, catalog.OptCopyRate}
	for _, option := range options {
		key := catalog.Fold(option.Key)
		if !slices.Contains(known, key) {
			err = fmt.Errorf("a cluster has the options '%s', and not %q%s", strings.Join(known, "', '"), syntax.Excerpt(option.Key), suggest.Hint(key, known))
		} else if value := catalog.Fold(option.Value); key == lossOption && value != "true" && value != "false" {
			err = fmt.Errorf("'%s' is 'true' or 'false'", lossOption)
		}
		if values[key] = option.Value; err != nil {
			return to, false, at(option.Pos, err)
		}
	}
	location, located := values[archiveOption]
	endpoint, given := values[endpointOption]
	switch {
	case !located && given:
		err = errors.New("'s3-endpoint' goes with 'archive'; if only the server's address has changed, restart the nodes with --s3-endpoint")
	case !located:
		err = fmt.Errorf("'%s' goes with 'archive'", lossOption)
	case !given && site.OnS3(location):
		endpoint = defaultEndpoint
	}
	return catalog.Place{Location: location, Endpoint: endpoint}, catalog.Fold(values[lossOption]) == "true", err
}
