package syntax

import (
	"maps"
	"slices"
	"strings"
)

// structuralWords can follow a value or a table's name, so without AS none is an alias.
var structuralWords = strings.Fields(`AND AS ASC BETWEEN BY CROSS DESC DIV ELSE END ESCAPE EXCEPT FOR FROM FULL
	GROUP HAVING ILIKE IN INNER INTERSECT IS JOIN LATERAL LEFT LIKE LIMIT MINUS NATURAL NULLS OFFSET ON OR ORDER
	QUALIFY REGEXP RIGHT RLIKE SELECT SET THEN UNION WHEN WHERE WINDOW`)

var keywords = strings.Fields(`ADD AFTER ALL ALTER AND ANY ARCHIVE AS ASC BEGIN BETWEEN BRANCH BRANCHES BUCKETS BY
	CASCADE CASE CAST CHECKPOINTS CLUSTER COLUMN COLUMNS COMMENT COMPACT CONSTRAINT CREATE DATABASE DATABASES DAY
	DELETE DESC DESCRIBE DISTINCT DIV DROP EDITOR ELSE EMPTY END ENFORCED ESCAPE EXISTS EXPLAIN EXTRACT FALSE FILTER
	FIRST FOR FROM GRANT GRANTS GROUP GROUPS HAVING HOP HOUR IF ILIKE IN INSERT INTERVAL INTO IS JOB JOBS JOIN KEY LAST
	LEFT LIKE LIMIT METADATA MINUTE MONTH NODES NOT NULL NULLS OF OFFSET ON OR ORDER OWNER PARTITION PARTITIONED
	PARTITIONS PAUSE PRIMARY PROCTIME REJECTS RENAME REPLACE RESET RESTORE RESUME REVOKE RLIKE ROTATE SECOND SELECT SET
	SHOW STREAM STREAMS SYSTEM_TIME TABLE TABLES TAG TAGS TBLPROPERTIES THEN TO TOKEN TOKENS TRUE TRUNCATE TRY_CAST
	TUMBLE TYPE UNION UPDATE USER USERS USING VALUES VERSION VERSIONS VIEWER WATERMARK WEEK WHEN WHERE WITH YEAR`)

// Keywords returns the words of the grammar and the names of types, in upper case and sorted.
func Keywords() []string {
	return slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(keywords), maps.Keys(kindsByName))))
}

func (t token) isAny(spellings ...string) bool { return slices.ContainsFunc(spellings, t.is) }

func (t token) isStructural() bool { return t.kind == tokenWord && t.isAny(structuralWords...) }

// startsValue reports whether t more likely begins a value than follows one. That tells
// the keywords NOT, CASE and DISTINCT from columns with those names.
func (t token) startsValue() bool {
	switch t.kind {
	case tokenEnd:
		return false
	case tokenSymbol:
		return t.isAny("(", "-", "+", "~")
	}
	return !t.isAny("FROM", "AS", "AND", "OR", "IS", "IN", "LIKE", "BETWEEN", "THEN", "ELSE", "ASC", "DESC", "WHERE")
}
