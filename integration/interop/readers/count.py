"""Reads every data file and manifest under a directory, without Paimon, and prints their row counts."""

import json
import sys
from pathlib import Path

import fastavro
import pyarrow.parquet


def count(path: Path) -> int | None:
    with path.open("rb") as file:
        if path.suffix == ".parquet" or path.name.startswith("state-"):
            table = pyarrow.parquet.ParquetFile(file).read()
            table.validate(full=True)
            return int(table.num_rows)
        if path.suffix == ".avro" or path.name.startswith(("manifest-", "changes-")):
            return sum(1 for _ in fastavro.reader(file))
    return None


def main() -> None:
    root = Path(sys.argv[1])
    counts: dict[str, int] = {}
    for path in filter(Path.is_file, root.rglob("*")):
        try:
            rows = count(path)
        except Exception as error:
            raise RuntimeError(f"cannot read {path}") from error
        if rows is not None:
            counts[path.relative_to(root).as_posix()] = rows
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
