package row

import (
	"encoding/json"
	"fmt"
	"slices"
)

const storedVersion = 1

// The stored form has types of its own, so that it cannot change by accident
// when the exported ones do.
type (
	storedSchema struct {
		Version   int           `json:"version"`
		HighestID int           `json:"highestFieldId"`
		Result    bool          `json:"result,omitempty"`
		Fields    []storedField `json:"fields"`
	}
	storedField struct {
		ID   int         `json:"id"`
		Name string      `json:"name"`
		Type *storedType `json:"type"`
	}
	storedType struct {
		Kind      string        `json:"kind"`
		NotNull   bool          `json:"notNull,omitempty"`
		Precision int           `json:"precision,omitempty"`
		Scale     int           `json:"scale,omitempty"`
		Key       *storedType   `json:"key,omitempty"`
		Elem      *storedType   `json:"elem,omitempty"`
		Fields    []storedField `json:"fields,omitempty"`
	}
)

// MarshalJSON returns the schema's stored form. It is versioned, and keeps the
// field IDs and the highest ID ever used.
func (s *Schema) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedSchema{
		Version:   storedVersion,
		HighestID: s.highestID,
		Result:    s.result,
		Fields:    storeFields(s.root.typ.Fields),
	})
}

// UnmarshalJSON reads and checks what MarshalJSON wrote. Call it only on a new
// Schema that is not yet in use.
func (s *Schema) UnmarshalJSON(data []byte) error {
	var stored storedSchema
	// A newer form may not decode in full, but its version still does.
	err := json.Unmarshal(data, &stored)
	if stored.Version > storedVersion {
		return fmt.Errorf("the schema has format version %d, and this build reads up to version %d; upgrade Tarn",
			stored.Version, storedVersion)
	}
	if err == nil {
		err = s.load(stored)
	}
	if err != nil {
		return fmt.Errorf("invalid schema: %w", err)
	}
	return nil
}

func (s *Schema) load(stored storedSchema) error {
	if stored.Version != storedVersion {
		return fmt.Errorf("unknown format version %d", stored.Version)
	}
	loaded, err := identifiedSchema(loadFields(stored.Fields), stored.HighestID, stored.Result)
	if err == nil {
		*s = *loaded
	}
	return err
}

func storeFields(fields []Field) []storedField {
	stored := make([]storedField, len(fields))
	for i, f := range fields {
		stored[i] = storedField{ID: f.ID, Name: f.Name, Type: storeType(&f.Type)}
	}
	return stored
}

func storeType(t *Type) *storedType {
	if t == nil {
		return nil
	}
	return &storedType{
		Kind: t.Kind.String(), NotNull: t.NotNull, Precision: t.Precision, Scale: t.Scale,
		Key: storeType(t.Key), Elem: storeType(t.Elem), Fields: storeFields(t.Fields),
	}
}

func loadFields(stored []storedField) []Field {
	fields := make([]Field, len(stored))
	for i, f := range stored {
		fields[i] = Field{ID: f.ID, Name: f.Name}
		if f.Type != nil {
			fields[i].Type = *loadType(f.Type)
		}
	}
	return fields
}

// loadType leaves an unknown kind as zero, for validType to refuse.
func loadType(t *storedType) *Type {
	if t == nil {
		return nil
	}
	return &Type{
		Kind: Kind(max(0, slices.Index(kindNames[:], t.Kind))), NotNull: t.NotNull,
		Precision: t.Precision, Scale: t.Scale,
		Key: loadType(t.Key), Elem: loadType(t.Elem), Fields: loadFields(t.Fields),
	}
}
