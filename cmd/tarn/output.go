package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// output is how a command prints its results.
type output struct{ flag *choice }

func addOutput(cmd *cobra.Command) output {
	flag := addChoice(cmd, "format", "", "format of the output (default table on a terminal, else jsonl)", "table", "csv", "jsonl")
	flag.refused = map[string]string{"parquet": "only read, changes and get write Parquet; choose table, csv or jsonl"}
	return output{flag}
}

// addExport is addOutput for a command whose one result, of the dataset that its first
// argument names, can also be a Parquet file.
func addExport(cmd *cobra.Command) output {
	o := addOutput(cmd)
	o.flag.allowed, o.flag.refused = append(o.flag.allowed, "parquet"), nil
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if !o.parquet() {
			return nil
		} else if isTerminal(os.Stdout) {
			return usagef("Parquet is not for a terminal; send it to a file, such as: %s %s --format parquet > %s.parquet",
				cmd.CommandPath(), strings.Join(args, " "), args[0])
		}
		// Readers would apply the new footer to the old bytes.
		if info, err := os.Stdout.Stat(); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			return usagef("the output file is not empty, and Parquet cannot be appended; use > and not >>")
		}
		return nil
	}
	return o
}

func (o output) parquet() bool { return o.flag.value == "parquet" }

func (o output) format() string {
	switch {
	case o.flag.value != "":
		return o.flag.value
	case isTerminal(os.Stdout):
		return "table"
	}
	return "jsonl"
}

func (o output) print(schema *row.Schema, rows ...row.Row) error {
	w, err := format.NewWriter(interruptible{context.Background(), os.Stdout}, o.format(), schema)
	if err != nil {
		return err
	}
	for _, r := range rows {
		if err := w.Write(r); err != nil {
			return err
		}
	}
	return w.Close()
}

// figure is one column of a one-row result.
type figure struct {
	name  string
	value any // a bool, int, int64, float64, string or []string
}

func (o output) printFigures(figures ...figure) error {
	var fields []row.Field
	var values []any
	for _, f := range figures {
		t := row.Type{Kind: row.KindString}
		switch f.value.(type) {
		case bool:
			t.Kind = row.KindBoolean
		case int, int64:
			t.Kind = row.KindBigInt
		case float64:
			t.Kind = row.KindDouble
		case []string:
			t = row.Type{Kind: row.KindArray, Elem: &row.Type{Kind: row.KindString}}
		}
		fields, values = append(fields, row.Field{Name: f.name, Type: t}), append(values, f.value)
	}
	schema, err := row.NewResultSchema(fields)
	if err != nil {
		return err
	}
	encoded, err := schema.Append(nil, values)
	if err != nil {
		return err
	}
	r, _, err := schema.Next(encoded)
	if err != nil {
		return err
	}
	return o.print(schema, r)
}

// count spells a number of things, such as "1 row" or "2 rows".
func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
