// Package syntax turns Tarn's SQL into statements. It checks what the text
// alone can show; whether a name exists or a value fits is for its callers.
//
//	statement = CREATE DATABASE [IF NOT EXISTS] ident
//	          | DROP DATABASE [IF EXISTS] ident [CASCADE | RESTRICT]
//	          | CREATE STREAM [IF NOT EXISTS] name (column | watermark, ...)
//	              [WITH options | TBLPROPERTIES options]
//	          | ALTER STREAM [IF EXISTS] name SET [TBLPROPERTIES] options
//	          | ALTER STREAM [IF EXISTS] name RESET (key, ...)
//	          | DROP STREAM [IF EXISTS] name
//	          | DROP GROUP [IF EXISTS] (ident | string) ON name
//	          | DESCRIBE [STREAM] name | SHOW CREATE [STREAM] name
//	          | SHOW DATABASES | SHOW NODES | SHOW STREAMS [FROM ident]
//	          | SHOW PARTITIONS [FROM] name | SHOW GROUPS [FROM name]
//	          | INSERT INTO name [(ident, ...)] VALUES (expr, ...), ...
//	name      = [ident .] ident [@ ident]
//	column    = ident type [COMMENT string]
//	watermark = WATERMARK FOR ident AS ident [- interval]
//	options   = (key = value, ...)
//	type      = (scalar | ARRAY<type> | MAP<type, type> | STRUCT<ident: type, ...>)
//	              [NOT NULL | NULL]
//	expr      = literal | interval | ident | ident(expr, ...) | (expr)
//	          | ARRAY[expr, ...] | MAP[expr, ...] | CAST(expr AS type)
//	          | (+ | -) expr | expr (* | / | %) expr | expr (+ | - | "||") expr
//	interval  = INTERVAL '5' SECOND | INTERVAL 1 DAY 2 HOURS | INTERVAL '2 hours'
//	          | INTERVAL '1 02:30' DAY TO MINUTE
//
// No word is reserved: where one could be a keyword or a name, the next token
// decides. Backticks quote any name. Strings and comments follow Spark SQL.
//
// Invariants:
//  1. Parsing takes time and memory in proportion to the text.
//  2. No tree is higher than [ExprDepthMax], so callers may walk it recursively.
//  3. Every name and string in a tree, and every error, is valid UTF-8.
package syntax
