package trust

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tarnstore/tarn/log/disk"
)

// The files of a data directory.
const (
	AuthorityFile  = "authority"
	CAFile         = "ca.pem"
	JoinTokenFile  = "join.token"
	AdminTokenFile = "admin.token"
)

const (
	joinTokenPrefix = "tarnjoin_"
	// A token can be guessed offline from ca.pem, so one that an operator makes must be long.
	joinTokenBytesMin, joinTokenBytesMax = 32, 1024
)

var secretsFormat = disk.Format{Name: "the cluster's authority", Magic: "TAUT", Version: 1}

// Secrets is the content of AuthorityFile.
type Secrets struct {
	JoinToken    string `json:"join_token"`
	PendingAdmin []byte `json:"pending_admin,omitempty"`
}

// NewJoinToken founds an authority.
func NewJoinToken() string { return joinTokenPrefix + strings.ToLower(rand.Text()+rand.Text()) }

// ReadJoinToken never quotes what it finds.
func ReadJoinToken(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the join token: %w", err)
	}
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(file, 4*joinTokenBytesMax), unicode.BOMOverride(transform.Nop)))
	if err = errors.Join(err, file.Close()); err != nil {
		return "", fmt.Errorf("cannot read the join token: %w", err)
	}
	token, odd := strings.TrimSpace(string(data)), func(r rune) bool { return r <= ' ' || r > '~' }
	if len(token) < joinTokenBytesMin || len(token) > joinTokenBytesMax || strings.ContainsFunc(token, odd) || strings.HasPrefix(token, "tarn_") {
		return "", fmt.Errorf("%s does not hold a join token, which is one word of at least %d characters; copy %s from a node's data directory",
			path, joinTokenBytesMin, JoinTokenFile)
	}
	return token, nil
}

// Store is a data directory's files.
type Store struct {
	FS  vfs.FS
	Dir string
}

// Path is that of one of the files.
func (s Store) Path(name string) string { return filepath.Join(s.Dir, name) }

// Load gives empty secrets if there are none.
func (s Store) Load() (secrets Secrets, err error) {
	body, err := secretsFormat.Load(s.FS, s.Path(AuthorityFile))
	if errors.Is(err, os.ErrNotExist) {
		return secrets, nil
	} else if err != nil {
		return secrets, fmt.Errorf("%w; delete that file, and start with --join-token-file", err)
	}
	err = json.Unmarshal(body, &secrets)
	return secrets, err
}

// Save replaces the secrets.
func (s Store) Save(secrets Secrets) error {
	body, err := json.Marshal(secrets)
	if err != nil {
		return err
	}
	return s.Put(AuthorityFile, secretsFormat.Seal(body), 0o600)
}

// Put replaces a file, which at no moment has a wider mode. It needs no space if the file is right already.
func (s Store) Put(name string, data []byte, mode os.FileMode) error {
	path := s.Path(name)
	if present, err := os.ReadFile(path); err == nil && string(present) == string(data) {
		return nil
	}
	_ = os.Remove(path + disk.TempSuffix) // or else the next call fails
	file, err := os.OpenFile(path+disk.TempSuffix, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return disk.Rename(s.FS, file.Name(), path)
}
