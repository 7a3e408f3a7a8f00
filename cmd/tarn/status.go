package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarnstore/tarn/rpc/client"
)

func newStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say whether the cluster is healthy, and how many losses it survives",
		Long: `Say whether the cluster is healthy, how many more nodes it can lose right now with all
data still served, and which stream settings would suit the recent traffic better.
The exit status is 0 whenever a node answered; scripts should read "healthy".`,
		Example: "  tarn status\n  tarn status --format jsonl | jq .survives",
		Args:    takes(0, 0),
	}
	out := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withClient(cmd.Context(), func(c *client.Client) error {
			s, err := c.Status(cmd.Context())
			if err != nil {
				return err
			}
			if out.format() == "table" {
				_, err = os.Stdout.WriteString(inWords(s))
				return err
			}
			return out.printFigures(
				figure{"healthy", s.Healthy}, figure{"nodes", s.Nodes}, figure{"nodes_up", s.NodesUp}, figure{"survives", s.Survives},
				figure{"streams", s.Streams}, figure{"partitions", s.Partitions}, figure{"tables", s.Tables}, figure{"buckets", s.Buckets},
				figure{"archive", s.Archive}, figure{"archive_lag_s", s.ArchiveLag.Round(time.Millisecond).Seconds()}, figure{"archive_lag_bytes", s.ArchiveLagBytes},
				figure{"problems", append([]string{}, s.Problems...)}, figure{"warnings", append([]string{}, s.Warnings...)}, figure{"advice", append([]string{}, s.Advice...)},
			)
		})
	}
	return cmd
}

func inWords(s client.Status) string {
	verdict := "The cluster is healthy."
	if !s.Healthy {
		verdict = "The cluster is NOT healthy."
	}
	survives := "All data survives the loss of " + count(int64(s.Survives), "node") + "."
	if s.Survives == 0 {
		survives = "Some data survives no loss of a node now. Surviving one takes three replicas, all up, and an archive outside the nodes."
	}
	lines := []string{
		verdict,
		fmt.Sprintf("%d of %s up; %s in %s; %s in %s.", s.NodesUp, count(int64(s.Nodes), "node"),
			count(int64(s.Streams), "stream"), count(int64(s.Partitions), "partition"), count(int64(s.Tables), "table"), count(int64(s.Buckets), "bucket")),
		survives,
		archiveInWords(s),
	}
	for _, problem := range s.Problems {
		lines = append(lines, "Problem: "+problem)
	}
	for _, warning := range s.Warnings {
		lines = append(lines, "Warning: "+warning)
	}
	for _, advice := range s.Advice {
		lines = append(lines, "Advice: "+advice)
	}
	return strings.Join(lines, "\n") + "\n"
}

func archiveInWords(s client.Status) string {
	if s.ArchiveLag == 0 {
		return "The archive, " + s.Archive + ", has all rows."
	}
	return fmt.Sprintf("The archive, %s, lags by %v and %.1f MB.", s.Archive, s.ArchiveLag.Round(time.Second), float64(s.ArchiveLagBytes)/1e6)
}
