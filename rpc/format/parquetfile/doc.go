// Package parquetfile reads Apache Parquet files from any writer as Tarn's rows. It is not public API.
//
// Invariants:
//  1. Every row passes the Check of row.NewResultSchema(Fields()). A value that Tarn cannot hold
//     makes its column null and the row unfit; nothing is rounded, wrapped or cut.
//  2. No value of a page is returned before the page's CRC, if it has one, has been checked. A row
//     is returned only if all its leaves agree on its shape, and the last of a row group only if
//     they all end with it.
//  3. The file may be hostile. A Reader holds a page and a dictionary for each leaf, and the metadata
//     of one row group. Pages past 12 MiB in all, and dictionaries past 32 MiB, go to a temporary
//     file of up to 2 GiB: DuckDB writes pages of 100 MB, and pyarrow takes 2 MiB for each column.
//     A page must be under 256 MiB.
//
// The decoders are our own. Those of parquet-go decode a whole page at once, into as much memory
// as it claims.
//
// Data pages may be of version 1 or 2, in any encoding but the obsolete BIT_PACKED, and with any
// codec but LZO. Encrypted files are refused. Statistics and indexes are not read.
//
// # Types
//
//	BOOLEAN, INT32, INT64, FLOAT, DOUBLE  BOOLEAN, INT, BIGINT, FLOAT, DOUBLE
//	BYTE_ARRAY, FIXED_LEN_BYTE_ARRAY      BINARY
//	STRING, ENUM, JSON, UUID, UNKNOWN     STRING
//	signed INT of 8, 16, 32, 64 bits      TINYINT, SMALLINT, INT, BIGINT
//	unsigned INT of 8, 16, 32, 64 bits    SMALLINT, INT, BIGINT, DECIMAL(20, 0)
//	FLOAT16                               FLOAT
//	DECIMAL                               DECIMAL, or STRING above 38 digits
//	DATE                                  DATE
//	TIME                                  STRING like 08:00:00.25
//	TIMESTAMP in millis, micros, nanos    TIMESTAMP(3), (6), (6), or TIMESTAMP_LTZ if adjusted to UTC
//	INT96                                 TIMESTAMP(6)
//	INTERVAL                              STRING like P14M2DT3.5S
//	LIST, or any other repeated field     ARRAY
//	MAP                                   MAP; an ARRAY if it has no values, or keys that are nested
//	any other group                       STRUCT
//
// Any other logical type, such as BSON, GEOMETRY or VARIANT, is what it is stored as. One that does
// not suit its physical type is refused.
package parquetfile
