package syntax

import (
	"fmt"
	"strings"
	"time"
)

// Format spells e in Spark's manner, with each operator in parentheses. It is for people to
// read: it ends in "..." after about bytesMax bytes.
func Format(e Expr, bytesMax int) string {
	f := formatter{bytesMax: bytesMax}
	f.expr(e)
	return harmless(head(f.out.String(), bytesMax))
}

type formatter struct {
	out      strings.Builder
	bytesMax int
}

// write takes text, expressions, and lists of them.
func (f *formatter) write(parts ...any) {
	for _, part := range parts {
		if f.out.Len() > f.bytesMax {
			return
		}
		switch part := part.(type) {
		case Expr:
			f.expr(part)
		case []Expr:
			f.join(part, ", ")
		default:
			fmt.Fprint(&f.out, part)
		}
	}
}

func (f *formatter) join(exprs []Expr, separator string) {
	for i, e := range exprs {
		f.write(only(i > 0, separator), e)
	}
}

func only(wanted bool, text string) string {
	if wanted {
		return text
	}
	return ""
}

func (f *formatter) expr(e Expr) {
	switch e := e.(type) {
	case *ColumnRef:
		f.write(e.Name)
	case *Star:
		f.write(strings.Join(append([]string{e.Qualifier}, e.Fields...), "."), only(e.Qualifier != "", "."), "*")
	case *Field:
		f.write(e.Value, ".", e.Name)
	case *Index:
		f.write(e.Value, "[", e.Key, "]")
	case *Call:
		f.write(strings.ToLower(e.Name), "(", only(e.Distinct, "DISTINCT "), e.Args, ")")
		if e.Filter != nil {
			f.write(" FILTER (WHERE ", e.Filter, ")")
		}
	case *Cast:
		f.write(only(e.Try, "TRY_"), "CAST(", e.Value, " AS ", e.Type, ")")
	case *Unary:
		f.write("(", e.Op, " ", e.Operand, ")")
	case *Binary:
		f.write("(", e.Left, " ", e.Op, " ", e.Right, ")")
	case *Logical:
		f.write("(")
		f.join(e.Operands, " "+string(e.Op)+" ")
		f.write(")")
	case *Is:
		f.is(e)
	case *In:
		f.write("(", e.Value, only(e.Not, " NOT"), " IN (", e.List, "))")
	case *Between:
		f.write("(", e.Value, only(e.Not, " NOT"), " BETWEEN ", e.Low, " AND ", e.High, ")")
	case *Like:
		f.like(e)
	case *Case:
		f.caseExpr(e)
	default:
		f.literal(e)
	}
}

func (f *formatter) is(e *Is) {
	switch e.Other.(type) {
	case *Null, *Bool:
		f.write("(", e.Value, " IS ", only(e.Not, "NOT "), e.Other, ")")
	default:
		f.write("(", e.Value, " IS ", only(!e.Not, "NOT "), "DISTINCT FROM ", e.Other, ")")
	}
}

func (f *formatter) like(e *Like) {
	f.write("(", e.Value, only(e.Not, " NOT"), " ", e.Op, " ")
	if e.Pattern == nil {
		f.write(only(e.All, "ALL"), only(!e.All, "ANY"), " (", e.Patterns, "))")
		return
	}
	f.write(e.Pattern, only(e.Escape != "", " ESCAPE "+QuoteString(e.Escape)), ")")
}

func (f *formatter) caseExpr(e *Case) {
	f.write("CASE")
	if e.Value != nil {
		f.write(" ", e.Value)
	}
	for _, branch := range e.Branches {
		f.write(" WHEN ", branch.When, " THEN ", branch.Then)
	}
	if e.Else != nil {
		f.write(" ELSE ", e.Else)
	}
	f.write(" END")
}

func (f *formatter) literal(e Expr) {
	switch e := e.(type) {
	case *Null:
		f.write("NULL")
	case *Bool:
		f.write(e.Value)
	case *Number:
		f.write(e.Text)
	case *String:
		f.write(QuoteString(head(e.Value, f.bytesMax)))
	case *Bytes:
		f.write(fmt.Sprintf("X'%X'", e.Value[:min(len(e.Value), f.bytesMax)]))
	case *TimeLiteral:
		f.write(e.Kind, " ", QuoteString(e.Text))
	case *Interval:
		f.interval(e)
	}
}

// interval uses the largest unit that measures it.
func (f *formatter) interval(e *Interval) {
	f.write("INTERVAL")
	if e.Months != 0 {
		f.write(" ", e.Months, " MONTH")
	}
	for _, unit := range intervalUnits {
		if unit.size != 0 && unit.size <= 24*time.Hour && e.Value%unit.size == 0 && (e.Value != 0 || e.Months == 0) {
			f.write(" ", int64(e.Value/unit.size), " ", unit.name)
			return
		}
	}
}
