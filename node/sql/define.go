package sql

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/placement"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
	peerpb "github.com/tarnstore/tarn/rpc/peer/pb"
)

const (
	// Every shard logs its stream's definition.
	definitionBytesMax = 2 << 20

	// leaderPatience outlasts an election.
	leaderPatience = 5 * time.Second
	surveyRetry    = 10 * time.Millisecond
)

func (x *execution) createDatabase(s *syntax.CreateDatabase) error {
	if err := catalog.CheckName(s.Name.Name); err != nil {
		return at(s.Name.Pos, err)
	}
	_, err := x.cluster.Update(x.ctx, func(draft *catalog.State) error {
		if existing, err := draft.Database(s.Name.Name); err != nil {
			draft.Databases[catalog.Fold(s.Name.Name)] = &catalog.Database{Name: s.Name.Name}
		} else if !s.IfNotExists {
			return at(s.Name.Pos, pb.Refuse(pb.Code_CODE_EXISTS, "database %q already exists", existing.Name))
		}
		return nil
	})
	return err
}

func (x *execution) dropDatabase(s *syntax.DropDatabase) error {
	_, err := x.cluster.Update(x.ctx, func(draft *catalog.State) error {
		database, err := draft.Database(s.Name.Name)
		if err != nil {
			return unlessAbsent(s.IfExists, err)
		}
		streams := draft.StreamsIn(database)
		if database.Name == catalog.DefaultDatabase {
			return errors.New("the default database cannot be dropped")
		} else if len(streams) > 0 && !s.Cascade {
			return fmt.Errorf("database %q is not empty: it has stream %q; add CASCADE to drop its streams too", database.Name, streams[0].Name)
		}
		for _, stream := range streams {
			draft.DropStream(stream)
		}
		delete(draft.Databases, catalog.Fold(database.Name))
		return nil
	})
	return at(s.Name.Pos, err)
}

func unlessAbsent(ifExists bool, err error) error {
	if ifExists && isNotFound(err) {
		return nil
	}
	return err
}

func (x *execution) createStream(s *syntax.CreateStream) error {
	definition, err := define(s)
	if err != nil {
		return err
	}
	var id catalog.StreamID
	state, err := x.cluster.Update(x.ctx, func(draft *catalog.State) error {
		database, err := draft.Database(s.Name.Database)
		if err != nil {
			return err
		}
		if existing, err := draft.Stream(nameOf(s.Name)); err == nil && s.IfNotExists {
			id = existing.ID
			return nil
		} else if err == nil {
			return pb.Refuse(pb.Code_CODE_EXISTS, "stream %q already exists", existing.FullName())
		}
		id = catalog.StreamID(draft.NewID())
		definition.ID, definition.Database = id, database.Name
		placement.New(draft, x.cluster.Host.Alive).PutStream(catalog.Stream{Definition: definition})
		return nil
	})
	if err != nil {
		return at(s.Name.Pos, err)
	}
	return x.awaitSettings(state.Streams[id])
}

// define checks all that does not depend on the catalog.
func define(s *syntax.CreateStream) (catalog.Definition, error) {
	d := catalog.Definition{Name: s.Name.Name, Revision: 1, Comments: map[string]string{}, Options: catalog.DefaultOptions()}
	err := catalog.CheckName(d.Name)
	if branch := s.Name.Branch; err == nil && branch != "" && catalog.Fold(branch) != "main" {
		err = errors.New("a stream is created on its main branch")
	}
	if err != nil {
		return d, at(s.Name.Pos, err)
	}
	fields := make([]row.Field, len(s.Columns))
	for i, column := range s.Columns {
		fields[i] = row.Field{Name: column.Name, Type: column.Type}
		if _, err := row.NewSchema(fields[i : i+1]); err != nil {
			return d, at(column.Pos, err)
		}
		if column.Comment != "" {
			d.Comments[column.Name] = column.Comment
		}
	}
	if d.Schema, err = row.NewSchema(fields); err != nil {
		return d, err
	}
	if w := s.Watermark; w != nil {
		i, err := catalog.ColumnIndex(d.Schema, w.Column.Name)
		if err == nil && fields[i].Type.Kind != row.KindTimestamp && fields[i].Type.Kind != row.KindTimestampLTZ {
			err = fmt.Errorf("a watermark needs a TIMESTAMP column, and %q is %s", fields[i].Name, fields[i].Type)
		}
		if err != nil {
			return d, at(w.Column.Pos, err)
		}
		d.Watermark = &catalog.Watermark{Column: fields[i].Name, Delay: w.Delay}
	}
	if size := len(d.EncodeSettings()); size > definitionBytesMax {
		return d, pb.Refuse(pb.Code_CODE_TOO_LARGE, "the stream's definition takes %d bytes, and the limit is 2 MiB", size)
	}
	return d, setOptions(&d, s.Options)
}

func setOptions(d *catalog.Definition, options []syntax.Option) error {
	sized := 0
	for _, option := range options {
		if err := d.Options.Set(option.Key, option.Value, d.Schema); err != nil {
			return at(option.Pos, err)
		}
		if key := catalog.Fold(option.Key); key == "partitions" || key == "throughput" {
			if sized != 0 && sized != d.Options.Partitions {
				return syntax.Errorf(option.Pos, "'partitions' and 'throughput' disagree; give only one")
			}
			sized = d.Options.Partitions
		}
	}
	return nil
}

func (x *execution) alterStream(s *syntax.AlterStream) error {
	var id catalog.StreamID
	state, err := x.cluster.Update(x.ctx, func(draft *catalog.State) error {
		old, err := draft.Stream(nameOf(s.Name))
		if err != nil {
			return at(s.Name.Pos, unlessAbsent(s.IfExists, err))
		}
		stream := *old
		for _, option := range s.Reset {
			err = cmp.Or(err, at(option.Pos, stream.Options.Reset(option.Name)))
		}
		if err := cmp.Or(err, setOptions(&stream.Definition, s.Set), stream.Options.CheckChangeFrom(old.Options)); err != nil {
			return err
		}
		if id = stream.ID; !reflect.DeepEqual(stream.Options, old.Options) {
			stream.Revision++
			placement.New(draft, x.cluster.Host.Alive).PutStream(stream)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return x.awaitSettings(state.Streams[id])
}

// awaitSettings returns once every partition serves under the stream's definition, with
// its live voters caught up. The change is made already, so a delay is only a notice.
func (x *execution) awaitSettings(stream *catalog.Stream) error {
	if stream == nil {
		return nil
	}
	behind := func(m *peerpb.MemberReport) bool {
		return m.Voter && !m.CaughtUp && x.cluster.Host.Alive(raft.NodeID(m.Node))
	}
	_, missing, err := x.survey(stream.Shards, func(r *peerpb.ShardReport) bool {
		return r.Revision >= stream.Revision && !slices.ContainsFunc(r.Members, behind)
	})
	if missing > 0 {
		x.notice(fmt.Sprintf("the change is made, but %d of the stream's partitions are not ready yet; see tarn status", missing))
	}
	return err
}

func (x *execution) dropStream(s *syntax.DropStream) error {
	_, err := x.cluster.Update(x.ctx, func(draft *catalog.State) error {
		stream, err := draft.Stream(nameOf(s.Name))
		if err == nil {
			draft.DropStream(stream)
		}
		return unlessAbsent(s.IfExists, err)
	})
	return at(s.Name.Pos, err)
}

func (x *execution) dropGroup(s *syntax.DropGroup) error {
	stream, err := x.stream(s.Stream)
	if err != nil {
		return unlessAbsent(s.IfExists, err)
	}
	leader := x.cluster.Host.LeaderOf(catalog.GroupShard)
	channel, addressee, err := x.cluster.Network.To(leader)
	if err != nil {
		return x.cluster.Redirect(catalog.GroupShard)
	}
	request := &peerpb.DropGroupRequest{Addressee: addressee, Stream: uint64(stream.ID), Name: s.Group.Name}
	ctx, cancel := x.cluster.Host.WhileAlive(x.ctx, leader)
	defer cancel()
	if leader == x.cluster.Network.Self {
		_, err = x.inspector.Groups.DropGroup(ctx, request)
	} else {
		_, err = peerpb.NewAdminClient(channel).DropGroup(ctx, request)
	}
	if err != nil && pb.ErrorOf(err) == nil {
		err = pb.Errorf(pb.Code_CODE_UNAVAILABLE, "%v", err)
	}
	return at(s.Group.Pos, unlessAbsent(s.IfExists, err))
}
