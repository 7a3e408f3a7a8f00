"""Reads a plain Parquet file with pyarrow and with DuckDB, and prints the rows that each finds."""

import sys

import duckdb
import pyarrow.parquet

import forms


def main() -> None:
    path = sys.argv[1]
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        tables = {"pyarrow": pyarrow.parquet.read_table(path), "duckdb": connection.read_parquet(path).to_arrow_table()}
    print("{" + ",".join(f'"{tool}":[{",".join(forms.rows(table))}]' for tool, table in tables.items()) + "}")


if __name__ == "__main__":
    main()
