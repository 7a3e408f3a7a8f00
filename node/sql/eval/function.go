package eval

import (
	"maps"
	"slices"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

type function func(ev evaluator, call *syntax.Call, args []value) (any, error)

var functions = map[string]function{
	"array":             makeArray,
	"map":               makeMap,
	"struct":            makeStruct,
	"row":               makeStruct,
	"named_struct":      makeNamedStruct,
	"now":               clock(row.KindTimestampLTZ),
	"current_timestamp": clock(row.KindTimestampLTZ),
	"localtimestamp":    clock(row.KindTimestamp),
	"current_date":      clock(row.KindDate),
}

func (ev evaluator) call(e *syntax.Call) (any, error) {
	f, ok := functions[strings.ToLower(e.Name)]
	if !ok {
		known := slices.Sorted(maps.Keys(functions))
		hint := suggest.Hint(e.Name, append(known, "cast"))
		if hint == "" {
			hint = "; this version of Tarn has " + strings.Join(known, ", ")
		}
		return nil, syntax.Errorf(e.Pos, "unknown function %q%s", syntax.Excerpt(e.Name), hint)
	}
	args, err := ev.evalAll(e.Args)
	if err != nil {
		return nil, err
	}
	return f(ev, e, args)
}

func clock(kind row.Kind) function {
	return func(ev evaluator, call *syntax.Call, args []value) (any, error) {
		if len(args) > 0 {
			return nil, syntax.Errorf(args[0].pos, "%s takes no arguments", call.Name)
		}
		if kind == row.KindDate {
			return moment{kind: kind, time: ev.now.Truncate(day)}, nil
		}
		return moment{kind: kind, time: ev.now, fromClock: true}, nil
	}
}

func makeArray(_ evaluator, _ *syntax.Call, args []value) (any, error) { return array(args), nil }

func makeMap(_ evaluator, _ *syntax.Call, args []value) (any, error) {
	if len(args)%2 == 1 {
		return nil, syntax.Errorf(args[len(args)-1].pos, "this key has no value; write MAP(key, value, ...)")
	}
	return mapping(args), nil
}

func makeStruct(_ evaluator, _ *syntax.Call, args []value) (any, error) {
	return record{fields: args}, nil
}

func makeNamedStruct(_ evaluator, _ *syntax.Call, args []value) (any, error) {
	var r record
	for pair := range slices.Chunk(args, 2) {
		if _, named := pair[0].data.(string); !named || len(pair) < 2 {
			return nil, syntax.Errorf(pair[0].pos, "expected a name in quotes and its value; write NAMED_STRUCT('name', value, ...)")
		}
		r.names, r.fields = append(r.names, pair[0]), append(r.fields, pair[1])
	}
	return r, nil
}
