"""Writes and reads a stream over gRPC, by docs/grpc.md alone. It takes a node's address and a stream's name."""

import importlib
import io
import json
import os
import struct
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import fastavro
import grpc

# protoc makes these.
pb: Any = importlib.import_module("tarn_pb2")
stubs: Any = importlib.import_module("tarn_pb2_grpc")
HEADER = struct.Struct("<BBHIIIIQ16s")


def crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc ^ 0xFFFFFFFF


def connect(address: str) -> Any:
    return stubs.TarnStub(grpc.insecure_channel(address, [("grpc.max_receive_message_length", 24 << 20), ("grpc.enable_http_proxy", 0)]))


node = connect(sys.argv[1])
dataset = node.LookupDataset(pb.LookupDatasetRequest(name=sys.argv[2]))
schema = fastavro.parse_schema(json.loads(dataset.avro_schema))


def on_leader(partition: int, call: Callable[[Any, Any], Any]) -> Any:
    while True:
        place = node.LookupDataset(pb.LookupDatasetRequest(name=sys.argv[2])).partitions[partition]
        try:
            if place.leader:
                return call(connect(place.leader), pb.ShardRef(cluster=dataset.cluster, shard=place.shard))
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise
        time.sleep(0.1)


def write(partition: int, producer: bytes, sequence: int, rows: list[dict[str, Any]]) -> int:
    out = io.BytesIO()
    for row in rows:
        fastavro.schemaless_writer(out, schema, row)
    body = HEADER.pack(1, 0, 0, dataset.schema_id, len(rows), out.tell(), 0, sequence, producer) + out.getvalue()
    batch = struct.pack("<I", crc32c(body)) + body
    return int(on_leader(partition, lambda leader, shard: next(leader.Produce(iter([pb.ProduceRequest(shard=shard, batch=batch)])))).offset)


def read(leader: Any, shard: Any) -> Iterator[Any]:
    offset, end = 0, leader.LookupOffsets(pb.LookupOffsetsRequest(shard=shard)).end
    responses = leader.Subscribe(iter([pb.SubscribeRequest(open=[pb.Cursor(id=1, shard=shard, offset=offset)], credit=1 << 30)]))
    while offset < end:
        response = next(responses)
        if response.HasField("error"):
            raise RuntimeError(response.error.message)
        batches = io.BytesIO(response.batches)
        for placement in response.placements:
            batch = io.BytesIO(batches.read(placement.size))
            count = HEADER.unpack(batch.read(48)[4:])[4]
            yield from (fastavro.schemaless_reader(batch, schema, None) for _ in range(count))
            offset = placement.offset + count
    responses.cancel()


me = os.urandom(16)
first: list[dict[str, Any]] = [{"page": "/é", "n": 1}, {"page": "/b", "n": None}]
for number in range(len(dataset.partitions)):
    print([write(number, me, 0, first), write(number, me, 0, first), write(number, me, 2, [{"page": "/c", "n": number}])])
    print(json.dumps(on_leader(number, lambda leader, shard: list(read(leader, shard))), ensure_ascii=False))
