"""Converts between Arrow's values and Tarn's JSON and text forms."""

import base64
import math
import re
import struct
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pyarrow as pa

EPOCH = datetime(1970, 1, 1)
NANOS_PER_TICK = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def rows(table: pa.Table) -> list[str]:
    return [
        "{" + ",".join(f"{quote(name)}:{json(column[i])}" for name, column in zip(table.column_names, table.columns)) + "}"
        for i in range(table.num_rows)
    ]


def json(value: pa.Scalar) -> str:
    kind = value.type
    if not value.is_valid:
        return "null"
    if pa.types.is_map(kind):
        return "{" + ",".join(f"{quote(text(entry[0]))}:{json(entry[1])}" for entry in value.values) + "}"
    if pa.types.is_list(kind):
        return "[" + ",".join(map(json, value.values)) + "]"
    if pa.types.is_struct(kind):
        return "{" + ",".join(f"{quote(field.name)}:{json(value[i])}" for i, field in enumerate(kind)) + "}"
    if pa.types.is_boolean(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind) and math.isfinite(value.as_py()):
        return text(value)
    return quote(text(value))


def text(value: pa.Scalar) -> str:
    kind = value.type
    if pa.types.is_timestamp(kind):
        moment = EPOCH + timedelta(microseconds=value.value * NANOS_PER_TICK[kind.unit] // 1000)
        return moment.isoformat(timespec="microseconds").rstrip("0").rstrip(".") + ("Z" if kind.tz else "")
    plain = value.as_py()
    if isinstance(plain, bool):
        return str(plain).lower()
    if isinstance(plain, float):
        return number(plain, pa.types.is_float32(kind))
    if isinstance(plain, Decimal):
        return f"{plain:f}"
    if isinstance(plain, bytes):
        return base64.b64encode(plain).decode()
    return str(plain)


def number(wide: float, single: bool) -> str:
    if not math.isfinite(wide):
        return str(Decimal(wide))
    exact = np.float32(wide) if single else np.float64(wide)
    if wide == 0 or 1e-6 <= abs(wide) < 1e21:
        return np.format_float_positional(exact, trim="-")
    return np.format_float_scientific(exact, trim="-", exp_digits=1)


def quote(content: str) -> str:
    return '"' + re.sub(r'["\\\x00-\x1f\x7f-\x9f]', lambda m: ESCAPES.get(m[0], f"\\u{ord(m[0]):04x}"), content) + '"'


def parse(kind: pa.DataType, written: str) -> object:
    if pa.types.is_boolean(kind):
        return written == "true"
    if pa.types.is_integer(kind):
        return int(written)
    if pa.types.is_float32(kind):
        return struct.unpack("f", struct.pack("f", float(written)))[0]
    if pa.types.is_float64(kind):
        return float(written)
    if pa.types.is_decimal(kind):
        return Decimal(written)
    if pa.types.is_binary(kind):
        return base64.b64decode(written)
    if pa.types.is_date(kind):
        return date.fromisoformat(written)
    if pa.types.is_timestamp(kind):
        seconds, _, fraction = written.removesuffix("Z").partition(".")
        moment = datetime.fromisoformat(seconds).replace(microsecond=int(fraction.ljust(6, "0")))
        return moment.replace(tzinfo=timezone.utc) if kind.tz else moment
    return written
