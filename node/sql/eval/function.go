package eval

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

const many = math.MaxInt

type function struct {
	argsMin, argsMax int
	build            builder
}

// A builder checks the types of a call's arguments, which it may replace, and returns its node.
type builder func(c *Compiler, at site, args []*Expr) *Expr

var functions = func() map[string]function {
	all := map[string]function{}
	for _, family := range []map[string]function{
		conditionalFunctions, comparingFunctions, stringFunctions, patternFunctions, mathFunctions,
		timeFunctions, timeTextFunctions, constructors, collectionFunctions, aggregateFunctions,
		encodingFunctions, castFunctions,
	} {
		maps.Copy(all, family)
	}
	return all
}()

// Functions returns the names of all functions, in lower case and sorted.
func Functions() []string { return slices.Sorted(maps.Keys(functions)) }

func (c *Compiler) call(e *syntax.Call) *Expr {
	at := site{e.Pos, strings.ToLower(e.Name)}
	f, known := functions[at.name]
	if !known {
		failUnknownFunction(at, e.Name)
	}
	f.checkCount(at, e.Args)
	if _, aggregates := aggregateFunctions[at.name]; aggregates {
		return c.aggregateCall(at, f, e)
	} else if !plainCall(e) {
		fail(e.Pos, "DISTINCT and FILTER are for aggregate functions, and %s is not one", at.name)
	}
	_, conditional := conditionalFunctions[at.name]
	args := make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		if conditional && i > 0 {
			args[i] = c.guarded(arg)
		} else {
			args[i] = c.compile(arg)
		}
	}
	return f.build(c, at, args)
}

func plainCall(e *syntax.Call) bool { return !e.Distinct && e.Filter == nil }

func (f function) checkCount(at site, args []syntax.Expr) {
	if len(args) > f.argsMax {
		at.pos = args[f.argsMax].Position()
	} else if len(args) >= f.argsMin {
		return
	}
	count := fmt.Sprintf("%d to %d arguments", f.argsMin, f.argsMax)
	switch {
	case f.argsMax == 0:
		count = "no arguments"
	case f.argsMax == 1 && f.argsMin == 1:
		count = "one argument"
	case f.argsMax == f.argsMin:
		count = fmt.Sprintf("%d arguments", f.argsMin)
	case f.argsMax == many:
		count = fmt.Sprintf("%d or more arguments", f.argsMin)
	}
	fail(at.pos, "%s takes %s", at.name, count)
}

// A parameter is a class of types that a function takes.
type parameter struct {
	noun     string
	takes    func(row.Kind) bool // as it is
	converts func(row.Kind) bool // to the type below, as NULL is
	to       row.Type
}

func is(kind row.Kind) func(row.Kind) bool { return func(k row.Kind) bool { return k == kind } }

var (
	aString  = parameter{"a STRING", is(row.KindString), hasText, stringType}
	aBoolean = parameter{"a BOOLEAN", is(row.KindBoolean), is(kindNull), booleanType}
	aWhole   = parameter{"a whole number", isInteger, is(row.KindString), bigintType}
	aNumber  = parameter{"a number", isNumeric, is(row.KindString), doubleType}
	aMoment  = parameter{"a DATE or timestamp", isTemporal, is(row.KindString), timestampType}
	aDate    = parameter{"a DATE", is(row.KindDate), func(k row.Kind) bool { return k == row.KindString || isTimestamp(k) }, dateType}
	anArray  = parameter{"an ARRAY", is(row.KindArray), is(kindNull), arrayOf(row.Type{})}
	aMap     = parameter{"a MAP", is(row.KindMap), is(kindNull), mapOf(row.Type{}, row.Type{})}
	someData = parameter{"a STRING or BINARY", func(k row.Kind) bool { return k == row.KindString || k == row.KindBinary }, hasText, stringType}
)

// pass makes args fit the parameters, of which there may be more.
func (c *Compiler) pass(at site, args []*Expr, parameters ...parameter) {
	for i, arg := range args[:min(len(args), len(parameters))] {
		switch p, kind := parameters[i], arg.Type.Kind; {
		case p.takes(kind):
		case kind == kindNull || p.converts(kind):
			args[i] = c.coerce(arg, p.to)
		default:
			fail(arg.Pos, "%s takes %s here, not %s", at.name, p.noun, arg)
		}
	}
}

// simple makes a function with a fixed result type, which is NULL if an argument is.
func simple(result row.Type, f operation, parameters ...parameter) function {
	return function{len(parameters), len(parameters), func(c *Compiler, at site, args []*Expr) *Expr {
		c.pass(at, args, parameters...)
		return c.strict(at, result, args, f)
	}}
}

// lastOptional lets a call leave out the last argument.
func (f function) lastOptional() function {
	f.argsMin--
	return f
}

// prepared returns a way to get from a STRING argument, such as a pattern, to what it means.
// For a constant that is done once, so that a mistake shows before any row is read.
func prepared[T any](arg *Expr, prepare func(text string) (T, error)) func(Value) (T, error) {
	if !arg.known || arg.value.IsNull() {
		return func(v Value) (T, error) { return prepare(string(v.bytes)) }
	}
	meaning, err := prepare(string(arg.value.bytes))
	if err != nil {
		fail(arg.Pos, "%v", err)
	}
	return func(Value) (T, error) { return meaning, nil }
}
