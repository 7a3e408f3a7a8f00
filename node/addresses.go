package node

import (
	"fmt"
	"net"
	"strconv"
	"strings"
)

// CheckAddresses returns the error that Start would for a wrong address.
func (config Config) CheckAddresses() error {
	_, _, err := checkAddresses(config)
	if err == nil {
		_, err = checkKafka(config)
	}
	return err
}

// checkAddresses returns where to listen, and whether other machines are meant to reach the node.
func checkAddresses(config Config) (_ *net.TCPAddr, exposed bool, _ error) {
	for _, address := range config.Join {
		if err := checkHostPort("--join", address); err != nil {
			return nil, false, err
		}
	}
	listen, err := net.ResolveTCPAddr("tcp", config.Listen)
	switch {
	case err != nil || config.Listen == "":
		return nil, false, fmt.Errorf("--listen %q is not host:port on this machine, such as 127.0.0.1:7400", config.Listen)
	case config.Advertise != "":
		host, _, _ := net.SplitHostPort(config.Advertise)
		return listen, !listen.IP.IsLoopback() || !isLoopback(host), checkHostPort("--advertise", config.Advertise)
	case listen.IP == nil || listen.IP.IsUnspecified():
		return nil, false, fmt.Errorf("--listen %s names no single host; add --advertise with the address at which others reach this node", config.Listen)
	}
	return listen, !listen.IP.IsLoopback(), nil
}

// isLoopback asks no resolver, whose answer a foreign name's owner chooses.
func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func checkHostPort(flag, address string) error {
	host, port, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	if err != nil || portErr != nil || number == 0 || host == "" || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("%s %q is not a node's host:port, such as 127.0.0.1:7400", flag, address)
	}
	return nil
}

// checkKafka returns where the gateway listens, or nil.
func checkKafka(config Config) (*net.TCPAddr, error) {
	if config.Kafka == "" {
		return nil, nil
	}
	address, err := net.ResolveTCPAddr("tcp", config.Kafka)
	if err != nil {
		return nil, fmt.Errorf("--kafka %q is not host:port on this machine, such as 127.0.0.1:9092", config.Kafka)
	}
	return address, nil
}
