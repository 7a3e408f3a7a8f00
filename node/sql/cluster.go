package sql

import (
	"errors"
	"fmt"

	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/site"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/pb"
)

const (
	archiveOption  = "archive"
	endpointOption = "s3-endpoint"
)

func (x *execution) alterCluster(s *syntax.AlterCluster) error {
	keeper := site.Of(x.cluster)
	before, err := x.cluster.Sync(x.ctx)
	if err != nil {
		return err
	}
	to, err := archivePlace(s.Options, keeper.DefaultEndpoint())
	if err != nil {
		return err
	}
	if err := x.patiently(func() error { return keeper.Move(x.ctx, to.Location, to.Endpoint) }); err != nil {
		if pb.ErrorOf(err).GetCode() == pb.Code_CODE_UNAVAILABLE {
			return err
		}
		return fmt.Errorf("the archive stays where it is: %w", err)
	}
	after := x.cluster.Catalog()
	if after.Site.Epoch == before.Site.Epoch {
		x.notice(fmt.Sprintf("the archive is already at %s", after.Site.Location))
		return nil
	}
	if !before.Site.Fenced {
		x.notice(fmt.Sprintf("the archive is now at %s; the files at %s are no longer used, and can be deleted", after.Site.Location, before.Site.Location))
	}
	for _, node := range catalog.InOrder(after.Nodes) {
		if !x.cluster.Host.Alive(node.ID) {
			x.notice(fmt.Sprintf("%s is down, and has to see %s when it returns", node.Address, after.Site.Location))
		}
	}
	return nil
}

func archivePlace(options []syntax.Option, defaultEndpoint string) (catalog.Place, error) {
	values := map[string]string{}
	for _, option := range options {
		key := catalog.Fold(option.Key)
		if key != archiveOption && key != endpointOption {
			hint := suggest.Hint(key, []string{archiveOption, endpointOption})
			return catalog.Place{}, at(option.Pos, fmt.Errorf("a cluster has the options 'archive' and 's3-endpoint', and not %q%s", syntax.Excerpt(option.Key), hint))
		}
		if _, repeated := values[key]; repeated {
			return catalog.Place{}, at(option.Pos, fmt.Errorf("the option %q is given twice", key))
		}
		values[key] = option.Value
	}
	location, given := values[archiveOption]
	if !given {
		return catalog.Place{}, errors.New("'s3-endpoint' goes with 'archive'; if only the server's address has changed, restart the nodes with --s3-endpoint")
	}
	endpoint, given := values[endpointOption]
	if !given && site.OnS3(location) {
		endpoint = defaultEndpoint
	}
	return catalog.Place{Location: location, Endpoint: endpoint}, nil
}
