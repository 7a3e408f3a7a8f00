// Package format reads and writes rows as people's files: CSV and JSON lines.
// It also writes Parquet, and tables for a terminal.
//
// Invariants:
//  1. What a CSV or JSON-lines Writer writes, a Reader reads back to the same
//     rows, null and the empty string included, up to 32 MiB of text a row.
//  2. Input that could be misread is refused, with its line and the cause.
//  3. Neither side holds more than a bounded number of rows, and a Reader never
//     waits for input beyond the row it returns.
//
// Reading has three layers: lines.go cuts bytes into numbered lines, detect.go
// decides what they are, and one file for each format turns them into rows.
// The spelling of values belongs to package row.
package format
