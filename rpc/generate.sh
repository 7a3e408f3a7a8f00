#!/usr/bin/env bash
# Regenerates the Go code beside each .proto file.
set -euo pipefail
cd "$(dirname "$0")/.."

go run github.com/bufbuild/buf/cmd/buf@v1.75.0 generate --path rpc --template '{
  "version": "v2",
  "plugins": [
    {"local": ["go", "run", "google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12"], "out": ".", "opt": "paths=source_relative"},
    {"local": ["go", "run", "google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2"], "out": ".", "opt": "paths=source_relative"}
  ]
}'
