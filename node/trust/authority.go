// Package trust is a secure cluster's certificate authority, and what a data directory keeps of it.
// It is not public API.
//
// The authority's key is derived from the join token. So the token pins the authority, a node that has
// it needs no other's help to get a certificate, and one that was down for a year starts as usual. The
// price is that whoever has the token, or a node's data directory, can be a node.
//
// A data directory gets these files, of which only ca.pem is not secret:
//
//	authority    the join token, and the hash of an admin's token until the catalog has it; sealed JSON, version 1
//	ca.pem       for clients
//	join.token   for new nodes
//	admin.token  on the node that issued it
package trust

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"sync"
	"time"

	"github.com/tarnstore/tarn/rpc/wire"
)

const (
	certificateLasts = 30 * 24 * time.Hour
	renewAfter       = certificateLasts / 3
	// backdating lets clocks differ.
	backdating = 24 * time.Hour
)

// Authority issues one node's certificates.
type Authority struct {
	key   *ecdsa.PrivateKey
	root  *x509.Certificate
	roots *x509.CertPool
	hosts []string
	now   func() time.Time

	mu      sync.Mutex
	current *tls.Certificate
}

// NewAuthority takes the names and addresses under which the node is reached.
func NewAuthority(joinToken string, hosts []string) (*Authority, error) {
	key, err := deriveKey(joinToken)
	if err != nil {
		return nil, err
	}
	public, err := key.PublicKey.Bytes()
	if err != nil {
		return nil, err
	}
	id := sha256.Sum256(public)
	template := &x509.Certificate{
		SerialNumber: new(big.Int).SetBytes(id[:16]),
		Subject:      pkix.Name{Organization: []string{wire.AuthorityOrganization}, CommonName: fmt.Sprintf("Tarn authority %x", id[:6])},
		// RFC 5280's date for one that never expires.
		NotBefore: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	// Without a source of randomness the signature is that of RFC 6979, and so the same on every node.
	encoded, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	a := &Authority{key: key, roots: x509.NewCertPool(), hosts: append([]string{wire.NodeName}, hosts...), now: time.Now}
	if a.root, err = x509.ParseCertificate(encoded); err != nil {
		return nil, err
	}
	a.roots.AddCert(a.root)
	return a, nil
}

// deriveKey is part of the stored format. One try in 2^32 is outside the curve's order.
func deriveKey(joinToken string) (*ecdsa.PrivateKey, error) {
	for try := 0; ; try++ {
		scalar, err := hkdf.Key(sha256.New, []byte(joinToken), nil, fmt.Sprint("tarn authority ", try), 32)
		if err != nil {
			return nil, err
		} else if key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar); err == nil {
			return key, nil
		}
	}
}

// PEM is the content of ca.pem.
func (a *Authority) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Raw})
}

// certificate renews the node's, with a new key, when it is asked for one that is old.
func (a *Authority) certificate() (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := a.now()
	if a.current != nil {
		if age := now.Sub(a.current.Leaf.NotBefore) - backdating; age >= 0 && age < renewAfter {
			return a.current, nil
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Tarn node"}, NotBefore: now.Add(-backdating), NotAfter: now.Add(certificateLasts),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range a.hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, a.root, key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(encoded)
	if err != nil {
		return nil, err
	}
	a.current = &tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: key, Leaf: leaf}
	return a.current, nil
}

// Dialing is for this node's calls to others, and to itself.
func (a *Authority) Dialing() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: wire.NodeName, RootCAs: a.roots, Time: a.now,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return a.certificate() },
	}
}

// Serving shows an operator's certificate, if there is one, to all who do not ask for a node's. Only
// those who do are asked for their own, so that no browser prompts for one.
func (a *Authority) Serving(operators *KeyPair) *tls.Config {
	public := &tls.Config{
		// A browser or curl takes the first, and gRPC offers only the second.
		NextProtos: []string{"http/1.1", "h2"}, MinVersion: tls.VersionTLS12, DynamicRecordSizingDisabled: true, Time: a.now,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return a.certificate() },
	}
	own := public.Clone()
	own.ClientAuth, own.ClientCAs, own.SessionTicketsDisabled = tls.VerifyClientCertIfGiven, a.roots, true
	if operators != nil {
		public.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return operators.Current(), nil }
	}
	public.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if hello.ServerName == wire.NodeName {
			return own, nil
		}
		return nil, nil
	}
	return public
}
