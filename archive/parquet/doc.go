// Package parquet writes rows as Apache Parquet files, and reads those files back. It is not
// public API, and reads no file that it did not write.
//
// A row is one value of package cell for each field. Types map as Apache Paimon maps them.
//
// Invariants:
//  1. A Reader returns the values that the Writer was given, in their shortest encoding.
//  2. Open checks every byte of a file before it believes any. Pages are checked again as
//     they are read.
//  3. A Writer holds one compressed row group, a page for each column, and the encoded
//     footer. A Reader holds a page for each column. The more columns, the smaller the
//     pages: together they take about pagesBytes, plus the current row.
//  4. Statistics are true or absent, never approximate in the wrong direction.
//
// The metadata and level codecs are those of parquet-go. Its own writer and reader are not
// used, since they cannot keep invariant 3: they size their buffers by the column, not by the
// file, and hold the metadata of every row group decoded.
//
// # Format
//
// Data pages are of version 1, PLAIN and compressed with zstd. PLAIN matters: Paimon's Java
// reader misreads DELTA_LENGTH_BYTE_ARRAY without an error. A page ends with a row, unless
// that would take it to over twice its usual size.
//
// The footer's key "tarn.v1.crc32c" has as its value eight lower-case hexadecimal digits: the
// CRC-32C of all bytes of the file but those eight. The key holds the version of this layout.
package parquet
