package catalog

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tarnstore/tarn/rpc/kafka/records"
)

// RecordFormat is the option kafka.format.
func (o Options) RecordFormat() string { return cmp.Or(o.KafkaFormat, records.FormatJSON) }

// CheckRecordFormat refuses a definition that its kafka.format cannot serve.
func (d *Definition) CheckRecordFormat() error {
	switch {
	case d.Options.KafkaFormat != records.FormatRaw:
		return nil
	case d.Table != nil:
		return errors.New("'kafka.format' = 'raw' is for a stream; a table takes json or debezium-json")
	case d.Options.AddColumns:
		return errors.New("a raw stream has fixed columns, so it cannot have 'schema.evolution'")
	}
	_, err := records.NewRaw(d.Schema)
	return err
}

// RecordLosses says what a dataset does not keep of Kafka's records, or is empty.
func (d *Definition) RecordLosses() string {
	if d.Options.KafkaFormat == records.FormatRaw {
		return ""
	}
	return fmt.Sprintf("of a Kafka record this %s keeps the value, as %s, and drops the key, headers and time; a stream with 'kafka.format' = 'raw' keeps them all",
		d.Kind(), d.Options.RecordFormat())
}

// HasGateway reports whether any node speaks Kafka's protocol.
func (s *State) HasGateway() bool {
	for _, node := range s.Nodes {
		if node.Kafka != "" {
			return true
		}
	}
	return false
}
