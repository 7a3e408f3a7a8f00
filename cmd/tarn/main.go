// Command tarn runs a node of a Tarn cluster, and is its command-line client.
//
// Each subcommand has a file, and any further ones start with its name. All keep to these rules:
//  1. Results go to standard output, and notices and progress to standard error, through notef.
//  2. The exit status is 0 when done, 2 for a usageError, and 1 for any other.
//  3. An interrupt cancels the command's context, and a second one kills it.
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
	root.SetArgs(shieldComments(root, os.Args[1:]))
	cmd, err := root.ExecuteContextC(ctx)
	var usage usageError
	switch {
	case err == nil:
		return 0
	case errors.Is(err, syscall.EPIPE) && cmd.Name() != "write": // the reader has had enough; write's only pipe is for its rejects
		return 0
	case errors.As(err, &usage):
		notef("tarn: %v\nSee '%s --help'.", err, cmd.CommandPath())
		return exitUsage
	}
	notef("tarn: %v", err)
	return exitFailed
}

// shieldComments puts a space before SQL that starts with a comment, so that it is not taken for a flag.
func shieldComments(root *cobra.Command, args []string) []string {
	if cmd, _, err := root.Find(args); err != nil || cmd.Name() != "sql" {
		return args
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); strings.HasPrefix(name, "--") && strings.ContainsAny(name, " \n") {
			args[i] = " " + arg
		}
	}
	return args
}

func newRoot() *cobra.Command {
	root := parent("tarn", "Tarn is a replicated store of typed streams and primary-key tables",
		newServe(), newDemo(), newSQL(), newWrite(), newRead(), newChanges(), newGet(), newStatus(), newNode(), newScrub(), newBench(), newVersion())
	addCompletions(root)
	addBuiltIns(root)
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
	root.PersistentFlags().StringVar(&server.addresses, "server", "", "`ADDR,...` of any nodes (default $TARN_SERVER, or 127.0.0.1:7400)")
	root.PersistentFlags().DurationVar(&server.timeout, "timeout", timeoutDefault, "give up after this long without progress")
	root.PersistentFlags().StringVar(&server.token, "token", "", "a user's `TOKEN` for a secure cluster (default $TARN_TOKEN, which unlike a flag is hidden from other users)")
	root.PersistentFlags().StringVar(&server.ca, "ca", "", "`FILE` with a secure cluster's certificate authority, its ca.pem (default $TARN_CA)")
	return root
}

// addBuiltIns adds cobra's help and completion, which by themselves answer a wrong name with help and success.
func addBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, needSubcommand
			for _, shell := range cmd.Commands() {
				shell.Args = takes(0, 0)
			}
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				if topic, rest, err := root.Find(args); err == nil && topic.HasSubCommands() && len(rest) > 0 {
					return needSubcommand(topic, rest)
				}
				return nil
			}
		}
	}
}

// parent is a command that only has subcommands.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ArbitraryArgs, RunE: needSubcommand}
	cmd.AddCommand(children...)
	return cmd
}

func needSubcommand(cmd *cobra.Command, args []string) error {
	var names []string
	for _, child := range cmd.Commands() {
		if !child.Hidden {
			names = append(names, child.Name())
		}
	}
	switch {
	case len(args) > 0:
		return usagef("unknown command %q%s", args[0], suggest.Hint(args[0], names))
	case cmd.HasParent():
		return usagef("%s needs one of: %s", cmd.CommandPath(), strings.Join(names, ", "))
	}
	return cmd.Help()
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

// refuseEmpty is for flags where an empty value, as from a shell's unset variable, would pass for none given.
func refuseEmpty(cmd *cobra.Command, flags ...string) error {
	for _, name := range flags {
		if f := cmd.Flags().Lookup(name); f.Changed && f.Value.String() == "" {
			return usagef("--%s is empty", name)
		}
	}
	return nil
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
