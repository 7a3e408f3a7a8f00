package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarnstore/tarn/log/suggest"
)

// choice is a flag with a few possible values.
type choice struct {
	value   string
	allowed []string
	refused map[string]string // reasons, for values that other commands take
}

func addChoice(cmd *cobra.Command, name, initial, usage string, allowed ...string) *choice {
	c := &choice{value: initial, allowed: allowed}
	cmd.Flags().Var(c, name, usage)
	return c
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if value = strings.ToLower(value); c.refused[value] != "" {
		return errors.New(c.refused[value])
	} else if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("it must be one of %s%s", strings.Join(c.allowed, ", "), suggest.Hint(value, c.allowed))
	}
	c.value = value
	return nil
}
