package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tarnstore/tarn/rpc/client"
)

func newScrub() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scrub",
		Short: "Read every replica now, and compare those of each shard",
		Long: `Read every replica now, and compare those of each shard. Nodes also do this slowly, all
the time. A replica that is damaged, or differs from a majority, is rebuilt from the others.
The exit status is 1 if anything was found.`,
		Example: "  tarn scrub",
		Args:    takes(0, 0),
	}
	out := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withClient(cmd.Context(), func(c *client.Client) error {
			r, err := c.Scrub(cmd.Context())
			if err == nil {
				err = out.printFigures(figure{"replicas", r.Replicas}, figure{"bytes", r.Bytes}, figure{"shards", r.Shards}, figure{"agreed", r.Agreed}, figure{"findings", len(r.Findings)})
			}
			for _, finding := range r.Findings {
				notef("%s", finding)
			}
			if err == nil && len(r.Findings) > 0 {
				err = fmt.Errorf("the scrub has %s; tarn status shows what is not mended yet", count(int64(len(r.Findings)), "finding"))
			}
			return err
		})
	}
	return cmd
}
