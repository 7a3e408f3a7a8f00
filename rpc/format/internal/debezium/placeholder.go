package debezium

import (
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/tarnstore/tarn/rpc/format/internal/jsontext"
)

const placeholder = "__debezium_unavailable_value"

// placeholderUUID is the version 3 UUID of the placeholder's bytes.
const placeholderUUID = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"

// placeholders has the forms for text, bytes, arrays of each of those, of UUIDs and of numbers, and hstore.
var placeholders = func() map[string]bool {
	text, packed := strconv.Quote(placeholder), strconv.Quote(base64.StdEncoding.EncodeToString([]byte(placeholder)))
	var numbers []string
	for _, b := range []byte(placeholder) {
		numbers = append(numbers, strconv.Itoa(int(b)))
	}
	hstore := "{" + text + ":" + text + "}"
	return map[string]bool{
		text: true, packed: true, "[" + text + "]": true, "[" + packed + "]": true, `["` + placeholderUUID + `"]`: true,
		"[" + strings.Join(numbers, ",") + "]": true, hstore: true, string(jsontext.AppendString(nil, hstore)): true,
	}
}()

// Unavailable reports the placeholder for a large value that an update has left unchanged.
func Unavailable(value string) bool {
	if len(value) <= len(placeholder) || len(value) > 1<<10 {
		return false
	} else if value[0] != '"' {
		value = strings.Join(strings.Fields(value), "")
	}
	return placeholders[value]
}

// WithoutPlaceholders returns an object with null for each, so that they say nothing of its types.
func WithoutPlaceholders(object string) string {
	if object == "" {
		return object
	}
	cleaned := []byte{'{'}
	_ = jsontext.Each(object, func(name, value string) error { // Parse has found its end
		if Unavailable(value) {
			value = jsontext.Null
		}
		cleaned = append(append(append(jsontext.AppendString(cleaned, name), ':'), value...), ',')
		return nil
	})
	return string(append(cleaned, '}'))
}
