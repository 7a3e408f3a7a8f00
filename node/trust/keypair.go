package trust

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"
)

// KeyPair is an operator's certificate, which is read again when its files change.
type KeyPair struct {
	paths  [2]string
	logger *slog.Logger

	mu       sync.Mutex
	current  *tls.Certificate
	modified [2]time.Time
}

// LoadKeyPair takes the paths of two files in PEM.
func LoadKeyPair(certificate, key string, logger *slog.Logger) (*KeyPair, error) {
	p := &KeyPair{paths: [2]string{certificate, key}, logger: logger}
	p.modified = p.stat()
	if err := p.load(); err != nil {
		return nil, err
	} else if expiry := p.current.Leaf.NotAfter; time.Now().After(expiry) {
		// Its nodes, and clients that have ca.pem, do not need it.
		logger.Warn("the certificate of --tls-cert has expired", "file", certificate, "at", expiry)
	}
	return p, nil
}

func (p *KeyPair) stat() (modified [2]time.Time) {
	for i, path := range p.paths {
		if info, err := os.Stat(path); err == nil {
			modified[i] = info.ModTime()
		}
	}
	return modified
}

func (p *KeyPair) load() error {
	loaded, err := tls.LoadX509KeyPair(p.paths[0], p.paths[1])
	if err != nil {
		return fmt.Errorf("--tls-cert %s and --tls-key %s: %w", p.paths[0], p.paths[1], err)
	}
	p.current = &loaded
	return nil
}

// Current keeps the last good one, as while only one of the files has been replaced.
func (p *KeyPair) Current() *tls.Certificate {
	p.mu.Lock()
	defer p.mu.Unlock()
	if modified := p.stat(); modified != p.modified {
		p.modified = modified
		if err := p.load(); err != nil {
			p.logger.Warn("keeping the last certificate", "error", err)
		}
	}
	return p.current
}
