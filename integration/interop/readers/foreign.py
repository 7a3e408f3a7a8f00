"""Writes Parquet and Avro files into a directory as users' tools do, and prints the rows of each by its name."""

import random
import sys
import uuid
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import forms

ROWS = 600
chance = random.Random(1)

# A file's name, and the table that Tarn should find in it.
Files = Iterator[tuple[str, pa.Table]]


def values(make: Callable[[], object], count: int = ROWS) -> list[object]:
    return [None if chance.random() < 0.2 else make() for _ in range(count)]


def few(make: Callable[[], object]) -> list[object]:
    return values(make, chance.randrange(4))


def between(least: int, most: int) -> int:
    return chance.choice([least, most, 0, chance.randint(least, most)])


def word() -> str:
    return chance.choice(["", "null", "é😀\n", "prefix" * chance.randrange(9) + str(chance.random())])


def decimal(precision: int, scale: int) -> Decimal:
    return Decimal(f"{between(1 - 10**precision, 10**precision - 1)}e-{scale}")


def moment(step: int = 1) -> datetime:
    return forms.EPOCH + timedelta(microseconds=step * between(-9 * 10**15 // step, 9 * 10**15 // step))


def integers(name: str) -> pa.Array:
    limits = np.iinfo(name)
    return pa.array(values(lambda: between(limits.min, limits.max)), name)


def sample() -> pa.Table:
    point = pa.struct([("x", pa.float64()), ("tags", pa.list_(pa.string()))])
    columns = {f"{sign}int{bits}": integers(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)}
    for precision, scale in (4, 2), (18, 0), (38, 10):
        columns[f"decimal{precision}"] = pa.array(values(lambda: decimal(precision, scale)), pa.decimal128(precision, scale))
    for name, kind, make in [
        ("boolean", pa.bool_(), lambda: chance.random() < 0.5),
        ("float", pa.float32(), chance.random),
        ("double", pa.float64(), lambda: chance.choice([-0.0, float("inf"), float("nan"), chance.gauss(0, 1e9)])),
        ("string", pa.string(), word),
        ("none", pa.string(), lambda: None),
        ("binary", pa.binary(), lambda: chance.randbytes(chance.randrange(9))),
        ("fixed", pa.binary(3), lambda: chance.randbytes(3)),
        ("date", pa.date32(), lambda: chance.choice([date.min, date.max, moment().date()])),
        ("millis", pa.timestamp("ms"), lambda: moment(1000)),
        ("micros", pa.timestamp("us"), moment),
        ("nanos", pa.timestamp("ns"), moment),
        ("lists", pa.list_(pa.list_(pa.int32())), lambda: few(lambda: few(lambda: between(-9, 9)))),
        ("points", pa.list_(point), lambda: few(lambda: {"x": chance.random(), "tags": few(word)})),
        ("map", pa.map_(pa.string(), point), lambda: list({word(): v for v in few(lambda: {"tags": few(word)})}.items())),
    ]:
        columns[name] = pa.array(values(make), kind)
    return pa.table(columns)


def as_tarn_types(table: pa.Table) -> pa.Table:
    return table.set_column(table.column_names.index("uint64"), "uint64", table["uint64"].cast(pa.decimal128(20, 0)))


def clock(value: time) -> str:
    return value.isoformat(timespec="microseconds").rstrip("0").rstrip(".")


def by_pyarrow(directory: Path, table: pa.Table) -> Files:
    numbers = [name for name in table.column_names if "int" in name and name != "points"] + ["date", "micros"]
    prefixed = {"string": "DELTA_BYTE_ARRAY", "fixed": "DELTA_BYTE_ARRAY", "decimal38": "DELTA_BYTE_ARRAY"}
    deltas = dict.fromkeys(numbers, "DELTA_BINARY_PACKED") | prefixed | {"binary": "DELTA_LENGTH_BYTE_ARRAY", "boolean": "RLE"}
    splits = dict.fromkeys([*numbers, "float", "double", "fixed", "decimal38"], "BYTE_STREAM_SPLIT")
    ways: dict[str, dict[str, object]] = {codec: {"compression": codec} for codec in ("none", "snappy", "gzip", "zstd", "lz4", "brotli")}
    ways |= {
        "plain": {"use_dictionary": False, "store_decimal_as_integer": True, "use_compliant_nested_type": False},
        "delta": {"use_dictionary": False, "column_encoding": deltas},
        "split": {"use_dictionary": False, "column_encoding": splits},
        "spark": {"flavor": "spark"},
        "small": {"row_group_size": 250, "data_page_size": 64, "write_batch_size": 7, "dictionary_pagesize_limit": 200, "write_page_index": True},
    }
    for way, options in ways.items():
        for version in "1.0", "2.0":
            name = f"pyarrow-{way}-{version}.parquet"
            pq.write_table(table, directory / name, data_page_version=version, write_page_checksum=True, **options)
            yield name, as_tarn_types(table)
    pq.write_table(table.slice(0, 0), directory / "pyarrow-empty.parquet")
    yield "pyarrow-empty.parquet", table.slice(0, 0)

    halves, noon, wide = np.array([6e-8, -65504], np.float16), [time(12, 0, 0, 250000), None], [decimal(70, 5), None]
    same = {"instant": pa.array([moment(), None], pa.timestamp("us", "UTC")), "null": pa.nulls(2), "wide": pa.array(wide, pa.decimal256(70, 5))}
    written = {"half": halves, "time": pa.array(noon, pa.time32("ms")), "category": pa.array(["a", None]).dictionary_encode()}
    pq.write_table(pa.table(same | written), directory / "pyarrow-rare.parquet")
    yield "pyarrow-rare.parquet", pa.table(same | {"half": halves.astype(np.float32), "time": ["12:00:00.25", None], "category": ["a", None]})


def by_duckdb(directory: Path, table: pa.Table) -> Files:
    rare = """SELECT UUID '00112233-4455-6677-8899-aabbccddeeff' id, 'b'::ENUM('a', 'b') choice, '{"a": 1}'::JSON doc,
        INTERVAL '14 months 2 days 3.5 seconds' span, TIME '08:00:00.25' clock, TIMESTAMPTZ '2026-01-02 03:04:05+01' instant"""
    texts = {"id": "00112233-4455-6677-8899-aabbccddeeff", "choice": "b", "doc": '{"a": 1}', "span": "P14M2DT3.5S", "clock": "08:00:00.25"}
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.register("source", table)
        for codec in "uncompressed", "snappy", "gzip", "zstd", "lz4", "brotli":
            for version in "V1", "V2":
                name = f"duckdb-{codec}-{version}.parquet"
                connection.execute(f"COPY source TO '{directory / name}' (COMPRESSION {codec}, PARQUET_VERSION {version})")
                yield name, as_tarn_types(table)
        connection.execute(f"COPY ({rare}) TO '{directory / 'duckdb-rare.parquet'}'")
    yield "duckdb-rare.parquet", pa.Table.from_pylist([texts | {"instant": "2026-01-02T02:04:05Z"}])


def by_fastavro(directory: Path, table: pa.Table) -> Files:
    def array(items: object) -> dict[str, object]:
        return {"type": "array", "items": ["null", items]}

    point = {"type": "record", "name": "point", "fields": [{"name": "x", "type": ["null", "double"]}, {"name": "tags", "type": array("string")}]}
    types: dict[str, object] = {name: name for name in ("boolean", "float", "double", "string")} | {
        "int32": "int",
        "int64": "long",
        "binary": "bytes",
        "fixed": {"type": "fixed", "name": "three", "size": 3},
        "decimal38": {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 10},
        "date": {"type": "int", "logicalType": "date"},
        "millis": {"type": "long", "logicalType": "local-timestamp-millis"},
        "micros": {"type": "long", "logicalType": "timestamp-micros"},
        "lists": array(array("int")),
        "points": array(point),
        "map": {"type": "map", "values": ["null", "point"]},
    }
    table = table.set_column(table.column_names.index("micros"), "micros", table["micros"].cast(pa.timestamp("us", "UTC"))).select(list(types))
    records = table.to_pylist()
    for record in records:
        record.update(map=None if record["map"] is None else dict(record["map"]), id=uuid.UUID(int=chance.getrandbits(128)), clock=moment().time())
    types |= {"id": {"type": "string", "logicalType": "uuid"}, "clock": {"type": "long", "logicalType": "time-micros"}}
    table = table.append_column("id", [[str(r["id"]) for r in records]]).append_column("clock", [[clock(r["clock"]) for r in records]])
    schema: dict[str, Any] = {"type": "record", "name": "row", "fields": [{"name": name, "type": ["null", kind]} for name, kind in types.items()]}
    for codec in "null", "deflate", "bzip2", "xz":
        with open(directory / f"fastavro-{codec}.avro", "wb") as file:
            fastavro.writer(file, schema, records, codec=codec)
        yield f"fastavro-{codec}.avro", table


def main() -> None:
    directory, table = Path(sys.argv[1]), sample()
    files = [file for write in (by_pyarrow, by_duckdb, by_fastavro) for file in write(directory, table)]
    print("{" + ",".join(f'"{name}":[{",".join(forms.rows(rows))}]' for name, rows in files) + "}")


if __name__ == "__main__":
    main()
