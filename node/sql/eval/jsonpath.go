package eval

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/tarnstore/tarn/node/sql/syntax"
)

// A jsonStep leads to an object's member, or if it has no name to an array's element.
type jsonStep struct {
	name  string
	index int
}

var jsonStepPattern = regexp.MustCompile(`^(?:\.([^.\[*][^.\[]*)|\['([^']+)'\]|\[(\d{1,9})\])`)

func parseJSONPath(path string) (steps []jsonStep, _ error) {
	if len(path) > patternBytesMax {
		return nil, errLongPattern
	}
	rest, ok := strings.CutPrefix(path, "$")
	for ok && rest != "" {
		match := jsonStepPattern.FindStringSubmatch(rest)
		if ok = match != nil; ok {
			steps, rest = append(steps, jsonStep{match[1] + match[2], digitsValue(match[3])}), rest[len(match[0]):]
		}
	}
	if !ok {
		return nil, fmt.Errorf("the JSON path %q is not supported; write $ and then any of .name, ['name'] and [0]", syntax.Excerpt(path))
	}
	return steps, nil
}

func getJSONObject(c *Compiler, at site, args []*Expr) *Expr {
	c.pass(at, args, aString, aString)
	pathOf := prepared(args[1], parseJSONPath)
	return c.strict(at, stringType, args, func(args []Value) (Value, error) {
		path, err := pathOf(args[1])
		if err != nil || !json.Valid(args[0].bytes) {
			return Value{}, err
		}
		decoder := json.NewDecoder(bytes.NewReader(args[0].bytes))
		for _, step := range path {
			if !step.take(decoder) {
				return Value{}, nil
			}
		}
		return nextJSONValue(decoder)
	})
}

// take moves the decoder to just before the value that s leads to, if there is one.
func (s jsonStep) take(decoder *json.Decoder) bool {
	opening := json.Delim('{')
	if s.name == "" {
		opening = '['
	}
	if token, err := decoder.Token(); err != nil || token != opening {
		return false
	}
	var skipped json.RawMessage
	for i := 0; decoder.More(); i++ {
		if s.name == "" && i == s.index {
			return true
		} else if s.name != "" {
			if name, err := decoder.Token(); err != nil || name == s.name {
				return err == nil
			}
		}
		if decoder.Decode(&skipped) != nil {
			break
		}
	}
	return false
}

// nextJSONValue gives a string without its quotes, and anything else but null as JSON.
func nextJSONValue(decoder *json.Decoder) (Value, error) {
	var raw json.RawMessage
	if err := decoder.Decode(&raw); err != nil || string(raw) == "null" {
		return Value{}, err
	}
	if raw[0] == '"' {
		var text string
		err := json.Unmarshal(raw, &text)
		return stringValue([]byte(text)), err
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, raw)
	return stringValue(compact.Bytes()), err
}
