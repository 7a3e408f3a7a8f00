package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tarnstore/tarn/node/sql/syntax"
	"github.com/tarnstore/tarn/rpc/client"
)

const statementsHelp = `Rows:
  SELECT … FROM name [VERSION AS OF …] [WHERE …] [GROUP BY …] [HAVING …] [ORDER BY …] [LIMIT n]
  INSERT INTO name [(column, …)] VALUES (…), … | SELECT …
  UPDATE table SET column = …, … [WHERE …]
  DELETE FROM table [WHERE …]
  EXPLAIN SELECT | INSERT | UPDATE | DELETE …
Definitions:
  CREATE TABLE name (column TYPE, …, PRIMARY KEY (…)) [PARTITIONED BY (…)] [WITH (…)]
  CREATE STREAM name (column TYPE, …) [WITH ('option' = 'value', …)]
  CREATE DATABASE name
  ALTER TABLE | STREAM name SET ('option' = 'value', …) | RESET ('option', …)
  ALTER TABLE | STREAM name ADD | RENAME | ALTER | DROP COLUMN …
  ALTER TABLE name DROP PARTITION (column = value, …)
  ALTER CLUSTER SET ('option' = 'value', …)
  DROP TABLE | STREAM | DATABASE | GROUP | JOB | USER …
  COMPACT TABLE name
  TRUNCATE STREAM name
Jobs:
  CREATE [OR REPLACE] JOB name [WITH (…)] AS INSERT INTO … SELECT …
  PAUSE | RESUME | EXPLAIN JOB name
Versions:
  ARCHIVE name
  ALTER TABLE | STREAM name CREATE | DROP TAG | BRANCH …
  RESTORE TABLE name TO VERSION AS OF … | TIMESTAMP AS OF … | BRANCH …
Users:
  CREATE USER name
  GRANT viewer | editor | owner ON name TO user
  REVOKE viewer | editor | owner ON name FROM user
Information:
  SHOW TABLES | STREAMS | DATABASES | GROUPS | JOBS | USERS | GRANTS | NODES | CLUSTER
  SHOW VERSIONS | TAGS | BRANCHES | REJECTS FROM name
  SHOW CHECKPOINTS FROM job
  SHOW BUCKETS FROM table
  SHOW PARTITIONS FROM stream
  SHOW CREATE TABLE | STREAM | JOB name
  DESCRIBE name`

func newSQL() *cobra.Command {
	cmd := &cobra.Command{
		Use:   `sql ["STATEMENT; …" | -f FILE]`,
		Short: "Run SQL statements, or open a shell",
		Long: `Run SQL statements in order, up to the first that fails, and print rows as they arrive.
With neither statements nor a file, read them from standard input, or on a terminal open a
shell, in which \? gives help.

` + statementsHelp,
		Example: `  tarn sql "CREATE TABLE users (id BIGINT, name STRING, PRIMARY KEY (id))"
  tarn sql "INSERT INTO users VALUES (1, 'Ada'); SELECT * FROM users WHERE id = 1"
  tarn sql "CREATE STREAM clicks (ts TIMESTAMP, page STRING) WITH ('partitions' = '4')"
  tarn sql --format csv "SELECT page, count(*) AS n FROM clicks GROUP BY page ORDER BY n DESC"
  tarn sql -f schema.sql`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return usagef(`put the statements in quotes, as one argument: tarn sql "SELECT * FROM t"`)
			}
			return nil
		},
	}
	out := addOutput(cmd)
	file := cmd.Flags().StringP("file", "f", "", "read statements from `FILE`, or - for standard input")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := refuseEmpty(cmd, "file"); err != nil {
			return err
		} else if len(args) > 0 && *file != "" {
			return usagef("give statements or --file, not both")
		}
		in, err := openInput(*file)
		if err != nil {
			return err
		}
		defer in.Close() //nolint:errcheck // only read
		ctx := cmd.Context()
		return withClient(ctx, func(c *client.Client) error {
			switch {
			case len(args) > 0:
				return execute(ctx, c, out, args[0])
			case *file == "" && isTerminal(in):
				return shell(c, out)
			}
			return executeScript(ctx, c, out, in)
		})
	}
	return cmd
}

// openInput takes "" and "-" for standard input.
func openInput(path string) (*os.File, error) {
	if path == "" || path == "-" {
		return os.Stdin, nil
	}
	return os.Open(path)
}

// executeScript sends a script whole, so that a syntax error anywhere stops all of it. One
// too long for that goes in parts, cut after a statement.
func executeScript(ctx context.Context, c *client.Client, out output, in io.Reader) error {
	for text, line := "", 1; ; {
		var more []byte
		err := untilInterrupted(ctx, func() (err error) {
			more, err = io.ReadAll(io.LimitReader(in, int64(syntax.StatementBytesMax+1-len(text))))
			return err
		})
		if err != nil {
			return err
		}
		text += string(more)
		part := text
		if len(text) > syntax.StatementBytesMax {
			if part = syntax.Whole(text[:syntax.StatementBytesMax]); part == "" {
				return fmt.Errorf("line %d: no statement ends within the limit of 16 MiB", line)
			}
		}
		if err := execute(ctx, c, out, part); err != nil && line > 1 {
			return fmt.Errorf("counting from line %d: %w", line, err)
		} else if err != nil || len(part) == len(text) {
			return err
		}
		text, line = text[len(part):], line+strings.Count(part, "\n")
	}
}
