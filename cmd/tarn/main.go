// Command tarn runs a node of a Tarn cluster, and is its command-line client.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/node"
	"github.com/tarnstore/tarn/rpc/format"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

// usageError is a mistake in the command line itself.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	go paceCollector()
	// A closed pipe then shows as an error from Write, after which a group can still be left.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(run(ctx))
}

func run(ctx context.Context) int {
	root := newRoot()
	args := slices.Clone(os.Args[1:])
	for i, arg := range args {
		// SQL that starts with a comment is no flag.
		if strings.HasPrefix(arg, "--") && strings.ContainsAny(strings.SplitN(arg, "=", 2)[0], " \n") {
			args[i] = " " + arg
		}
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	var usage usageError
	switch {
	case err == nil, errors.Is(err, syscall.EPIPE) && cmd.Name() != "write": // whose output is no result
		return 0
	case errors.As(err, &usage):
		notef("tarn: %v\nSee '%s --help'.", err, cmd.CommandPath())
		return exitUsage
	}
	notef("tarn: %v", err)
	return exitFailed
}

func newRoot() *cobra.Command {
	root := parent("tarn", "Tarn is a replicated store of typed streams and primary-key tables",
		newServe(), newDemo(), newSQL(), newWrite(), newRead(), newChanges(), newGet(), newStatus(), newNode(), newScrub(), newBench(), newVersion())
	addCompletions(root)
	root.Example = `  tarn demo
  tarn serve
  tarn sql "CREATE STREAM clicks (ts TIMESTAMP, page STRING)"
  tarn write clicks clicks.csv
  tarn read clicks --follow
  tarn sql "CREATE TABLE users (id INT PRIMARY KEY, name STRING)"
  tarn get users 7`
	root.Version, root.SilenceErrors, root.SilenceUsage = node.Version(), true, true
	root.SetVersionTemplate(versionLine())
	root.SetFlagErrorFunc(flagError)
	// These may also come before the command's name; those that are no clients refuse them.
	root.PersistentFlags().StringVar(&server.addresses, "server", "", "`ADDR,…` of any nodes (default $TARN_SERVER, or 127.0.0.1:7400)")
	root.PersistentFlags().DurationVar(&server.timeout, "timeout", timeoutDefault, "give up after this long without progress")
	root.PersistentFlags().StringVar(&server.token, "token", "", "a user's `TOKEN` for a secure cluster; others on this machine can see a flag (default $TARN_TOKEN)")
	root.PersistentFlags().StringVar(&server.ca, "ca", "", "`FILE` with a secure cluster's certificate authority, its ca.pem (default $TARN_CA)")
	return root
}

// parent is a command that only has subcommands.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ArbitraryArgs}
	cmd.AddCommand(children...)
	var names []string
	for _, child := range children {
		names = append(names, child.Name())
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return usagef("unknown command %q%s", args[0], suggest.Hint(args[0], names))
		}
		if cmd.HasParent() {
			return usagef("%s needs one of: %s", cmd.CommandPath(), strings.Join(names, ", "))
		}
		return cmd.Help()
	}
	return cmd
}

func flagError(cmd *cobra.Command, err error) error {
	name, unknown := strings.CutPrefix(err.Error(), "unknown flag: ")
	if regexp.MustCompile(`^unknown shorthand flag: '[0-9.]'`).MatchString(err.Error()) {
		return usagef("%v; put -- before a negative number", err)
	} else if !unknown {
		return usageError{err}
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	return usagef("%v%s", err, suggest.Hint(name, names))
}

// takes checks the number of arguments.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usagef("wrong number of arguments (%d); usage: %s", len(args), cmd.UseLine())
		}
		return nil
	}
}

// notef writes to standard error, where a name from a file must not command a terminal. If that
// fails, there is nowhere left to say so.
func notef(pattern string, args ...any) {
	var text strings.Builder
	for line := range strings.SplitSeq(fmt.Sprintf(pattern, args...), "\n") {
		pieces := strings.Split(line, "\t")
		for i, piece := range pieces {
			pieces[i] = format.EscapeControls(piece)
		}
		text.WriteString(strings.Join(pieces, "\t") + "\n")
	}
	_, _ = os.Stderr.WriteString(text.String())
}
