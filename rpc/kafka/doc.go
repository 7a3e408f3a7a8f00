// Package kafka is the gateway that speaks Kafka's protocol. It stores nothing: a topic is a dataset,
// and groups and transactions are kept by the leader of the group shard. It is not public API.
//
// Invariants:
//  1. A connection's requests start in order, and are answered in order.
//  2. A batch is checked in full before any of its rows is sent to a shard.
//  3. An idempotent producer's batch is stored once, through whichever gateways it is sent. What a
//     connection remembers of a producer is only a guess, which the shard checks.
//  4. Requests, decoded rows and answers are each bounded for the whole node.
//
// Any gateway serves any request. It points a client to a stream's leader if that has a gateway too,
// and otherwise passes the rows on as the SDK would.
package kafka
