package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/raft"
	"github.com/tarnstore/tarn/rpc/pb"
)

const nameBytesMax = 200

// Name is a dataset's name as a user gave it. Empty parts take their defaults.
type Name struct{ Database, Dataset, Branch string }

// ParseName splits [database.]name[@branch].
func ParseName(text string) Name {
	var n Name
	n.Dataset, n.Branch, _ = strings.Cut(strings.ReplaceAll(text, "`", ""), "@")
	if database, dataset, found := strings.Cut(n.Dataset, "."); found {
		n.Database, n.Dataset = database, dataset
	}
	return n
}

// Fold gives the form in which names are compared.
func Fold(name string) string { return strings.ToLower(name) }

// CheckName keeps a new name usable as it is in a path, a URL and a command.
func CheckName(name string) error {
	odd := func(r rune) bool { return !unicode.In(r, unicode.L, unicode.M, unicode.Nd) && r != '_' && r != '-' }
	if len(name) > nameBytesMax {
		return pb.Refuse(pb.Code_CODE_TOO_LARGE, "a name has at most %d bytes", nameBytesMax)
	}
	if name == "" || name[0] == '-' || strings.ContainsFunc(name, odd) {
		return pb.Refuse(pb.Code_CODE_INVALID, "the name %q must be letters, digits, _ and -, and not start with -", name)
	}
	return nil
}

// MainBranch is the name of the branch that a dataset is created on.
const MainBranch = "main"

// BranchedName is the name, and the branch unless that is main.
func (d *Definition) BranchedName() string {
	if d.Branch == "" {
		return d.Name
	}
	return d.Name + "@" + d.Branch
}

// FullName leaves out the default database.
func (d *Definition) FullName() string {
	if Fold(d.Database) == DefaultDatabase {
		return d.BranchedName()
	}
	return d.Database + "." + d.BranchedName()
}

// Database finds a database, or suggests the nearest.
func (s *State) Database(name string) (*Database, error) {
	if database := s.Databases[Fold(cmp.Or(name, DefaultDatabase))]; database != nil {
		return database, nil
	}
	var names []string
	for _, database := range InOrder(s.Databases) {
		names = append(names, database.Name)
	}
	return nil, pb.Refuse(pb.Code_CODE_NOT_FOUND, "database %.200q does not exist%s", name, suggest.Hint(name, names))
}

// DatasetsIn returns the main branches of a database's datasets, by name.
func (s *State) DatasetsIn(database *Database) []*Dataset {
	datasets := slices.DeleteFunc(InOrder(s.Datasets), func(st *Dataset) bool { return st.Database != database.Name || st.Branch != "" })
	slices.SortFunc(datasets, func(a, b *Dataset) int { return strings.Compare(Fold(a.Name), Fold(b.Name)) })
	return datasets
}

// Dataset finds a dataset, or suggests the nearest.
func (s *State) Dataset(name Name) (*Dataset, error) {
	database, err := s.Database(name.Database)
	if err != nil {
		return nil, err
	}
	folded := Fold(name.Dataset)
	for _, dataset := range s.Datasets {
		if dataset.Database == database.Name && Fold(dataset.Name) == folded && dataset.Branch == "" {
			return s.Branch(dataset, name.Branch)
		}
	}
	return nil, s.noSuchDataset(database, name.Dataset)
}

// Branch finds a branch in a dataset's family. The empty name is main.
func (s *State) Branch(of *Dataset, name string) (*Dataset, error) {
	main := s.Datasets[of.Main()]
	if name == "" || Fold(name) == MainBranch {
		return main, nil
	}
	var names []string
	for _, branch := range s.Family(main.ID) {
		if Fold(branch.Branch) == Fold(name) {
			return branch, nil
		}
		names = append(names, cmp.Or(branch.Branch, MainBranch))
	}
	hint := suggest.Hint(name, names)
	if len(names) == 1 {
		hint = ", only main"
	}
	return nil, pb.Refuse(pb.Code_CODE_NOT_FOUND, "%s %s has no branch %.200q%s", main.Kind(), main.FullName(), name, hint)
}

func (s *State) noSuchDataset(database *Database, name string) error {
	var names []string
	for _, dataset := range s.DatasetsIn(database) {
		names = append(names, dataset.Name)
	}
	hint := suggest.Hint(name, names)
	for _, dataset := range InOrder(s.Datasets) {
		if hint == "" && Fold(dataset.Name) == Fold(name) {
			hint = fmt.Sprintf("; did you mean %q?", dataset.Database+"."+dataset.Name)
		}
	}
	missing := Definition{Database: database.Name, Name: name}
	return pb.Refuse(pb.Code_CODE_NOT_FOUND, "stream or table %.400q does not exist%s", missing.FullName(), hint)
}

// QuotedName is FullName as SQL reads it.
func (d *Definition) QuotedName() string {
	name := row.QuoteName(d.Name)
	if d.Branch != "" {
		name += "@" + row.QuoteName(d.Branch)
	}
	if Fold(d.Database) == DefaultDatabase {
		return name
	}
	return row.QuoteName(d.Database) + "." + name
}

// ShardName is for messages.
func (s *State) ShardName(id raft.ShardID) string {
	switch shard := s.Shards[id]; {
	case id == raft.MetadataShard:
		return "the catalog"
	case id == GroupShard:
		return "the consumer groups"
	case shard != nil && shard.Job != 0:
		return "the checkpoints of job " + s.Jobs[shard.Job].Name
	case shard != nil:
		dataset := s.Datasets[shard.Dataset]
		return fmt.Sprintf("%s %s %d", dataset.FullName(), dataset.ShardKind(), slices.Index(dataset.Shards, id))
	}
	return fmt.Sprintf("shard %d", id)
}

// ShardNames keeps a thousand of them to one line.
func (s *State) ShardNames(ids []raft.ShardID) string {
	const namedMax = 3
	var names []string
	for _, id := range ids[:min(len(ids), namedMax)] {
		names = append(names, s.ShardName(id))
	}
	if len(ids) > namedMax {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(ids)-namedMax)
	}
	return strings.Join(names, ", ")
}
