package row

import "github.com/tarnstore/tarn/log/internal/hidden"

// Package cell gives these to the rest of Tarn. Exported here, they would be public API.
func init() {
	hidden.AppendJSON = func(dst []byte, r any, bytesMax int) []byte {
		limit := len(dst) + min(bytesMax, whole-len(dst))
		dst = r.(Row).appendJSON(dst, limit)
		return dst[:min(len(dst), limit)]
	}
	hidden.Columns = func(schema any) (columns []hidden.Column) {
		for _, field := range schema.(*Schema).root.fields {
			columns = append(columns, column{field})
		}
		return columns
	}
	hidden.AppendObject = func(dst []byte, schema any, object string) ([]byte, error) {
		return schema.(*Schema).appendJSON(dst, object)
	}
	hidden.Adopt = func(s *Schema, data []byte) (Row, error) {
		if oversized(data, 0) {
			return Row{}, errTooLarge
		}
		return Row{schema: s, data: data}, nil
	}
}

// column lets a reader of files encode value after value, without reflection.
type column struct{ *node }

func (c column) AppendText(dst []byte, text string) ([]byte, error) {
	return c.named(c.appendText(dst, text))
}

func (c column) AppendJSON(dst []byte, value string) ([]byte, error) {
	return c.named(c.appendJSONText(dst, value))
}

func (c column) AppendNull(dst []byte) ([]byte, error) { return c.named(c.appendNull(dst)) }

func (c column) named(dst []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, inField(err, c.node)
	}
	return dst, nil
}
