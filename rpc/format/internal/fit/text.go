package fit

import (
	"encoding/json"
	"strings"

	"github.com/tarnstore/tarn/log/cell"
	"github.com/tarnstore/tarn/log/row"
)

const shownBytesMax = 80

// Printer turns values of one type into text.
type Printer struct{ schema *row.Schema }

// NewPrinter fails if t is no valid type.
func NewPrinter(t row.Type) (*Printer, error) {
	schema, err := row.NewResultSchema([]row.Field{{Name: "v", Type: t}})
	return &Printer{schema}, err
}

// text returns the JSON form of an encoded value, or its content if that form is a string.
func (p *Printer) text(value []byte) ([]byte, error) {
	const before, after = len(`{"v":`), len(`}`)
	r, _, err := p.schema.Next(value)
	if err != nil {
		return nil, err
	}
	text := cell.AppendJSON(nil, r, row.SizeMax+before+after)
	if len(text) == row.SizeMax+before+after {
		return nil, ErrTooLarge
	}
	if text = text[before : len(text)-after]; text[0] != '"' {
		return text, nil
	}
	var content string
	err = json.Unmarshal(text, &content)
	return []byte(content), err
}

func keyText(t *row.Type, key []byte) (string, error) {
	p, err := NewPrinter(*t)
	if err != nil {
		return "", err
	}
	text, err := p.text(key)
	return string(text), err
}

func refuse(t row.Type, value, reason string) error {
	if len(value) > shownBytesMax {
		value = value[:shownBytesMax] + "…"
	}
	return &row.ValueError{Value: strings.Clone(value), Type: t, Reason: reason}
}
