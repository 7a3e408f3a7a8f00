"""Answers each line of standard input, a request of package interop, with pypaimon."""

import json
import sys
from dataclasses import dataclass, field

from pypaimon import CatalogFactory
from pypaimon.common.identifier import Identifier
from pypaimon.schema.data_types import PyarrowFieldParser

import forms


@dataclass
class Request:
    catalog: dict[str, str]
    database: str
    table: str
    options: dict[str, str] = field(default_factory=dict)
    where: dict[str, str] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)
    null: str | None = None
    changes: bool = False


def answer(request: Request) -> str:
    if request.changes:
        raise NotImplementedError("only the Java reader is asked for changes")
    table = CatalogFactory.create(request.catalog).get_table(Identifier.create(request.database, request.table))
    table = table.copy(request.options)
    builder = table.new_read_builder()
    if request.where or request.null:
        schema = PyarrowFieldParser.from_paimon_schema(table.fields)
        predicates = builder.new_predicate_builder()
        filters = [predicates.equal(name, forms.parse(schema.field(name).type, text)) for name, text in request.where.items()]
        if request.null:
            filters.append(predicates.is_null(request.null))
        builder = builder.with_filter(predicates.and_predicates(filters))
    if request.columns:
        builder = builder.with_projection(request.columns)
    splits = builder.new_scan().plan().splits()
    rows = forms.rows(builder.new_read().to_arrow(splits))
    return f'{{"files":{sum(len(split.files) for split in splits)},"rows":[{",".join(rows)}]}}'


def main() -> None:
    out, sys.stdout = sys.stdout, sys.stderr  # libraries print too
    for line in sys.stdin:
        try:
            reply = answer(Request(**json.loads(line)))
        except Exception as error:
            reply = json.dumps({"error": f"{type(error).__name__}: {error}"})
        print(reply, file=out, flush=True)


if __name__ == "__main__":
    main()
