package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarnstore/tarn/node"
	"github.com/tarnstore/tarn/node/site"
	"github.com/tarnstore/tarn/rpc/client"
)

func newServe() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node",
		Long: `Run a node. Without --join it starts a new cluster, or resumes the one in --data.
Replicas and leaders spread by themselves as nodes join. Restarting with the same flags always
works, and so does restarting under a new address. SIGTERM hands over leadership first.

Every node has to see the same archive: a shared directory, or S3 with the usual AWS
credentials. The first node sets it, and ALTER CLUSTER SET ('archive' = '…') moves it.
--recover rebuilds a lost cluster from its archive, and fences the old one if it still runs.

On loopback a cluster is open, and on any other address it is secure. A secure cluster's first
node writes ca.pem, admin.token and join.token into --data. Clients need the first two, and other
nodes the last. Restarting an open node with --secure converts it, for good.

The one port serves clients, other nodes, the HTTP API and the console. Kafka's clients need
another, which --kafka opens.

Each flag can also be a variable, as TARN_JOIN_TOKEN_FILE is for --join-token-file. The flag wins.`,
		Example: `  tarn serve
  tarn serve --data n2 --listen 127.0.0.1:7401 --join 127.0.0.1:7400
  tarn serve --listen 0.0.0.0:7400 --advertise 10.0.0.5:7400 --join 10.0.0.4:7400 --join-token-file join.token
  tarn serve --kafka 127.0.0.1:9092
  tarn serve --archive s3://backups/tarn --s3-endpoint http://127.0.0.1:9000
  tarn serve --data rebuilt --archive s3://backups/tarn --recover`,
		Args: takes(0, 0),
	}
	config := node.Config{Report: func(line string) { fmt.Fprintln(os.Stderr, line) }}
	f := cmd.Flags()
	f.StringVar(&config.Dir, "data", "tarn-data", "`DIR` for all that the node stores")
	f.StringVar(&config.Listen, "listen", client.DefaultAddress, "`ADDR` to listen on")
	f.StringVar(&config.Advertise, "advertise", "", "`ADDR` at which clients and nodes reach this one (default --listen)")
	f.StringSliceVar(&config.Join, "join", nil, "`ADDR,...` of members of the cluster to join")
	f.StringVar(&config.Zone, "zone", "", "`NAME` of a failure domain; each shard's replicas are spread over zones")
	f.StringVar(&config.Archive, "archive", "", "`LOCATION` of the archive, DIR or s3://BUCKET/PREFIX (default the cluster's, or <data>/archive)")
	f.StringVar(&config.S3Endpoint, "s3-endpoint", "", "`URL` of an S3 server other than Amazon's")
	f.StringVar(&config.Kafka, "kafka", "", "`ADDR` on which to speak Kafka's protocol too; for 0.0.0.0, clients are told the host of --advertise")
	f.BoolVar(&config.Recover, "recover", false, "if --data is empty, rebuild a lost cluster from --archive")
	f.BoolVar(&config.Secure, "secure", false, "use TLS, tokens and permissions, also on loopback")
	f.BoolVar(&config.Insecure, "insecure", false, "stay open on addresses other than loopback, so that anyone who reaches them may do everything")
	f.StringVar(&config.JoinTokenFile, "join-token-file", "", "`FILE` with the secure cluster's join.token")
	f.StringVar(&config.TLSCert, "tls-cert", "", "`FILE` with a certificate of your own, in PEM, for clients and browsers; read again when it changes")
	f.StringVar(&config.TLSKey, "tls-key", "", "`FILE` with that certificate's key")
	f.BoolVar(&config.NewAdminToken, "new-admin-token", false, "write a new admin.token, and revoke the admin's others")
	f.BoolVar(&config.Profiling, "profiling", false, "serve Go's profiles under /debug/pprof/")
	logFormat := addChoice(cmd, "log-format", "text", "format of the log on standard error", "text", "json")
	logLevel := addChoice(cmd, "log-level", "info", "lowest level that is logged", "debug", "info", "warn", "error")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		taken, err := takeEnvironment(cmd)
		if err != nil {
			return err
		} else if err := checkServe(cmd, config); err != nil {
			return nameVariables(err, taken)
		}
		config.Logger = newLogger(logFormat.value, logLevels[logLevel.value])
		warnOfTypos(cmd, config.Logger)
		if err := serve(cmd.Context(), config); err != nil {
			return errors.New(strings.ReplaceAll(err.Error(), "\n", "; "))
		}
		return nil
	}
	return notAClient(cmd)
}

var logLevels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

func newLogger(format string, least slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: least}
	if format == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

func checkServe(cmd *cobra.Command, config node.Config) error {
	if err := refuseEmpty(cmd, "data", "archive", "kafka", "join-token-file", "tls-cert"); err != nil {
		return err
	}
	switch {
	case config.Insecure && (config.Secure || config.JoinTokenFile != "" || config.TLSCert != "" || config.NewAdminToken):
		return usagef("--insecure cannot go with --secure, --join-token-file, --tls-cert or --new-admin-token")
	case (config.TLSCert == "") != (config.TLSKey == ""):
		return usagef("--tls-cert and --tls-key go together")
	case config.Recover && len(config.Join) > 0:
		return usagef("--recover starts a new cluster, so it cannot go with --join; recover on one node, and have the others join it")
	}
	if err := cmp.Or(config.CheckAddresses(), site.CheckFlags(config.Archive, config.S3Endpoint)); err != nil {
		return usagef("%v", err)
	}
	return nil
}

func serve(ctx context.Context, config node.Config) error {
	spareThreads()
	n, err := node.Start(ctx, config)
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		config.Logger.Info("stopping")
	case <-n.Removed():
		config.Logger.Info("stopping, since this node was removed from its cluster; its data directory can be deleted", "data", config.Dir)
	}
	n.Leave()
	return n.Close()
}
