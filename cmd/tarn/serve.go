package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarnstore/tarn/node"
	"github.com/tarnstore/tarn/rpc/client"
)

func newServe() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node",
		Long: `Run a node. Without --join it starts a new cluster, or resumes the one in --data.
Streams gain replicas by themselves as nodes join. Restarting with the same flags always
works, and so does restarting under a new address. SIGTERM hands over leadership first.

The one port serves clients, other nodes, /healthz, /readyz and /metrics.`,
		Example: `  tarn serve
  tarn serve --data n2 --listen 127.0.0.1:7401 --join 127.0.0.1:7400
  tarn serve --listen 0.0.0.0:7400 --advertise 10.0.0.5:7400 --join 10.0.0.4:7400 --insecure`,
		Args: takes(0, 0),
	}
	var config node.Config
	f := cmd.Flags()
	f.StringVar(&config.Dir, "data", "tarn-data", "`DIR` for all that the node stores")
	f.StringVar(&config.Listen, "listen", client.DefaultAddress, "`ADDR` to listen on")
	f.StringVar(&config.Advertise, "advertise", "", "`ADDR` at which clients and nodes reach this one (default --listen)")
	f.StringSliceVar(&config.Join, "join", nil, "`ADDR,…` of members of the cluster to join")
	f.StringVar(&config.Zone, "zone", "", "`NAME` of a failure domain; new replicas are spread over zones")
	f.BoolVar(&config.Insecure, "insecure", false, "allow addresses other than loopback, without TLS or authentication")
	f.BoolVar(&config.Profiling, "profiling", false, "serve Go's profiles under /debug/pprof/")
	logFormat := addChoice(cmd, "log-format", "text", "of the log on standard error", "text", "json")
	logLevel := addChoice(cmd, "log-level", "info", "the least that is logged", "debug", "info", "warn", "error")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if config.Dir == "" {
			return usagef("--data is empty")
		}
		var level slog.Level
		if err := level.UnmarshalText([]byte(logLevel.value)); err != nil {
			return err
		}
		options := &slog.HandlerOptions{Level: level}
		if config.Logger = slog.New(slog.NewTextHandler(os.Stderr, options)); logFormat.value == "json" {
			config.Logger = slog.New(slog.NewJSONHandler(os.Stderr, options))
		}
		if err := serve(cmd.Context(), config); err != nil {
			return errors.New(strings.ReplaceAll(err.Error(), "\n", "; "))
		}
		return nil
	}
	return notAClient(cmd)
}

func serve(ctx context.Context, config node.Config) error {
	n, err := node.Start(ctx, config)
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	<-ctx.Done()
	config.Logger.Info("stopping")
	n.Leave()
	return n.Close()
}
