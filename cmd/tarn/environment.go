package main

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tarnstore/tarn/log/suggest"
)

const variablePrefix = "TARN_"

func variableOf(flag string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func settableFlags(cmd *cobra.Command) (flags []*pflag.Flag) {
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden && f.Name != "help" {
			flags = append(flags, f)
		}
	})
	return flags
}

// takeEnvironment gives each of a command's own flags that is not on the command line the value of its variable, unless that is empty.
func takeEnvironment(cmd *cobra.Command) (taken []string, _ error) {
	for _, f := range settableFlags(cmd) {
		value := os.Getenv(variableOf(f.Name))
		if value == "" || f.Changed {
			continue
		}
		if err := cmd.Flags().Set(f.Name, value); err != nil && f.Value.Type() == "bool" {
			return nil, usagef("%s is %q, and must be true or false", variableOf(f.Name), value)
		} else if err != nil {
			return nil, usagef("%s: %v", variableOf(f.Name), err)
		}
		taken = append(taken, f.Name)
	}
	return taken, nil
}

// nameVariables adds to an error which of the flags that it names came from the environment.
func nameVariables(err error, taken []string) error {
	words := strings.Fields(strings.NewReplacer(",", " ", ";", " ", ":", " ").Replace(err.Error()))
	for _, flag := range taken {
		if slices.Contains(words, "--"+flag) {
			err = fmt.Errorf("%w; %s sets --%s", err, variableOf(flag), flag)
		}
	}
	return err
}

// warnOfTypos refuses nothing, since Kubernetes makes variables such as TARN_PORT for a service of that name.
func warnOfTypos(cmd *cobra.Command, logger *slog.Logger) {
	var known []string
	for _, f := range settableFlags(cmd) {
		known = append(known, strings.TrimPrefix(variableOf(f.Name), variablePrefix))
	}
	for _, entry := range os.Environ() {
		variable, _, _ := strings.Cut(entry, "=")
		name, ours := strings.CutPrefix(variable, variablePrefix)
		if !ours || slices.Contains(known, name) {
			continue
		}
		if meant := meantBy(name, known); meant != "" {
			logger.Warn("a variable is ignored", "name", variable, "did_you_mean", variablePrefix+meant)
		}
	}
}

// meantBy also tries a word more or less, as in JOIN_TOKEN and DATA_DIR.
func meantBy(name string, known []string) string {
	if nearest := suggest.Nearest(name, known); nearest != "" {
		return nearest
	}
	i := slices.IndexFunc(known, func(k string) bool { return strings.HasPrefix(k, name+"_") })
	if i < 0 {
		i = slices.IndexFunc(known, func(k string) bool { return strings.HasPrefix(name, k+"_") })
	}
	if i < 0 {
		return ""
	}
	return known[i]
}
