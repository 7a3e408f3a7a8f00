package sql

import (
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/pb"
)

// nature is what is known of a statement before it runs.
type nature struct {
	// needs is the role on the dataset, database or cluster that it is about. What it only reads needs a viewer.
	needs   catalog.Role
	changes bool
}

// natureOf has no role for a statement that it does not know, which then cannot run.
func natureOf(statement syntax.Statement) nature {
	switch statement.(type) {
	case *syntax.Select, *syntax.Explain, *syntax.Describe, *syntax.ShowCreate, *syntax.ShowDatabases, *syntax.ShowStreams, *syntax.ShowTables,
		*syntax.ShowCluster, *syntax.ShowNodes, *syntax.ShowPartitions, *syntax.ShowBuckets, *syntax.ShowGroups,
		*syntax.ShowVersions, *syntax.ShowTags, *syntax.ShowBranches, *syntax.ShowUsers, *syntax.ShowGrants,
		*syntax.ShowJobs, *syntax.ShowCreateJob, *syntax.ShowCheckpoints, *syntax.ShowRejects, *syntax.ExplainJob:
		return nature{needs: catalog.Viewer}
	case *syntax.CreateJob, *syntax.PauseJob, *syntax.ResumeJob, *syntax.DropJob: // which ask about the job too
		return nature{catalog.Viewer, true}
	case *syntax.Insert, *syntax.Update, *syntax.Delete, *syntax.DropPartition, *syntax.CompactTable, *syntax.Archive, *syntax.DropGroup,
		*syntax.CreateDatabase, *syntax.CreateStream, *syntax.CreateTable, *syntax.CreateTag, *syntax.CreateBranch, *syntax.DropBranch:
		return nature{catalog.Editor, true}
	case *syntax.AlterStream, *syntax.AlterTable, *syntax.AlterColumns, *syntax.DropStream, *syntax.DropTable, *syntax.DropDatabase,
		*syntax.DropTag, *syntax.Restore, *syntax.Truncate, *syntax.AlterCluster,
		*syntax.CreateUser, *syntax.DropUser, *syntax.AlterTokens, *syntax.AlterMembers, *syntax.Grant:
		return nature{catalog.Owner, true}
	}
	return nature{}
}

// run has a case for each statement that natureOf knows.
func (x *execution) run(statement syntax.Statement) error {
	if x.needs == catalog.NoRole {
		return pb.Refuse(pb.Code_CODE_INTERNAL, "statement %T has no declared permission", statement)
	}
	switch s := statement.(type) {
	case *syntax.CreateDatabase:
		return x.createDatabase(s)
	case *syntax.DropDatabase:
		return x.dropDatabase(s)
	case *syntax.CreateStream:
		return x.createStream(s)
	case *syntax.AlterStream:
		return x.alterStream(s)
	case *syntax.DropStream:
		return x.drop(s.Name, "stream", s.IfExists)
	case *syntax.CreateTable:
		return x.createTable(s)
	case *syntax.AlterTable:
		return x.alterTable(s)
	case *syntax.DropTable:
		return x.drop(s.Name, "table", s.IfExists)
	case *syntax.AlterColumns:
		return x.alterColumns(s)
	case *syntax.Describe:
		return x.describe(s)
	case *syntax.ShowCreate:
		return x.showCreate(s)
	case *syntax.ShowDatabases:
		return x.showDatabases()
	case *syntax.ShowStreams:
		return x.showStreams(s)
	case *syntax.ShowTables:
		return x.showTables(s)

	case *syntax.Select:
		return x.selectRows(s)
	case *syntax.Insert:
		return x.insert(s)
	case *syntax.Update:
		return x.editRows(s, s.Name, s.Text, "updated")
	case *syntax.Delete:
		return x.editRows(s, s.Name, s.Text, "deleted")
	case *syntax.DropPartition:
		return x.dropPartition(s)
	case *syntax.CompactTable:
		return x.compact(s.Name, false)
	case *syntax.Explain:
		return x.explainPlan(s)

	case *syntax.AlterCluster:
		return x.alterCluster(s)
	case *syntax.ShowCluster:
		return x.showCluster()
	case *syntax.ShowNodes:
		return x.showNodes()
	case *syntax.ShowPartitions:
		return x.showPartitions(s)
	case *syntax.ShowBuckets:
		return x.showBuckets(s)
	case *syntax.ShowGroups:
		return x.showGroups(s)
	case *syntax.DropGroup:
		return x.dropGroup(s)

	case *syntax.Archive:
		return x.archiveNow(s)
	case *syntax.ShowVersions:
		return x.showVersions(s)
	case *syntax.ShowTags:
		return x.showTags(s)
	case *syntax.ShowBranches:
		return x.showBranches(s)
	case *syntax.CreateTag:
		return x.createTag(s)
	case *syntax.DropTag:
		return x.dropTag(s)
	case *syntax.CreateBranch:
		return x.createBranch(s)
	case *syntax.DropBranch:
		return x.dropBranch(s)
	case *syntax.Restore:
		return x.restore(s)
	case *syntax.Truncate:
		return x.truncate(s)

	case *syntax.CreateJob:
		return x.createJob(s)
	case *syntax.PauseJob:
		return x.pauseJob(s)
	case *syntax.ResumeJob:
		return x.resumeJob(s)
	case *syntax.DropJob:
		return x.dropJob(s)
	case *syntax.ShowJobs:
		return x.showJobs()
	case *syntax.ShowCreateJob:
		return x.showCreateJob(s)
	case *syntax.ShowCheckpoints:
		return x.showCheckpoints(s)
	case *syntax.ShowRejects:
		return x.showRejects(s)
	case *syntax.ExplainJob:
		return x.explainJob(s)

	case *syntax.CreateUser:
		return x.createUser(s)
	case *syntax.DropUser:
		return x.dropUser(s)
	case *syntax.AlterTokens:
		return x.alterTokens(s)
	case *syntax.AlterMembers:
		return x.alterMembers(s)
	case *syntax.Grant:
		return x.grant(s)
	case *syntax.ShowUsers:
		return x.showUsers(s)
	case *syntax.ShowGrants:
		return x.showGrants(s)
	}
	return pb.Refuse(pb.Code_CODE_INTERNAL, "statement %T was parsed but has no executor", statement)
}
