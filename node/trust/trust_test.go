package trust

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// shake returns the certificate that the client was shown, and whether the server saw a node.
func shake(t *testing.T, client, server *tls.Config) (shown *x509.Certificate, node bool, err error) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	near := tls.Client(must(net.Dial("tcp", listener.Addr().String())), client)
	far, done := tls.Server(must(listener.Accept()), server), make(chan error)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	go func() { done <- far.Handshake() }()
	if err := errors.Join(near.Handshake(), <-done); err != nil {
		return nil, false, err
	}
	return near.ConnectionState().PeerCertificates[0], len(far.ConnectionState().VerifiedChains) > 0, nil
}

func TestATokenStandsForOneAuthorityForGood(t *testing.T) {
	token := strings.Repeat("a", 32)
	a, b := must(NewAuthority(token, nil)), must(NewAuthority(token, []string{"b"}))
	if got := fmt.Sprintf("%.8x", sha256.Sum256(a.root.RawSubjectPublicKeyInfo)); got != "4275063f484116d2" || !bytes.Equal(a.PEM(), b.PEM()) {
		t.Errorf("the key is now %s, or the nodes' files differ", got)
	}
	if _, node, err := shake(t, a.Dialing(), b.Serving(nil)); err != nil || !node {
		t.Error(node, err)
	}
	stranger := must(NewAuthority(NewJoinToken(), nil)).Dialing()
	stranger.RootCAs = a.roots
	if _, _, err := shake(t, stranger, a.Serving(nil)); err == nil {
		t.Error("another cluster's node was let in")
	}
	if _, node, err := shake(t, &tls.Config{RootCAs: a.roots, ServerName: "b"}, b.Serving(nil)); err != nil || node {
		t.Error(node, err)
	}
}

func TestCertificatesAreRenewedLongBeforeTheyExpire(t *testing.T) {
	a, now := must(NewAuthority(NewJoinToken(), nil)), time.Now()
	a.now = func() time.Time { return now }
	client, server, serials := a.Dialing(), a.Serving(nil), map[string]bool{}
	for _, days := range []int{0, 9, 2, 9, 2, 4000, -4000} {
		now = now.AddDate(0, 0, days)
		shown, node, err := shake(t, client, server)
		if err != nil || !node || shown.NotAfter.Sub(now) < certificateLasts/2 {
			t.Fatal(now, err)
		}
		serials[shown.SerialNumber.String()] = true
	}
	if len(serials) != 5 {
		t.Errorf("there were %d certificates", len(serials))
	}
}

func TestAnOperatorsCertificateIsForClientsAndIsReadAgain(t *testing.T) {
	a, operator := must(NewAuthority(NewJoinToken(), nil)), must(NewAuthority(NewJoinToken(), []string{"tarn.example"}))
	certificate, key, modified := filepath.Join(t.TempDir(), "cert"), filepath.Join(t.TempDir(), "key"), time.Now()
	put := func(path, kind string, data []byte) {
		modified = modified.Add(time.Second)
		must(0, errors.Join(os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}), 0o600), os.Chtimes(path, modified, modified)))
	}
	first := must(operator.certificate())
	put(certificate, "CERTIFICATE", first.Leaf.Raw)
	put(key, "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(first.PrivateKey)))
	server := a.Serving(must(LoadKeyPair(certificate, key, slog.New(slog.DiscardHandler))))
	expect := func(want *tls.Certificate) {
		t.Helper()
		if shown, _, err := shake(t, &tls.Config{RootCAs: operator.roots, ServerName: "tarn.example"}, server); err != nil || !shown.Equal(want.Leaf) {
			t.Fatal("the client is shown another certificate:", err)
		} else if _, node, err := shake(t, a.Dialing(), server); err != nil || !node {
			t.Fatal(node, err)
		}
	}
	expect(first)
	operator.current = nil
	second := must(operator.certificate())
	put(certificate, "CERTIFICATE", second.Leaf.Raw)
	expect(first)
	put(key, "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(second.PrivateKey)))
	expect(second)
}

func TestAJoinTokenIsReadAsEditorsSaveIt(t *testing.T) {
	token, path := NewJoinToken(), filepath.Join(t.TempDir(), "token")
	utf16 := "\xff\xfe" + strings.Join(strings.Split(token+"\r\n", ""), "\x00") + "\x00"
	for text, good := range map[string]bool{
		token: true, " " + token + "\r\n\r\n": true, "\uFEFF" + token + "\n": true, utf16: true,
		"": false, "short": false, token + "\n" + token: false, "tarn_1_" + strings.Repeat("a", 26): false, strings.Repeat("a", 5000): false,
	} {
		must(0, os.WriteFile(path, []byte(text), 0o600))
		if got, err := ReadJoinToken(path); good != (got == token) || good != (err == nil) || err != nil && strings.Contains(err.Error(), token) {
			t.Errorf("%.80q gives %v", text, err)
		}
	}
}
