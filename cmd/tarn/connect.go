package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarnstore/tarn/rpc/client"
)

const timeoutDefault = 30 * time.Second

// server holds the flags that all client commands share.
var server struct {
	addresses string
	timeout   time.Duration
	token, ca string
}

func withClient(ctx context.Context, use func(*client.Client) error) error {
	addresses := cmp.Or(server.addresses, os.Getenv("TARN_SERVER"), client.DefaultAddress)
	token := cmp.Or(server.token, os.Getenv("TARN_TOKEN"))
	if isFile(token) {
		return usagef(`--token, or TARN_TOKEN, takes the token and not its file; write "$(cat FILE)"`)
	}
	options := []client.Option{client.WithTimeout(server.timeout), client.WithToken(token)}
	if path := cmp.Or(server.ca, os.Getenv("TARN_CA")); path != "" {
		certificates, err := os.ReadFile(path)
		if err != nil {
			return usagef("--ca, or TARN_CA, names a file such as a node's ca.pem: %v", err)
		}
		options = append(options, client.WithCA(certificates))
	}
	c, err := client.Connect(ctx, addresses, options...)
	if errors.Is(err, client.ErrInvalid) {
		return usageError{err}
	} else if err != nil {
		return err
	}
	defer c.Close()
	return use(c)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// notAClient hides the client flags from a command, and has it refuse them.
func notAClient(cmd *cobra.Command) *cobra.Command {
	for _, name := range []string{"server", "timeout", "token", "ca"} {
		cmd.Flags().Func(name, "", func(string) error { return errors.New("only client commands take it") })
		cmd.Flags().Lookup(name).Hidden = true
	}
	return cmd
}
