package avrofile

import (
	"errors"
	"math"
	"strings"

	"github.com/tarnstore/tarn/rpc/format/internal/fit"
)

func scalar(w wire, size int, s *fit.Scalar) *node {
	return &node{wire: w, size: size, scalar: s, typ: s.Type}
}

// primitive returns nil if name is not that of a primitive type.
func primitive(name string) *node {
	switch name {
	case "null":
		return scalar(wireNull, 0, fit.String)
	case "boolean":
		return scalar(wireBoolean, 1, fit.Boolean)
	case "int":
		return scalar(wireLong, 0, fit.Int)
	case "long":
		return scalar(wireLong, 0, fit.BigInt)
	case "float":
		return scalar(wireFixed, 4, fit.Float)
	case "double":
		return scalar(wireFixed, 8, fit.Double)
	case "bytes":
		return scalar(wireBytes, 0, fit.Binary)
	case "string":
		return scalar(wireBytes, 0, fit.String)
	}
	return nil
}

func enum(attributes map[string]any) (*node, error) {
	n := scalar(wireEnum, 0, fit.String)
	symbols, _ := attributes["symbols"].([]any)
	for _, symbol := range symbols {
		text, ok := symbol.(string)
		if !ok {
			return nil, errors.New("an enum has a symbol that is no string")
		}
		n.symbols = append(n.symbols, []byte(text))
	}
	return n, nil
}

func (p *parser) fixed(attributes map[string]any) (*node, error) {
	size, ok := natural(attributes["size"])
	if !ok {
		return nil, errors.New("a fixed type has no valid size")
	}
	n := scalar(wireFixed, size, fit.Binary)
	return n, p.annotate(n, "fixed", attributes)
}

func natural(attribute any) (int, bool) {
	f, ok := attribute.(float64)
	return int(f), ok && f >= 0 && f <= math.MaxInt32 && f == math.Trunc(f)
}

var units = map[string]fit.Unit{"timestamp-millis": fit.Millis, "timestamp-micros": fit.Micros, "timestamp-nanos": fit.Nanos}

// annotate applies a logical type, if it is known and valid for the base type.
func (p *parser) annotate(n *node, base string, attributes map[string]any) (err error) {
	logical, _ := attributes["logicalType"].(string)
	timestamp, local := strings.CutPrefix(logical, "local-")
	switch {
	case logical == "decimal" && (base == "bytes" || base == "fixed"):
		if precision, scale, ok := decimalDigits(n, attributes); ok {
			if n.scalar, err = fit.Decimal(precision, scale); err != nil {
				return err
			}
		}
	case logical == "uuid" && base == "fixed" && n.size == 16:
		n.scalar = fit.UUID
	case logical == "duration" && base == "fixed" && n.size == 12:
		n.scalar = fit.Duration
	case logical == "date" && base == "int":
		n.scalar = fit.Date
	case logical == "time-millis" && base == "int":
		n.scalar = fit.TimeOfDay(fit.Millis)
	case logical == "time-micros" && base == "long":
		n.scalar = fit.TimeOfDay(fit.Micros)
	case units[timestamp] != 0 && base == "long":
		n.scalar = fit.Timestamp(units[timestamp], local == p.archive)
	}
	if p.julian {
		n.scalar = fit.Gregorian(n.scalar)
	}
	n.typ = n.scalar.Type
	return nil
}

func decimalDigits(n *node, attributes map[string]any) (precision, scale int, valid bool) {
	precision, valid = natural(attributes["precision"])
	if attribute, given := attributes["scale"]; given && valid {
		scale, valid = natural(attribute)
	}
	if n.wire == wireFixed && float64(precision) > math.Log10(2)*(8*float64(n.size)-1) {
		return 0, 0, false
	}
	return precision, scale, valid && precision > 0 && scale <= precision
}
