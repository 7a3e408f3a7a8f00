package row

import (
	"fmt"
	"strings"
)

// Op is what a row written to a table, or read from its changelog, does to its key.
type Op uint8

// The ops, numbered as in Apache Paimon. The zero Op is Insert.
const (
	Insert       Op = iota // +I
	UpdateBefore           // -U: retracts the row as it was
	UpdateAfter            // +U
	Delete                 // -D
)

var opNames = [...]string{Insert: "+I", UpdateBefore: "-U", UpdateAfter: "+U", Delete: "-D"}

// ParseOp reads +I, -U, +U or -D, in either case.
func ParseOp(text string) (Op, error) {
	for op, name := range opNames {
		if len(text) == len(name) && strings.EqualFold(text, name) {
			return Op(op), nil
		}
	}
	return 0, fmt.Errorf("%q is not one of +I, -U, +U and -D", shorten(text))
}

// String returns +I, -U, +U or -D.
func (op Op) String() string {
	if op > Delete {
		return fmt.Sprintf("Op(%d)", uint8(op))
	}
	return opNames[op]
}

// Retracts reports whether op is UpdateBefore or Delete.
func (op Op) Retracts() bool { return op == UpdateBefore || op == Delete }
