package parquetfile

import (
	"fmt"
	"math"

	"github.com/parquet-go/parquet-go/format"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format/internal/fit"
)

var (
	unannotated = map[format.Type]*fit.Scalar{
		format.Boolean: fit.Boolean, format.Int32: fit.Int, format.Int64: fit.BigInt, format.Int96: fit.Int96,
		format.Float: fit.Float, format.Double: fit.Double, format.ByteArray: fit.Binary, format.FixedLenByteArray: fit.Binary,
	}
	signed = map[int32]*fit.Scalar{
		8:  fit.Integer(row.KindTinyInt, math.MinInt8, math.MaxInt8),
		16: fit.Integer(row.KindSmallInt, math.MinInt16, math.MaxInt16),
		32: fit.Int,
		64: fit.BigInt,
	}
	unsigned = map[int32]*fit.Scalar{
		8:  fit.Integer(row.KindSmallInt, 0, math.MaxUint8),
		16: fit.Integer(row.KindInt, 0, math.MaxUint16),
		32: fit.Integer(row.KindBigInt, 0, math.MaxUint32),
		64: fit.Unsigned64,
	}
)

func (e *element) scalar() (*fit.Scalar, error) {
	switch {
	case e.physical == absent:
		return nil, e.refuse("it has neither fields nor a type")
	case unannotated[e.physical] == nil:
		return nil, e.refuse(fmt.Sprintf("the physical type %d is not supported", e.physical))
	case e.physical == format.FixedLenByteArray && e.width <= 0:
		return nil, e.refuse(fmt.Sprintf("its values claim %d bytes each", e.width))
	case e.logical == asDecimal && (e.holdsIntegers() || e.holdsBytes()):
		return e.decimal()
	}
	if s := e.annotated(); s != nil {
		return s, nil
	}
	return nil, e.refuse(fmt.Sprintf("its logical type %s is invalid, or does not suit its physical type %v", e.logical, e.physical))
}

func (e *element) decimal() (*fit.Scalar, error) {
	if e.precision <= 0 || e.scale < 0 || e.scale > e.precision {
		return nil, e.refuse(fmt.Sprintf("DECIMAL(%d, %d) is no valid type", e.precision, e.scale))
	}
	s, err := fit.Decimal(int(e.precision), int(e.scale))
	if err != nil {
		return nil, e.refuse(err.Error())
	}
	return s, nil
}

// annotated returns nil if the annotation does not suit the physical type.
func (e *element) annotated() *fit.Scalar {
	fixed := func(width int32) bool { return e.physical == format.FixedLenByteArray && e.width == width }
	switch {
	case e.logical == "":
		return unannotated[e.physical]
	case e.logical == asNull, e.logical == asString && e.holdsBytes():
		return fit.String
	case e.logical == asInteger && e.holdsIntegers() && int64(e.bits) <= 8*e.valueBytes():
		if e.signed {
			return signed[e.bits]
		}
		return unsigned[e.bits]
	case e.logical == asDate && e.physical == format.Int32:
		return fit.Date
	case e.logical == asTime && e.holdsIntegers() && e.unit != 0:
		return fit.TimeOfDay(e.unit)
	case e.logical == asTimestamp && e.physical == format.Int64 && e.unit != 0:
		return fit.Timestamp(e.unit, e.utc)
	case e.logical == asUUID && fixed(16):
		return fit.UUID
	case e.logical == asInterval && fixed(12):
		return fit.Duration
	case e.logical == asFloat16 && fixed(2):
		return fit.Float
	}
	return nil
}

func (e *element) holdsIntegers() bool {
	return e.physical == format.Int32 || e.physical == format.Int64
}

func (e *element) holdsBytes() bool {
	return e.physical == format.ByteArray || e.physical == format.FixedLenByteArray
}

// valueBytes is 0 for BOOLEAN and BYTE_ARRAY.
func (e *element) valueBytes() int64 {
	switch e.physical {
	case format.Int32, format.Float:
		return 4
	case format.Int64, format.Double:
		return 8
	case format.Int96:
		return 12
	case format.FixedLenByteArray:
		return int64(e.width)
	}
	return 0
}
