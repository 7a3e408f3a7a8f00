package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tarnstore/tarn/rpc/client"
)

const (
	watchEvery = 200 * time.Millisecond
	// stuckAfter is when a wait without progress is explained.
	stuckAfter = 30 * time.Second
)

func newNode() *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the nodes, and whether they are up", Example: "  tarn node list", Args: takes(0, 0)}
	out := addOutput(list)
	list.RunE = func(cmd *cobra.Command, _ []string) error {
		return withClient(cmd.Context(), func(c *client.Client) error { return execute(cmd.Context(), c, out, "SHOW NODES") })
	}
	cmd := parent("node", "List, drain and remove the cluster's nodes", list, newDrain(), newUndrain(), newRemove())
	cmd.Example = "  tarn node list\n  tarn node drain 10.0.0.5:7400 --wait\n  tarn node remove 10.0.0.5:7400 --dry-run"
	return cmd
}

type nodeAction func(*client.Client, context.Context, string, client.NodeOptions) (client.NodeProgress, error)

func newDrain() *cobra.Command {
	cmd, _ := newVacate((*client.Client).DrainNode, "drain", "Move a node's leaderships and replicas to the others", `
It stays a member, and keeps the replicas that no other node is free to take. That lasts,
across restarts too, until tarn node undrain or tarn node remove.`)
	return cmd
}

func newRemove() *cobra.Command {
	cmd, options := newVacate((*client.Client).RemoveNode, "remove", "Take a node, live or dead, out of the cluster for good", `
Its replicas are rebuilt elsewhere first, and a live one then exits. If shards have lost
their quorum, only --accept-data-loss goes on: each from its best replica that is left, or
else from the archive. Stop the lost nodes for certain before that.`)
	cmd.Flags().BoolVar(&options.AcceptDataLoss, "accept-data-loss", false, "go on with shards that have lost their quorum, and list what may be gone")
	return cmd
}

func newVacate(action nodeAction, name, short, more string) (*cobra.Command, *client.NodeOptions) {
	cmd := &cobra.Command{
		Use: name + " ADDR", Short: short, Args: takes(1, 1),
		Long:    short + "." + more + "\n\nADDR is as in tarn node list, or the node's ID. A step that would break a quorum is refused.",
		Example: fmt.Sprintf("  tarn node %s 10.0.0.5:7400 --dry-run\n  tarn node %[1]s 10.0.0.5:7400 --wait", name),
	}
	out, options := addOutput(cmd), new(client.NodeOptions)
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "say what would happen, and change nothing")
	wait := cmd.Flags().Bool("wait", false, "show progress until it is done; without this the cluster goes on in the background")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return withClient(cmd.Context(), func(c *client.Client) error {
			first, err := action(c, cmd.Context(), args[0], *options)
			if err != nil {
				return err
			}
			for _, notice := range first.Notices {
				notef("%s", notice)
			}
			last := first
			if *wait && !options.DryRun {
				// An interrupt must not cost the list of losses, which is given only once.
				last, err = watchNode(cmd.Context(), c, first)
				last.Address, last.Losses = first.Address, first.Losses
			}
			return errors.Join(printNode(out, last, options.DryRun), err)
		})
	}
	return cmd, options
}

func newUndrain() *cobra.Command {
	cmd := &cobra.Command{Use: "undrain ADDR", Short: "Let a drained node take its share again", Example: "  tarn node undrain 10.0.0.5:7400", Args: takes(1, 1)}
	out := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return withClient(cmd.Context(), func(c *client.Client) error {
			progress, err := c.UndrainNode(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return printNode(out, progress, false)
		})
	}
	return cmd
}

func leftInWords(p client.NodeProgress) string {
	return count(int64(p.Replicas), "replica") + " and " + count(int64(p.Leads), "leadership")
}

// watchNode has no time limit, since one large replica can take hours.
func watchNode(ctx context.Context, c *client.Client, p client.NodeProgress) (client.NodeProgress, error) {
	for said, saidAt := "", time.Now().Add(-time.Second); !p.Done; {
		if left := leftInWords(p); left != said && p.Replicas+p.Leads > 0 && time.Since(saidAt) >= time.Second {
			notef("%s: %s to go", p.Address, left)
			said, saidAt = left, time.Now()
		} else if time.Since(saidAt) > stuckAfter {
			status, _ := c.Status(ctx) // the next call reports a failure
			notef("%s: still %s to go; %s", p.Address, left, strings.Join(status.Problems, "; "))
			saidAt = time.Now()
		}
		select {
		case <-ctx.Done():
			return p, errors.New("interrupted; the cluster goes on with it")
		case <-time.After(watchEvery):
		}
		next, err := c.NodeProgress(ctx, p.ID)
		if err != nil {
			return p, err
		}
		p = next
	}
	return p, nil
}

func printNode(out output, p client.NodeProgress, dryRun bool) error {
	if out.format() != "table" {
		return out.printFigures(
			figure{"id", int64(p.ID)}, figure{"address", p.Address}, figure{"state", p.State}, figure{"replicas_left", p.Replicas}, figure{"leads_left", p.Leads},
			figure{"done", p.Done && !dryRun}, figure{"dry_run", dryRun}, figure{"losses", append([]string{}, p.Losses...)},
		)
	}
	text := fmt.Sprintf("Node %d at %s is %s, with %s to give up.\n", p.ID, p.Address, p.State, leftInWords(p))
	switch {
	case dryRun && len(p.Losses) > 0:
		text = fmt.Sprintf("Node %d at %s would be removed, with these losses. Nothing was changed.\n", p.ID, p.Address)
	case dryRun:
		text = fmt.Sprintf("Node %d at %s would give up %s. Nothing was changed.\n", p.ID, p.Address, leftInWords(p))
	case p.Done:
		text = fmt.Sprintf("Node %d at %s is %s.\n", p.ID, p.Address, strings.Replace(p.State, "draining", "drained", 1))
	}
	for _, loss := range p.Losses {
		text += "Loss: " + loss + "\n"
	}
	_, err := os.Stdout.WriteString(text)
	return err
}
