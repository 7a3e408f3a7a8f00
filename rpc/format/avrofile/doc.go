// Package avrofile reads Avro container files from any writer as Tarn's rows. It is not public API.
//
// Invariants:
//  1. Every row passes the Check of row.NewResultSchema(Fields()). A value that Tarn cannot hold
//     makes its column null and the row unfit; nothing is rounded, wrapped or cut.
//  2. No row of a block is returned before the block's sync marker and its codec's checksum have
//     been checked, and its last row only if the rows fill it exactly. Avro does not mark the end of
//     a file, so one that is cut between two blocks reads as a shorter file.
//  3. The file may be hostile. A Reader holds one block, of up to 32 MiB compressed and 64 MiB
//     decompressed, a codec's window and a row: about 128 MiB at worst, and 1 MiB for most files.
//     A schema is measured as it would be with every name replaced by its type.
//
// The decoder is our own. The Avro libraries decode through Go values, and so allocate for each.
// Only the codecs come from libraries: deflate, snappy, zstandard, bzip2 and xz.
//
// # Types
//
//	boolean, int, long, float, double    BOOLEAN, INT, BIGINT, FLOAT, DOUBLE
//	string, enum, uuid, null             STRING
//	bytes, fixed                         BINARY
//	decimal                              DECIMAL, or STRING above 38 digits
//	date                                 DATE
//	time-millis, time-micros             STRING like 08:00:00.25
//	timestamp-millis, -micros, -nanos    TIMESTAMP_LTZ(3), (6), (6)
//	local-timestamp-*                    TIMESTAMP(3), (6), (6)
//	duration                             STRING like P14M2DT3.5S
//	array, map, record                   ARRAY, MAP, STRUCT; a record of no fields is the STRING {}
//	array with the logical type map      MAP, as Paimon and Iceberg write keys other than strings
//	union of null and one type           that type
//	union of int, long or float, double  BIGINT or DOUBLE
//	any other union                      STRING: the value's JSON form, without quotes around it
//
// Any other logical type, or an invalid one, is its base type. A schema that is no record gives one
// column, named value. Recursive schemas are refused. The files of Tarn's archive have the two kinds
// of timestamp the other way round, as Paimon does, and keep in "doc" a name that Avro does not
// allow. They are read so.
package avrofile
