// Package syntax turns Tarn's SQL into statements. It checks what the text
// alone can show; whether a name exists or a value fits is for its callers.
// It is not public API.
//
//	statement = CREATE DATABASE [IF NOT EXISTS] ident
//	          | DROP DATABASE [IF EXISTS] ident [CASCADE | RESTRICT]
//	          | CREATE STREAM [IF NOT EXISTS] name (column | watermark, ...)
//	              [WITH options | TBLPROPERTIES options]
//	          | CREATE STREAM [IF NOT EXISTS] name WITH ('kafka.format' = 'raw', ...)
//	          | ALTER STREAM [IF EXISTS] name SET [TBLPROPERTIES] options
//	          | ALTER STREAM [IF EXISTS] name RESET (key, ...)
//	          | CREATE TABLE [IF NOT EXISTS] name (column [primary] | primary (ident, ...), ...)
//	              {USING paimon | COMMENT string | PARTITIONED BY (ident [type], ...)
//	              | (WITH | TBLPROPERTIES | OPTIONS) options}
//	          | ALTER TABLE, with SET or RESET as for a stream
//	          | ALTER TABLE name DROP [IF EXISTS] PARTITION (ident = expr, ...), ...
//	          | ALTER (STREAM | TABLE) [IF EXISTS] name change, ...
//	          | ALTER (STREAM | TABLE) name CREATE TAG [IF NOT EXISTS] label [origin]
//	          | ALTER (STREAM | TABLE) name CREATE BRANCH [IF NOT EXISTS] label [origin | EMPTY]
//	          | ALTER (STREAM | TABLE) name (DROP | DELETE) (TAG | BRANCH) [IF EXISTS] label
//	          | ALTER CLUSTER SET options | ARCHIVE [STREAM | TABLE] name | TRUNCATE [STREAM] name
//	          | RESTORE [TABLE] name ([TO] asof | TO BRANCH label)
//	          | DROP (STREAM | TABLE) [IF EXISTS] name | COMPACT TABLE name
//	          | DROP GROUP [IF EXISTS] label ON name
//	          | (DESCRIBE | SHOW CREATE) [STREAM | TABLE] name | SHOW COLUMNS FROM name
//	          | SHOW DATABASES | SHOW NODES | SHOW CLUSTER | SHOW (STREAMS | TABLES) [FROM ident]
//	          | SHOW (PARTITIONS | BUCKETS | VERSIONS | TAGS | BRANCHES) [FROM] name
//	          | SHOW GROUPS [FROM name]
//	          | INSERT INTO name [(ident, ...)] VALUES (expr, ...), ...
//	          | [EXPLAIN] [INSERT INTO name [(ident, ...)]] query
//	          | [EXPLAIN] UPDATE name [alias] SET ident = expr, ... [WHERE expr]
//	          | [EXPLAIN] DELETE FROM name [alias] [WHERE expr]
//	          | [EXPLAIN] CREATE [OR REPLACE] JOB [IF NOT EXISTS] ident [WITH options]
//	              AS (feed | BEGIN feed; ... END)
//	          | (PAUSE | RESUME | EXPLAIN | SHOW CREATE) JOB ident | DROP JOB [IF EXISTS] ident
//	          | SHOW JOBS | SHOW CHECKPOINTS [FROM] ident | SHOW REJECTS [FROM] [JOB | TABLE] name
//	          | CREATE USER [GROUP] [IF NOT EXISTS] label | DROP USER [GROUP] [IF EXISTS] label
//	          | ALTER USER label (ROTATE TOKEN [KEEP OLD] | REVOKE [OLD] TOKENS)
//	          | ALTER USER GROUP label (ADD | DROP) label, ...
//	          | GRANT role ON scope TO label, ... | REVOKE (role | ALL) ON scope FROM label, ...
//	          | SHOW USERS | SHOW USER GROUPS | SHOW CURRENT USER | SHOW GRANTS [ON scope] [FOR label]
//	role      = VIEWER | EDITOR | OWNER
//	scope     = CLUSTER | DATABASE ident | [STREAM | TABLE] name
//	feed      = INSERT INTO name [(ident, ...)] union
//	union     = (query | (union)) {UNION ALL (query | (union))}
//	from      = (name [[FOR] asof] | window | TABLE(window)) [alias]
//	          | in a job also: (union) [alias], and after either, joins
//	join      = [INNER | LEFT [OUTER]] JOIN name FOR SYSTEM_TIME AS OF PROCTIME() [alias] ON expr
//	window    = TUMBLE(timed, size [, offset]) | HOP(timed, slide, size [, offset]), all intervals
//	            and each argument may follow Flink's name for it, as in SIZE =>
//	timed     = [TABLE] name, (ident | DESCRIPTOR(ident))
//	query     = SELECT [DISTINCT] ({ident .} * | expr [alias]), ...
//	              [FROM from] [WHERE expr] [GROUP BY expr, ...] [HAVING expr]
//	              [ORDER BY expr [ASC | DESC] [NULLS (FIRST | LAST)], ...] [LIMIT n] [OFFSET n]
//	alias     = [AS] ident
//	asof      = (VERSION | SYSTEM_VERSION) AS OF (n | string) | (TIMESTAMP | SYSTEM_TIME) AS OF expr
//	origin    = asof | AS OF VERSION (n | string) | AS OF TIMESTAMP expr
//	label     = ident | string
//	change    = ADD [COLUMN] [IF NOT EXISTS] path typed [FIRST | AFTER ident], ...
//	          | DROP [COLUMN] [IF EXISTS] path, ...    (either list may be in parentheses)
//	          | RENAME [COLUMN] path TO ident
//	          | (ALTER | CHANGE | MODIFY) [COLUMN] path
//	              ([SET DATA] TYPE type | (DROP | SET) NOT NULL | COMMENT string)
//	path      = ident {. ident}
//	primary   = [CONSTRAINT ident] PRIMARY KEY, which NOT ENFORCED may end
//	name      = [ident .] ident [@ ident]
//	column    = ident typed
//	typed     = type [METADATA FROM string] [COMMENT string]
//	watermark = WATERMARK FOR ident AS ident [- interval]
//	options   = (key = value, ...)
//	type      = (scalar | ARRAY<type> | MAP<type, type> | STRUCT<ident: type, ...>)
//	              [NOT NULL | NULL]
//	expr      = literal | interval | ident | (expr, ...) | ARRAY[expr, ...] | MAP[expr, ...]
//	          | ident([DISTINCT] expr, ...) [FILTER (WHERE expr)] | ident(*)
//	          | (CAST | TRY_CAST)(expr AS type) | EXTRACT(ident FROM expr)
//	          | CASE [expr] {WHEN expr THEN expr} [ELSE expr] END
//	          | expr . ident | expr[expr] | (+ | - | ~) expr
//	          | expr (* | / | % | DIV) expr | expr (+ | - | "||") expr
//	          | expr (<< | >> | >>>) expr | expr & expr | expr ^ expr | expr "|" expr
//	          | expr (= | == | <> | != | < | <= | > | >= | <=>) expr
//	          | expr IS [NOT] (NULL | TRUE | FALSE | DISTINCT FROM expr)
//	          | expr [NOT] (IN (expr, ...) | BETWEEN expr AND expr | RLIKE expr)
//	          | expr [NOT] (LIKE | ILIKE) expr [ESCAPE string]
//	          | expr [NOT] (LIKE | ILIKE) (ANY | SOME | ALL) (expr, ...)
//	          | NOT expr | expr AND expr | expr OR expr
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
