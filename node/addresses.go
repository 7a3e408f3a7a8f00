package node

import (
	"fmt"
	"net"
	"strconv"
)

// checkAddresses returns where to listen, and what to advertise if not that.
func checkAddresses(config Config) (*net.TCPAddr, string, error) {
	for _, address := range config.Join {
		if err := checkHostPort("--join", address); err != nil {
			return nil, "", err
		}
	}
	listen, err := net.ResolveTCPAddr("tcp", config.Listen)
	if err != nil || config.Listen == "" {
		return nil, "", fmt.Errorf("--listen %q is not host:port on this machine, such as 127.0.0.1:7400", config.Listen)
	}
	if !listen.IP.IsLoopback() && !config.Insecure {
		return nil, "", needsInsecure(config.Listen)
	}
	if config.Advertise == "" {
		if listen.IP == nil || listen.IP.IsUnspecified() {
			return nil, "", fmt.Errorf("--listen %s names no single host; add --advertise with the address at which others reach this node", config.Listen)
		}
		return listen, "", nil
	}
	if err := checkHostPort("--advertise", config.Advertise); err != nil {
		return nil, "", err
	}
	if host, _, _ := net.SplitHostPort(config.Advertise); host != "localhost" && !net.ParseIP(host).IsLoopback() && !config.Insecure {
		return nil, "", needsInsecure(config.Advertise)
	}
	return listen, config.Advertise, nil
}

func checkHostPort(flag, address string) error {
	host, port, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	if err != nil || portErr != nil || number == 0 || host == "" || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("%s %q is not a node's host:port, such as 127.0.0.1:7400", flag, address)
	}
	return nil
}

func needsInsecure(address string) error {
	return fmt.Errorf("%s is not a loopback address, and Tarn has no TLS or authentication; add --insecure to let anyone who reaches it read and write", address)
}
