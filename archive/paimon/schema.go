package paimon

import (
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/tarnstore/tarn/log/row"
)

const jsonVersion = 3

// Schema is one of a table's schema files.
//
// Readers choose a data file's format by its suffix, so no table needs the option
// file.format=avro. With it, Java refuses a table that has a name in a STRUCT which Avro lacks.
type Schema struct {
	ID             int64
	Fields         []row.Field
	HighestFieldID int
	Comments       map[string]string // by column name
	Comment        string

	PartitionKeys, PrimaryKeys []string
	Options                    map[string]string
	Time                       time.Time
}

type (
	storedSchema struct {
		Version        int               `json:"version"`
		ID             int64             `json:"id"`
		Fields         []storedField     `json:"fields"`
		HighestFieldID int               `json:"highestFieldId"`
		PartitionKeys  []string          `json:"partitionKeys"`
		PrimaryKeys    []string          `json:"primaryKeys"`
		Options        map[string]string `json:"options"`
		Comment        string            `json:"comment,omitempty"`
		TimeMillis     int64             `json:"timeMillis"`
	}
	storedField struct {
		ID          int    `json:"id"`
		Name        string `json:"name"`
		Type        any    `json:"type"` // a string or a nestedType
		Description string `json:"description,omitempty"`
	}
	nestedType struct {
		Type    string        `json:"type"`
		Element any           `json:"element,omitempty"`
		Key     any           `json:"key,omitempty"`
		Value   any           `json:"value,omitempty"`
		Fields  []storedField `json:"fields,omitempty"`
	}
)

// Encode returns the content of the schema's file. Fields keep the IDs they have.
func (s *Schema) Encode() []byte {
	stored := storedSchema{
		Version: jsonVersion, ID: s.ID, Fields: storeFields(s.Fields, s.Comments), HighestFieldID: s.HighestFieldID,
		// Readers refuse null for these.
		PartitionKeys: append([]string{}, s.PartitionKeys...),
		PrimaryKeys:   append([]string{}, s.PrimaryKeys...),
		Options:       map[string]string{},
		Comment:       s.Comment,
	}
	maps.Copy(stored.Options, s.Options)
	if !s.Time.IsZero() {
		stored.TimeMillis = s.Time.UnixMilli()
	}
	data, _ := json.MarshalIndent(stored, "", "  ") // it holds only strings and integers
	return data
}

func storeFields(fields []row.Field, comments map[string]string) []storedField {
	stored := make([]storedField, len(fields))
	for i, f := range fields {
		stored[i] = storedField{ID: f.ID, Name: f.Name, Type: storeType(&f.Type), Description: comments[f.Name]}
	}
	return stored
}

func storeType(t *row.Type) any {
	var notNull string
	if t.NotNull {
		notNull = " NOT NULL"
	}
	switch t.Kind {
	case row.KindBinary:
		return "BYTES" + notNull
	case row.KindTimestampLTZ:
		return fmt.Sprintf("TIMESTAMP(%d) WITH LOCAL TIME ZONE%s", t.Precision, notNull)
	case row.KindArray:
		return nestedType{Type: "ARRAY" + notNull, Element: storeType(t.Elem)}
	case row.KindMap:
		return nestedType{Type: "MAP" + notNull, Key: storeType(t.Key), Value: storeType(t.Elem)}
	case row.KindStruct:
		return nestedType{Type: "ROW" + notNull, Fields: storeFields(t.Fields, nil)}
	}
	return t.String()
}
