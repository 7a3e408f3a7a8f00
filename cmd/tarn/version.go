package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/tarnstore/tarn/node"
)

func versionLine() string {
	return fmt.Sprintf("tarn %s (%s, %s/%s)\n", node.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func newVersion() *cobra.Command {
	return notAClient(&cobra.Command{
		Use:   "version",
		Short: "Print this binary's version; 'tarn node list' has those of the nodes",
		Args:  takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Print(versionLine())
			return err
		},
	})
}
