package avro

import (
	"encoding/json"

	"github.com/tarnstore/tarn/log/row"
)

// schemaOf gives every field its real name, even one that Avro's grammar lacks. Paimon finds
// columns by name, and would read one under a substitute as null.
func schemaOf(fields []row.Field) ([]byte, error) {
	schema, err := row.NewResultSchema(fields)
	if err != nil {
		return nil, err
	}
	var tree any
	if err := json.Unmarshal([]byte(schema.Avro()), &tree); err != nil {
		return nil, err
	}
	restoreNames(tree)
	return json.Marshal(tree)
}

// restoreNames undoes the substitution in row.Schema.Avro, which keeps the name as the doc.
func restoreNames(tree any) {
	switch tree := tree.(type) {
	case []any:
		for _, part := range tree {
			restoreNames(part)
		}
	case map[string]any:
		if name, ok := tree["doc"]; ok {
			tree["name"] = name
			delete(tree, "doc")
		}
		for _, part := range tree {
			restoreNames(part)
		}
	}
}
