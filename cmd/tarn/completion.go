package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tarnstore/tarn/rpc/client"
)

// completionWaitMax is how long a Tab may wait for the cluster.
const completionWaitMax = 2 * time.Second

// addCompletions goes by the first argument that each command's usage names, and by the kinds of its flags.
func addCompletions(cmd *cobra.Command) {
	switch words := strings.Fields(cmd.Use); {
	case slices.Contains(words, "NAME"):
		cmd.ValidArgsFunction = completeFirst(datasetNames)
	case slices.Contains(words, "ADDR"):
		cmd.ValidArgsFunction = completeFirst(nodeAddresses)
	default:
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		var allowed []string
		switch value := f.Value.(type) {
		case *choice:
			allowed = value.allowed
		case readOption:
			allowed = value.Choices
		}
		if allowed != nil {
			_ = cmd.RegisterFlagCompletionFunc(f.Name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)) // the flag exists, and has none yet
		}
	})
	for _, child := range cmd.Commands() {
		addCompletions(child)
	}
}

func completeFirst(list func(ctx context.Context, c *client.Client, typed string) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (words []string, _ cobra.ShellCompDirective) {
		if len(args) == 1 && strings.Contains(cmd.Use, "[FILE") {
			return nil, cobra.ShellCompDirectiveDefault
		} else if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionWaitMax)
		defer cancel()
		_ = withClient(ctx, func(c *client.Client) error { // without a cluster there is nothing to offer
			words = slices.DeleteFunc(list(ctx, c, typed), func(word string) bool { return !strings.HasPrefix(word, typed) })
			return nil
		})
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}

func datasetNames(ctx context.Context, c *client.Client, typed string) (all []string) {
	names := catalogNames{client: c}
	for _, database := range names.databases(ctx) {
		prefix := database + "."
		if database == "default" && !strings.HasPrefix(typed, prefix) {
			prefix = ""
		} else if !strings.HasPrefix(prefix, typed) && !strings.HasPrefix(typed, prefix) {
			continue
		}
		for _, name := range names.datasets(ctx, database) {
			all = append(all, prefix+name[strings.LastIndexByte(name, '.')+1:])
		}
	}
	return all
}

func nodeAddresses(ctx context.Context, c *client.Client, _ string) []string {
	addresses, _ := columnOf(ctx, c, "SHOW NODES", "address")
	return addresses
}
