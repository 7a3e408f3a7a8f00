package node

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tarnstore/tarn/rpc/kafka"
)

// listenKafka returns the address at which clients reach the gateway. Its host is that of --kafka, unless that names none.
func listenKafka(config Config, address *net.TCPAddr) (_ net.Listener, advertised string, _ error) {
	listener, err := net.ListenTCP("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, "", fmt.Errorf("%s: the address is already in use; stop what listens there, or give another --kafka", address)
	} else if err != nil {
		return nil, "", err
	}
	host, _, _ := net.SplitHostPort(config.Kafka)
	if address.IP == nil || address.IP.IsUnspecified() {
		host, _, _ = net.SplitHostPort(cmp.Or(config.Advertise, config.Listen))
	}
	return listener, net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)), nil
}

// KafkaAddress is where Kafka's clients reach the node, or empty.
func (n *Node) KafkaAddress() string { return n.cluster.Kafka }

func (n *Node) serveKafka(node kafka.Node) {
	config := kafka.Config{Node: node, TLS: n.security.serving(), Logger: n.cluster.Logger}
	if config.TLS != nil {
		config.TLS.NextProtos, config.TLS.GetConfigForClient = nil, nil
	}
	s := kafka.NewServer(config)
	n.metrics.MustRegister(
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "kafka_connections", Help: "Open connections of Kafka clients."},
			func() float64 { return float64(s.Connections.Load()) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "kafka_requests_total", Help: "Requests of Kafka clients."},
			func() float64 { return float64(s.Requests.Load()) }),
		prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "kafka_faults_total", Help: "Kafka connections closed for a request that is malformed, oversized or not supported."},
			func() float64 { return float64(s.Faults.Load()) }),
	)
	n.workers.Go(func() { s.Serve(n.ctx, n.kafka) })
}
