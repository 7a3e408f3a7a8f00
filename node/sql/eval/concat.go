package eval

import (
	"slices"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

// concat joins ARRAYs, BINARY values, or anything that has a text.
func concat(c *Compiler, at site, args []*Expr) *Expr {
	first := args[max(slices.IndexFunc(args, func(e *Expr) bool { return e.Type.Kind != kindNull }), 0)]
	t, joins := stringType, hasText
	if kind := first.Type.Kind; kind == row.KindArray || kind == row.KindBinary {
		t, joins = first.Type, is(kind)
	}
	for _, arg := range args {
		if arg.Type.Kind == kindNull || joins(arg.Type.Kind) {
			continue
		} else if len(args) == 2 {
			failOperands(at, args[0], args[1])
		}
		fail(arg.Pos, "%s cannot join %s to a value of type %s", at.name, arg, kindName(t.Kind))
	}
	if t.Kind == row.KindArray {
		t = c.unify(at, args)
		return c.strict(at, t, args, func(args []Value) (Value, error) { return concatArrays(&t, args) })
	}
	for i, arg := range args {
		args[i] = c.coerce(arg, t)
	}
	return c.strict(at, t, args, func(args []Value) (Value, error) {
		size := 0
		for _, arg := range args {
			size += len(arg.bytes)
		}
		if err := checkSize(size); err != nil {
			return Value{}, err
		}
		joined := Value{kind: t.Kind, bytes: make([]byte, 0, size)}
		for _, arg := range args {
			joined.bytes = append(joined.bytes, arg.bytes...)
		}
		return joined, nil
	})
}

func concatArrays(t *row.Type, arrays []Value) (Value, error) {
	out := collection{t: t}
	for _, array := range arrays {
		for _, element := range cell.Items(t, array.bytes) {
			if err := out.add(decode(t.Elem, element)); err != nil {
				return Value{}, err
			}
		}
	}
	return out.value(), nil
}

// concatWithSeparator joins texts, and the elements of ARRAYs, and skips NULL.
func concatWithSeparator(c *Compiler, at site, args []*Expr) *Expr {
	texts := arrayOf(stringType)
	for i, arg := range args {
		if i > 0 && arg.Type.Kind == row.KindArray {
			args[i] = c.coerce(arg, texts)
		} else {
			c.pass(at, args[i:], aString)
		}
	}
	return c.total(at, stringType, args, func(args []Value) (Value, error) {
		if args[0].IsNull() {
			return Value{}, nil
		}
		var joined, separator []byte
		add := func(v Value) {
			if !v.IsNull() && len(joined) <= row.SizeMax { // past that, the result is refused
				joined, separator = append(append(joined, separator...), v.bytes...), args[0].bytes
			}
		}
		for _, arg := range args[1:] {
			if arg.kind != row.KindArray {
				add(arg)
				continue
			}
			for _, element := range cell.Items(&texts, arg.bytes) {
				add(decode(texts.Elem, element))
			}
		}
		return stringValue(joined), nil
	})
}
