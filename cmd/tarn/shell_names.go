package main

import (
	"context"
	"slices"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/client"
)

// catalogNames asks the cluster for names when they are first needed. Whatever it cannot
// find out in time, it leaves out.
type catalogNames struct {
	client *client.Client
	known  map[string][]string // by the statement that lists them
}

// forget is for after a statement, which may have changed any name.
func (n *catalogNames) forget() { n.known = nil }

func (n *catalogNames) databases(ctx context.Context) []string { return n.list(ctx, "SHOW DATABASES") }

// datasets takes "" for the default database.
func (n *catalogNames) datasets(ctx context.Context, database string) []string {
	if database != "" {
		database = " FROM " + row.QuoteName(database)
	}
	return slices.Concat(n.list(ctx, "SHOW STREAMS"+database), n.list(ctx, "SHOW TABLES"+database))
}

// columns takes a dataset's name as it is written in SQL.
func (n *catalogNames) columns(ctx context.Context, dataset string) []string {
	return n.list(ctx, "DESCRIBE "+dataset)
}

func (n *catalogNames) list(ctx context.Context, statement string) []string {
	names, known := n.known[statement]
	if known {
		return names
	}
	names, answered := columnOf(ctx, n.client, statement, "name")
	if !answered {
		return nil
	}
	if n.known == nil {
		n.known = map[string][]string{}
	}
	n.known[statement] = names
	return names
}

func columnOf(ctx context.Context, c *client.Client, statement, column string) (texts []string, answered bool) {
	results, err := c.Exec(ctx, statement)
	for _, result := range results {
		for _, r := range result.Rows {
			value, _ := r.Get(column)
			if text, ok := value.(string); ok {
				texts = append(texts, text)
			}
		}
	}
	return texts, err == nil
}
