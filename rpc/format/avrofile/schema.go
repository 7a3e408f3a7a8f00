package avrofile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/fit"
)

// jsonValuesMax bounds the decoded schema, which can be fifty times its text.
const jsonValuesMax = 250_000

// wire is how a value is laid out in the file.
type wire uint8

const (
	wireNull wire = iota
	wireBoolean
	wireLong
	wireFixed // also float and double
	wireBytes
	wireEnum
	wireRecord
	wireList // an array, or a map, whose items have two parts
	wireUnion
)

// node is a type. All uses of a named type share one.
type node struct {
	wire    wire
	typ     row.Type
	scalar  *fit.Scalar
	size    int      // of a fixed
	symbols [][]byte // of an enum
	parts   []*node  // the fields; the branches; or the key, if any, and the element
	stored  []*node  // the parts that are not weightless
	depth   int      // of nested types, with this one

	printers []*fit.Printer // for each branch of a union that must become text
}

// weightless reports whether the values of n take no bytes, so that any count of them fits a file.
func (n *node) weightless() bool {
	return n.wire == wireNull || n.wire == wireFixed && n.size == 0 || n.wire == wireRecord && len(n.stored) == 0
}

func (n *node) add(part *node) {
	n.parts = append(n.parts, part)
	if !part.weightless() {
		n.stored = append(n.stored, part)
	}
	if n.wire == wireUnion {
		n.depth = max(n.depth, part.depth)
	} else {
		n.depth = max(n.depth, part.depth+1)
	}
}

// extent is the size of a schema with every name replaced by its type.
type extent struct{ types, nameBytes int }

type definition struct {
	node   *node // nil until the definition ends
	extent extent
}

type parser struct {
	writer
	named  map[string]definition
	extent extent
}

// scope is where a type stands.
type scope struct {
	namespace string
	depth     int
}

// Python writes defaults that JSON lacks.
var oddDefault = regexp.MustCompile(`"default"\s*:\s*(NaN|-?Infinity)`)

func parseSchema(text []byte, by writer) (*node, error) {
	if len(text) == 0 {
		return nil, errors.New("the header has none")
	} else if bytes.Count(text, []byte(","))+bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) > jsonValuesMax {
		return nil, fmt.Errorf("it is over the limit of %d JSON values", jsonValuesMax)
	}
	var tree any
	if err := json.Unmarshal(oddDefault.ReplaceAll(text, []byte(`"default":0`)), &tree); err != nil {
		if strings.Contains(err.Error(), "exceeded max depth") { // it has no type of its own
			return nil, fit.ErrDepth
		}
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	p := parser{writer: by, named: map[string]definition{}}
	return p.parse(tree, scope{})
}

func (p *parser) grow(by extent) error {
	p.extent = extent{p.extent.types + by.types, p.extent.nameBytes + by.nameBytes}
	if p.extent.types > fit.TypesMax {
		return fit.ErrTypes
	} else if p.extent.nameBytes > fit.NameBytesMax {
		return fit.ErrNames
	}
	return nil
}

func (p *parser) parse(tree any, in scope) (*node, error) {
	if in.depth > row.DepthMax+2 { // the row and the entries of a map are records too
		return nil, fit.ErrDepth
	}
	switch tree := tree.(type) {
	case string:
		return p.byName(tree, nil, in)
	case []any:
		return p.union(tree, in)
	case map[string]any:
		if name, ok := tree["type"].(string); ok {
			return p.byName(name, tree, in)
		}
		return p.parse(tree["type"], in)
	}
	return nil, errors.New("a type is missing, or is no name, list or object")
}

func (p *parser) byName(name string, attributes map[string]any, in scope) (*node, error) {
	n := primitive(name)
	switch {
	case n != nil:
		if err := p.annotate(n, name, attributes); err != nil {
			return nil, err
		}
		return n, p.grow(extent{types: 1})
	case attributes == nil:
	case name == "array" || name == "map":
		return p.list(name, attributes, in)
	case name == "record" || name == "error" || name == "enum" || name == "fixed":
		return p.define(name, attributes, in)
	}
	return p.reference(name, in)
}

func (p *parser) reference(name string, in scope) (*node, error) {
	_, full := qualify(name, in.namespace)
	d, ok := p.named[full]
	if !ok {
		d, ok = p.named[name]
	}
	switch {
	case !ok:
		return nil, fmt.Errorf("the type %.80q is not defined", name)
	case d.node == nil:
		return nil, fmt.Errorf("the type %.80q is recursive, and no type of Tarn can contain itself", name)
	case in.depth+d.node.depth > row.DepthMax+2:
		return nil, fit.ErrDepth
	}
	return d.node, p.grow(extent{d.extent.types, d.extent.nameBytes + len(full)})
}

func qualify(name, namespace string) (space, full string) {
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		return name[:dot], strings.TrimPrefix(name, ".")
	} else if namespace == "" {
		return "", name
	}
	return namespace, namespace + "." + name
}

func (p *parser) define(kind string, attributes map[string]any, in scope) (n *node, err error) {
	name, _ := attributes["name"].(string)
	if namespace, ok := attributes["namespace"].(string); ok {
		in.namespace = namespace
	}
	in.namespace, name = qualify(name, in.namespace)
	if err := p.grow(extent{nameBytes: len(name)}); err != nil {
		return nil, err
	}
	before := p.extent
	p.named[name] = definition{}
	switch kind {
	case "enum":
		n, err = enum(attributes)
	case "fixed":
		n, err = p.fixed(attributes)
	default:
		n, err = p.record(attributes, in)
	}
	if err == nil {
		err = p.grow(extent{types: 1})
	}
	p.named[name] = definition{n, extent{p.extent.types - before.types, p.extent.nameBytes - before.nameBytes}}
	return n, err
}
