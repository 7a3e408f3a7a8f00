// Package kafka runs Kafka's real clients, Flink, and a gRPC client in Python against three nodes.
// .ci/install-kafka installs them. It is not public API.
//
// One story is told to each client, by a program that obeys lines on its standard input:
//
//	produce [TRANSACTIONAL-ID]   then: send FROM TO, flush, begin, position OFFSET, commit, abort; each is answered "done"
//	consume                      prints "holds COUNT" and "read VALUE", and commits, until its input ends
//
// The topic is "s", and the group "g". A position is that of the group "txn" in partition 0.
package kafka
