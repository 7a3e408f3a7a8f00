package main

import (
	"github.com/spf13/cobra"

	"github.com/tarnstore/tarn/rpc/client"
)

func newNode() *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the nodes, and whether they are up", Example: "  tarn node list", Args: takes(0, 0)}
	out := addOutput(list)
	list.RunE = func(cmd *cobra.Command, _ []string) error {
		return withClient(cmd.Context(), func(c *client.Client) error { return execute(cmd.Context(), c, out, "SHOW NODES") })
	}
	cmd := parent("node", "Look at the cluster's nodes", list)
	cmd.Example = list.Example
	return cmd
}
