package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func variableOf(flag string) string {
	return "TARN_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// takeEnvironment gives each of a command's own flags that is not on the command line the value of its variable, unless that is empty.
func takeEnvironment(cmd *cobra.Command) (err error) {
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		value := os.Getenv(variableOf(f.Name))
		if err != nil || value == "" || f.Changed || f.Hidden || f.Name == "help" {
			return
		} else if refusal := cmd.Flags().Set(f.Name, value); refusal != nil {
			err = usagef("%s: %v", variableOf(f.Name), refusal)
		}
	})
	return err
}
