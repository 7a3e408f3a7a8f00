package eval

import (
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

// Compiler turns the expressions of one statement into [Expr]s. It is for one goroutine.
type Compiler struct {
	names
	// LiveClock has the clock's functions read Row.NowMicros, for a statement that runs on and on.
	LiveClock bool
	nowMicros int64

	inValues    bool // numbers keep every digit, as the package comment says
	guards      int  // conditions that may keep the current expression from being reached
	size        int  // of all that was compiled
	foldedBytes int
	noRow       Row
}

// NewCompiler returns a Compiler for rows with these columns. Each qualifier, such as "t"
// or "db.t", may come before a column's name. The clock's functions give now.
func NewCompiler(columns []row.Field, qualifiers []string, now time.Time) *Compiler {
	return &Compiler{names: newNames(columns, qualifiers), nowMicros: now.UnixMicro()}
}

// Compile compiles e, which may call aggregate functions.
func (c *Compiler) Compile(e syntax.Expr) (*Expr, error) {
	return c.counted(func() *Expr { return c.compile(e) })
}

// Condition compiles e, which must be a BOOLEAN.
func (c *Compiler) Condition(e syntax.Expr) (*Expr, error) {
	return c.counted(func() *Expr { return c.condition(c.compile(e)) })
}

// CompileFor compiles e to be stored in a column of type target. The elements of an ARRAY
// or MAP that is written out need only fit the target, not share a type.
func (c *Compiler) CompileFor(e syntax.Expr, target row.Type) (*Expr, error) {
	return c.counted(func() *Expr { return c.compileAs(e, &target, byAssignment) })
}

// Assign returns e as a value of type target, refusing what would lose a part on the way.
func (c *Compiler) Assign(e *Expr, target row.Type) (*Expr, error) {
	return catch(func() *Expr { return c.convert(e, &target, byAssignment) })
}

// Coerce returns e as a value of a type that Unify gave for it.
func (c *Compiler) Coerce(e *Expr, common row.Type) (*Expr, error) {
	return catch(func() *Expr { return c.coerce(e, common) })
}

// Shown returns e as a result shows it, which for an interval is as text.
func (c *Compiler) Shown(e *Expr) (*Expr, error) {
	if !isInterval(e.Type.Kind) {
		return e, nil
	}
	return catch(func() *Expr { return c.coerce(e, stringType) })
}

func (c *Compiler) counted(compile func() *Expr) (*Expr, error) {
	c.guards = 0
	return catch(func() *Expr {
		e := compile()
		if c.size += e.size; c.size > exprSizeMax {
			fail(e.Pos, "the statement has more parts than the limit of %d, counting each use of one", exprSizeMax)
		}
		return e
	})
}

func (c *Compiler) compile(e syntax.Expr) *Expr {
	switch e := e.(type) {
	case *syntax.ColumnRef:
		return c.resolve(e)
	case *syntax.Field:
		if column := c.qualified(e); column != nil {
			return column
		}
		return c.field(e.Pos, c.compile(e.Value), e.Name)
	case *syntax.Index:
		return c.index(site{e.Pos, "[]"}, c.compile(e.Value), c.compile(e.Key))
	case *syntax.Call:
		return c.call(e)
	case *syntax.Cast:
		return c.cast(e)
	case *syntax.Unary:
		return c.unary(e)
	case *syntax.Binary:
		return c.binary(e)
	case *syntax.Logical:
		return c.logical(e.Pos, e.Op, c.compileAll(e.Operands))
	case *syntax.Is:
		return c.negatedIf(e.Not, c.comparison(e.Pos, syntax.OpSame, c.compile(e.Value), c.compile(e.Other)))
	case *syntax.In:
		return c.negatedIf(e.Not, c.in(e))
	case *syntax.Between:
		return c.negatedIf(e.Not, c.between(e))
	case *syntax.Like:
		return c.like(e)
	case *syntax.Case:
		return c.caseOf(e)
	case *syntax.Star:
		fail(e.Pos, "* stands only among a query's results, and in count(*)")
	}
	return c.literal(e)
}

func (c *Compiler) compileAll(exprs []syntax.Expr) []*Expr {
	compiled := make([]*Expr, len(exprs))
	for i, e := range exprs {
		compiled[i] = c.compile(e)
	}
	return compiled
}

// guarded compiles an expression that some rows never reach.
func (c *Compiler) guarded(e syntax.Expr) *Expr {
	c.guards++
	compiled := c.compile(e)
	c.guards--
	return compiled
}

func (c *Compiler) unary(e *syntax.Unary) *Expr {
	operand := c.compile(e.Operand)
	if e.Op == syntax.OpNot {
		return c.not(e.Pos, operand)
	}
	if e.Op == syntax.OpBitNot {
		allOnes := literalOf(e.Pos, Value{kind: row.KindTinyInt, n: -1})
		return c.bitwise(site{e.Pos, string(e.Op)}, syntax.OpBitXor, operand, allOnes)
	}
	return c.signed(site{e.Pos, string(e.Op)}, operand)
}

func (c *Compiler) binary(e *syntax.Binary) *Expr {
	left, right := c.compile(e.Left), c.compile(e.Right)
	if _, compares := outcomes[e.Op]; compares {
		return c.comparison(e.Pos, e.Op, left, right)
	} else if e.Op == syntax.OpConcat {
		return concat(c, site{e.Pos, string(e.Op)}, []*Expr{left, right})
	} else if bitOperators[e.Op] != nil {
		return c.bitwise(site{e.Pos, string(e.Op)}, e.Op, left, right)
	}
	return c.arithmetic(e.Pos, e.Op, left, right)
}
