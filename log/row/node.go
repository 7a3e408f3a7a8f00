package row

import (
	"math"
	"strings"
	"sync"
	"sync/atomic"
)

// node is a valid Type, with all that can be worked out once for every row.
type node struct {
	kind     Kind
	nullable bool
	top      bool // the row itself, whose fields are called columns

	// A kind stored as a varint holds the multiples of step from least to most.
	least, most, step int64
	// tickMicros is the length of a DATE's or timestamp's stored unit.
	tickMicros int64

	key, elem *node
	fields    []*node

	typ     *Type
	name    string         // of the field that has this type, if one does
	jsonKey string         // name as JSON, with the colon after it
	index   map[string]int // of fields, by name as spelled and in lower case
	plans   sync.Map       // reflect.Type of a Go struct → *structPlan
	// firstPlan is mostly the only one, and quicker to find here.
	firstPlan atomic.Pointer[structPlan]
}

func compile(t *Type) *node {
	n := &node{kind: t.Kind, nullable: !t.NotNull, typ: t, step: 1}
	switch t.Kind {
	case KindTinyInt:
		n.least, n.most = math.MinInt8, math.MaxInt8
	case KindSmallInt:
		n.least, n.most = math.MinInt16, math.MaxInt16
	case KindInt:
		n.least, n.most = math.MinInt32, math.MaxInt32
	case KindBigInt:
		n.least, n.most = math.MinInt64, math.MaxInt64
	case KindDate, KindTimestamp, KindTimestampLTZ:
		n.tickMicros, n.step = timeUnits(t)
		n.least, n.most = microsMin/n.tickMicros, microsMax/n.tickMicros
	case KindArray:
		n.elem = compile(t.Elem)
	case KindMap:
		n.key, n.elem = compile(t.Key), compile(t.Elem)
	case KindStruct:
		n.compileFields()
	}
	return n
}

func (n *node) compileFields() {
	n.index = make(map[string]int, len(n.typ.Fields))
	for i := range n.typ.Fields {
		f := &n.typ.Fields[i]
		field := compile(&f.Type)
		field.name = f.Name
		field.jsonKey = string(appendJSONString(nil, []byte(f.Name))) + ":"
		n.fields = append(n.fields, field)
		n.index[f.Name], n.index[strings.ToLower(f.Name)] = i, i
	}
}

// find returns the position of a STRUCT's field, ignoring case.
func (n *node) find(name string) (int, bool) {
	i, ok := n.index[name]
	if !ok {
		i, ok = n.index[strings.ToLower(name)]
	}
	return i, ok
}
