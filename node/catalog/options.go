package catalog

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/log/suggest"
	"github.com/tarnstore/tarn/rpc/kafka/records"
)

const (
	// PartitionsMax bounds a stream's shards.
	PartitionsMax = 1024
	// PartitionBytesPerSecond is the throughput that one partition is planned for.
	PartitionBytesPerSecond = 5e6
)

// The values of the options type and compression.
const (
	LowLatency     = "low-latency"
	HighThroughput = "high-throughput"
	NoCompression  = "none"
	Zstd           = "zstd"
)

const (
	optEvolution, addColumns = "schema.evolution", "add-columns"
	optKafka                 = "kafka.format"
)

// Options are a stream's settings, and those of a table that [StorageOption] names.
type Options struct {
	Partitions  int      `json:"partitions"`
	Throughput  string   `json:"throughput,omitempty"` // as given, if that is how Partitions was set
	Key         []string `json:"key,omitempty"`
	Type        string   `json:"type"`
	Compression string   `json:"compression"`
	Replicas    int      `json:"replicas"`
	AddColumns  bool     `json:"add_columns,omitempty"`  // schema.evolution
	KafkaFormat string   `json:"kafka_format,omitempty"` // empty for the default

	// These are as given, or empty for the default. Keeping reads them.
	ArchiveInterval  string `json:"archive_interval,omitempty"`
	HotRetention     string `json:"hot_retention,omitempty"`
	Retention        string `json:"retention,omitempty"`
	VersionRetention string `json:"version_retention,omitempty"`
}

// DefaultOptions is a stream made without any.
func DefaultOptions() Options {
	return Options{Partitions: 1, Type: LowLatency, Compression: NoCompression, Replicas: 3}
}

var (
	optionNames = append([]string{"partitions", "throughput", "key", "type", "compression", "replicas", optEvolution, optKafka}, keepingOptions...)

	throughputForm  = regexp.MustCompile(`^(\d+(?:\.\d+)?) *([kmg]i?|)b(?:/s)?$`)
	throughputUnits = map[string]float64{"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}
)

// Batching is how long writers wait for how large a batch.
func (o Options) Batching() (linger time.Duration, bytes int) {
	if o.Type == HighThroughput {
		return 25 * time.Millisecond, 2 << 20
	}
	return 0, 512 << 10
}

// Set changes one option of a stream with the given schema.
func (o *Options) Set(name, value string, schema *row.Schema) (err error) {
	folded := Fold(strings.TrimSpace(value))
	switch name = Fold(name); name {
	case "partitions":
		o.Throughput = ""
		if o.Partitions, err = strconv.Atoi(folded); err != nil || o.Partitions < 1 || o.Partitions > PartitionsMax {
			err = fmt.Errorf("it must be a whole number from 1 to the limit of %d", PartitionsMax)
		}
	case "throughput":
		o.Throughput = strings.TrimSpace(value)
		o.Partitions, err = partitionsFor(folded)
	case "key":
		o.Key, err = keyColumns(value, schema)
	case "type":
		o.Type, err = oneOf(folded, LowLatency, HighThroughput)
	case "compression":
		o.Compression, err = oneOf(folded, NoCompression, Zstd)
	case "replicas":
		if o.Replicas, err = strconv.Atoi(folded); err != nil || !slices.Contains([]int{1, 3, 5, 7}, o.Replicas) {
			err = errors.New("it must be 1, 3, 5 or 7, since an even number survives no more losses than one fewer")
		}
	case optEvolution:
		folded, err = oneOf(folded, "none", addColumns)
		o.AddColumns = folded == addColumns
	case optKafka:
		o.KafkaFormat, err = oneOf(folded, records.FormatJSON, records.FormatDebezium, records.FormatRaw)
	case optInterval, optHot, optRetention, optVersions:
		err = o.setPeriod(name, folded)
	default:
		return unknownOption(name)
	}
	if err != nil {
		return fmt.Errorf("option '%s' cannot be %.100q: %w", name, value, err)
	}
	return nil
}

// Reset returns one option to its default.
func (o *Options) Reset(name string) error {
	d := DefaultOptions()
	switch name = Fold(name); name {
	case "partitions", "throughput":
		o.Partitions, o.Throughput = d.Partitions, ""
	case "key":
		o.Key = nil
	case "type":
		o.Type = d.Type
	case "compression":
		o.Compression = d.Compression
	case "replicas":
		o.Replicas = d.Replicas
	case optEvolution:
		o.AddColumns = false
	case optKafka:
		o.KafkaFormat = ""
	case optInterval, optHot, optRetention, optVersions:
		*o.period(name) = ""
	default:
		return unknownOption(name)
	}
	return nil
}

func unknownOption(name string) error {
	switch name {
	case "changelog.retention", "changelog.time-retained":
		return fmt.Errorf("option '%s' is a table's; a stream keeps its rows for '%s'", name, optRetention)
	case "snapshot.time-retained":
		return fmt.Errorf("option '%s' is Apache Paimon's; a stream keeps its versions for '%s'", name, optVersions)
	}
	return noSuchOption(name, "stream", optionNames)
}

// noSuchOption suggests the nearest of the options that a kind of thing takes, or else lists them.
func noSuchOption(name, kind string, known []string) error {
	hint := suggest.Hint(name, known)
	if hint == "" {
		hint = "; a " + kind + " takes " + strings.Join(known, ", ")
	}
	return fmt.Errorf("unknown option %.100q%s", name, hint)
}

// CheckChangeFrom refuses what would strand rows, or move a key to another partition.
func (o Options) CheckChangeFrom(old Options) error {
	switch {
	case !slices.Equal(o.Key, old.Key):
		return errors.New("a stream's key cannot change, since its rows are already placed by it")
	case o.Partitions < old.Partitions:
		return fmt.Errorf("the stream has %d partitions, and they cannot be lowered to %d", old.Partitions, o.Partitions)
	case o.Partitions > old.Partitions && len(o.Key) > 0:
		return errors.New("the partitions of a stream with a key cannot be raised, since keys would move and lose their order")
	}
	return nil
}

// Pairs returns the options as SQL gives them.
func (o Options) Pairs() [][2]string {
	pairs := [][2]string{{"partitions", strconv.Itoa(o.Partitions)}}
	if o.Throughput != "" {
		pairs[0] = [2]string{"throughput", o.Throughput}
	}
	if len(o.Key) > 0 {
		pairs = append(pairs, [2]string{"key", strings.Join(o.Key, ",")})
	}
	pairs = append(pairs, [][2]string{{"type", o.Type}, {"compression", o.Compression}, {"replicas", strconv.Itoa(o.Replicas)}}...)
	if o.AddColumns {
		pairs = append(pairs, [2]string{optEvolution, addColumns})
	}
	if o.KafkaFormat != "" {
		pairs = append(pairs, [2]string{optKafka, o.KafkaFormat})
	}
	for _, name := range keepingOptions {
		if text := *o.period(name); text != "" {
			pairs = append(pairs, [2]string{name, text})
		}
	}
	return pairs
}

func oneOf(value string, allowed ...string) (string, error) {
	if slices.Contains(allowed, value) {
		return value, nil
	}
	return "", fmt.Errorf("it must be %s%s", strings.Join(allowed, " or "), suggest.Hint(value, allowed))
}

func partitionsFor(throughput string) (int, error) {
	rate, err := parseRate(throughput)
	if err != nil {
		return 0, err
	}
	partitions := math.Ceil(rate / PartitionBytesPerSecond)
	if partitions < 1 || partitions > PartitionsMax {
		return 0, fmt.Errorf("it must be above 0 and, at 5MB/s for each, within the limit of %d partitions", PartitionsMax)
	}
	return int(partitions), nil
}

func keyColumns(list string, schema *row.Schema) ([]string, error) {
	fields := schema.Fields()
	var key []string
	for name := range strings.SplitSeq(list, ",") {
		name = strings.Trim(strings.TrimSpace(name), "`")
		i, err := ColumnIndex(schema, name)
		switch {
		case err != nil:
			return nil, err
		case slices.Contains(key, fields[i].Name):
			return nil, fmt.Errorf("column %q is named twice", name)
		case holdsMap(fields[i].Type):
			return nil, fmt.Errorf("column %q holds a MAP, whose entries have no order to hash", name)
		}
		key = append(key, fields[i].Name)
	}
	return key, nil
}

func holdsMap(t row.Type) bool {
	inField := slices.ContainsFunc(t.Fields, func(f row.Field) bool { return holdsMap(f.Type) })
	return t.Kind == row.KindMap || inField || t.Elem != nil && holdsMap(*t.Elem)
}

// ColumnIndex finds a column, or suggests the nearest.
func ColumnIndex(schema *row.Schema, name string) (int, error) {
	if i, ok := schema.Index(name); ok {
		return i, nil
	}
	var names []string
	for _, f := range schema.Fields() {
		names = append(names, f.Name)
	}
	return 0, fmt.Errorf("there is no column %.100q%s", name, suggest.Hint(name, names))
}
