// Package format reads people's files as rows, and writes rows as files and for a terminal. It is not public API.
//
// Invariants:
//  1. What a CSV, JSON-lines or Parquet Writer writes, a Reader reads back to the same rows, null and
//     the empty string included, up to 32 MiB of text a row.
//  2. Input that could be misread is refused, with its line and the cause. Every guess is reported.
//  3. Neither side holds more than a bounded number of rows. A Reader waits for input beyond the row
//     that it returns only to settle a guess, and then not for long.
//  4. Every pass over a File gives the same rows.
//
// Reading has three layers. sniff.go and open.go unpack an input and decide what it is. Each format cuts
// it into records (records.go). internal/convert turns their values into a row's, and where one can be
// read in two ways, asks lookahead.go for later records.
//
// A file of rejects has its input's rows after a first column, _rejected. That is the reason, and then
// the load's guesses as [column, topic, answer], with no column for what holds throughout. There is no
// version: a reader ignores topics that it does not know.
//
//	line 3: column "id": "x" is not a valid INT; read with [["","null","NA"],["day","date-order","mdy"]]
package format
