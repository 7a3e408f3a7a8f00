// Package row defines Tarn's types and schemas, and converts rows between
// their stored form, Go values, JSON and text.
//
// A [Schema] encodes rows with [Schema.Append], [Schema.AppendJSON] or a
// [Builder]. [Schema.Next] turns encoded bytes into a [Row], which is read with
// [Row.Scan], [Row.Values] or [Row.AppendJSON].
//
// Invariants:
//  1. Whatever this package encodes passes [Schema.Check], and whatever passes
//     Check can be decoded and printed. A Row holds only such bytes.
//  2. Every value takes at least one byte, so reading takes time and memory in
//     proportion to the input, whatever counts the input claims.
//  3. A value that does not fit its column is refused with a [ValueError],
//     never wrapped, rounded or cut. A [time.Time] is the one exception: it is
//     truncated to the column's precision, so that time.Now() just works.
//     FLOAT and DOUBLE are approximate by nature: they take the nearest value
//     to a written number, and refuse one that would become infinite or zero.
//  4. The machine's time zone never matters.
//
// # Encoding
//
// A row is an Avro record in binary encoding, with the types that Apache Paimon
// uses, so that rows can be copied into its files unchanged. A varint is
// zigzag-encoded in as few bytes as possible. A nullable value starts with the
// byte 0 (null, and nothing follows) or 2.
//
//	Type              Bytes                                 Go value        JSON
//	BOOLEAN           0 or 1                                bool            true
//	TINYINT..BIGINT   varint                                int8..int64     42
//	FLOAT, DOUBLE     IEEE 754, little-endian               float32/64      1.5, -0, "NaN", "Infinity"
//	DECIMAL(p, s)     length, then the value times 10^s     Decimal         "4.50"
//	                  in big-endian two's complement
//	STRING            length, UTF-8                         string          "text"
//	BINARY            length, bytes                         []byte          base64
//	DATE              varint days since 1970                time.Time       "2026-02-28"
//	TIMESTAMP(p)      varint milliseconds since 1970,       time.Time       "2026-02-28T08:00:00.25"
//	                  or microseconds if p > 3
//	TIMESTAMP_LTZ(p)  the same                              time.Time       "2026-02-28T08:00:00.25Z"
//	ARRAY             blocks of elements                    []any           [1,2]
//	MAP               blocks of key, value                  []MapEntry      {"key":1}
//	STRUCT            its fields in order                   map[string]any  {"name":1}
//
// A block is a varint count and that many items; a count of zero ends the list.
// A negative count stands for its absolute value, and is followed by the
// block's size in bytes. Dates and times lie in the years 1 to 9999, and are
// decoded in UTC.
package row
