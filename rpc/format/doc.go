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
// Reading has three layers. open.go unpacks an input and decides what it is; one file for each format
// cuts it into records; and internal/convert turns their values into a row's.
package format
