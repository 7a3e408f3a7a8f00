package node

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/tarnstore/tarn/node/audit"
	"github.com/tarnstore/tarn/node/auth"
	"github.com/tarnstore/tarn/node/catalog"
	"github.com/tarnstore/tarn/node/cluster"
	"github.com/tarnstore/tarn/node/trust"
)

const adminRetry = 50 * time.Millisecond

var hostName = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)

// security is what a secure node has.
type security struct {
	store     trust.Store
	secrets   trust.Secrets
	authority *trust.Authority
	operators *trust.KeyPair // or nil
	// adminToken is set if this start issues one.
	adminToken string
}

// prepareSecurity returns nil for an open node. It binds the node to no token, since the cluster may yet refuse that.
func prepareSecurity(config Config, c *cluster.Cluster, address *net.TCPAddr, exposed bool) (s *security, err error) {
	standing := c.Standing()
	asked := config.Secure || config.JoinTokenFile != "" || config.TLSCert != "" || exposed && !config.Insecure
	switch {
	case standing.Secure && config.Insecure:
		return nil, fmt.Errorf("the node in %s is secure, and cannot be made open again; leave out --insecure", config.Dir)
	case !standing.Secure && !asked && config.NewAdminToken:
		return nil, errors.New("--new-admin-token is for a secure node; add --secure")
	case !standing.Secure && !asked:
		return nil, nil
	}
	s = &security{store: trust.Store{FS: c.FS, Dir: config.Dir}}
	if standing.Secure {
		if s.secrets, err = s.store.Load(); err != nil {
			return nil, err
		}
	}
	stored := s.secrets.JoinToken
	given, err := s.givenToken(config.JoinTokenFile, standing.First)
	if err != nil {
		return nil, err
	}
	s.secrets.JoinToken = cmp.Or(stored, given, trust.NewJoinToken())
	// A secure node that has lost its secrets, and is given the token again, founds nothing.
	founds := stored == "" && standing.First && (!standing.Secure || given == "")
	c.Unproven = stored == "" && given != ""
	if config.NewAdminToken || founds {
		s.adminToken, s.secrets.PendingAdmin = auth.NewToken(catalog.Admin)
	}
	if s.authority, err = trust.NewAuthority(s.secrets.JoinToken, hostsOf(config, address)); err == nil && config.TLSCert != "" {
		s.operators, err = trust.LoadKeyPair(config.TLSCert, config.TLSKey, config.Logger)
	}
	if err == nil && founds && (!standing.Member || given == "") {
		err = s.publish() // so that they are there once the port answers
	}
	if err != nil {
		return nil, err
	}
	c.Network.TLS = s.authority.Dialing()
	return s, nil
}

// givenToken returns the join token in a file, or none, and makes sure that the node can go on with that.
// It does without a file that is no longer needed, or that this node is about to write.
func (s *security) givenToken(path string, first bool) (given string, err error) {
	stored := s.secrets.JoinToken
	if path != "" {
		given, err = trust.ReadJoinToken(path)
	}
	dispensable := stored != "" || first && filepath.Clean(path) == s.store.Path(trust.JoinTokenFile)
	switch {
	case errors.Is(err, os.ErrNotExist) && dispensable:
		return "", nil
	case err != nil:
		return "", err
	case stored != "" && given != "" && given != stored:
		return "", fmt.Errorf("%s is not the join token that this node has; leave out --join-token-file, or to change the token delete %s",
			path, s.store.Path(trust.AuthorityFile))
	case stored == "" && given == "" && !first:
		return "", errors.New("a node of a secure cluster needs its join token; give --join-token-file, with the join.token that the first node wrote in its data directory")
	}
	return given, nil
}

// hostsOf lists the names and addresses for the node's certificate.
func hostsOf(config Config, address *net.TCPAddr) []string {
	own, _ := os.Hostname() // a certificate can do without
	listen, _, _ := net.SplitHostPort(config.Listen)
	advertise, _, _ := net.SplitHostPort(config.Advertise)
	gateway, _, _ := net.SplitHostPort(config.Kafka)
	hosts := []string{"localhost", "127.0.0.1", "::1", own, listen, address.IP.String(), advertise, gateway}
	slices.Sort(hosts)
	return slices.DeleteFunc(slices.Compact(hosts), func(host string) bool {
		return net.ParseIP(host) == nil && !hostName.MatchString(host) || net.ParseIP(host).IsUnspecified()
	})
}

func (s *security) serving() *tls.Config {
	if s == nil {
		return nil
	}
	return s.authority.Serving(s.operators)
}

// publish writes the files that are for people.
func (s *security) publish() error {
	err := errors.Join(s.store.Put(trust.CAFile, s.authority.PEM(), 0o644), s.store.Put(trust.JoinTokenFile, []byte(s.secrets.JoinToken+"\n"), 0o600))
	if err == nil && s.adminToken != "" {
		err = s.store.Put(trust.AdminTokenFile, []byte(s.adminToken+"\n"), 0o600)
	}
	return err
}

// secure follows the entry into a cluster. It writes the secrets last: until then a crash leaves a node that starts over.
func (n *Node) secure() error {
	s := n.security
	if s == nil {
		return nil
	}
	err := s.publish()
	if err == nil {
		err = s.store.Save(s.secrets)
	}
	if err != nil {
		return fmt.Errorf("cannot store the node's secrets: %w", err)
	} else if s.adminToken != "" {
		n.cluster.Logger.Info("the cluster is secure", "ca", s.store.Path(trust.CAFile), "admin_token_file", s.store.Path(trust.AdminTokenFile), "join_token_file", s.store.Path(trust.JoinTokenFile))
	}
	if s.secrets.PendingAdmin != nil {
		n.guard.Issuing.Store(true)
		n.workers.Go(n.issueAdmin)
	}
	return nil
}

// issueAdmin puts the admin's new token in the catalog, once that has a leader.
func (n *Node) issueAdmin() {
	s := n.security
	for warned := false; n.ctx.Err() == nil; {
		_, err := n.cluster.Update(n.ctx, func(draft *catalog.State) error { return secureCatalog(draft, n.cluster, s.secrets.PendingAdmin) })
		if err == nil {
			if err = s.store.Save(trust.Secrets{JoinToken: s.secrets.JoinToken}); err != nil && !warned {
				n.cluster.Logger.Error("the node is not ready, since it cannot store its secrets", "error", err)
				warned = true
			}
		}
		if err == nil {
			n.guard.Issuing.Store(false)
			return
		}
		time.Sleep(adminRetry)
	}
}

func secureCatalog(draft *catalog.State, c *cluster.Cluster, adminHash []byte) error {
	same := func(t catalog.Token) bool { return bytes.Equal(t.SHA256, adminHash) }
	if admin := draft.Users[catalog.Admin]; admin != nil && slices.ContainsFunc(admin.Tokens, same) {
		return nil
	}
	token := catalog.Token{ID: draft.NewID(), SHA256: adminHash, Issued: time.Now().UTC().Truncate(time.Microsecond)}
	draft.Users[catalog.Admin] = &catalog.User{ID: catalog.Admin, Name: catalog.AdminName, Tokens: []catalog.Token{token}}
	draft.SetRoles(catalog.Grant{Holder: catalog.Admin}, catalog.Owner.Bit())
	for id, j := range draft.Jobs {
		if j.Owner == 0 {
			draft.EditJob(id, func(j *catalog.Job) { j.Owner = catalog.Admin })
		}
	}
	if err := audit.CreateTable(draft, c); err != nil {
		return err
	}
	return audit.Record(draft, catalog.AdminName, c.Address, "tarn serve: wrote a new admin.token")
}
