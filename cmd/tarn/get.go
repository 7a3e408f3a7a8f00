package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/client"
)

func newGet() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get NAME KEY…",
		Short: "Print the row of a table that has a key",
		Long: `Print the row of a table that has a key. Give the key's values in the order of the primary
key, as in a CSV cell; put -- before a negative number. The exit status is 1 if there is no such row.`,
		Example: `  tarn get users 7
  tarn get readings 2026-02-28 berlin
  tarn get levels -- -1`,
		Args: takes(2, math.MaxInt),
	}
	out := addExport(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return withClient(cmd.Context(), func(c *client.Client) error {
			table, err := c.Table(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			var columns []string
			for _, f := range table.Key.Fields() {
				columns = append(columns, f.Name)
			}
			if len(args)-1 != len(columns) {
				return usagef("the key of table %s is (%s), so it takes %s, not %d", table.Name, strings.Join(columns, ", "), count(int64(len(columns)), "value"), len(args)-1)
			}
			var key []any
			for _, value := range args[1:] {
				key = append(key, row.Text(value))
			}
			r, found, err := table.Get(cmd.Context(), key...)
			if err != nil {
				return err
			} else if !found {
				return fmt.Errorf("table %s has no row with the key %q", table.Name, args[1:])
			}
			return out.print(table.Schema, r)
		})
	}
	return cmd
}
