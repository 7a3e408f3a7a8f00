package store

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	bucketName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{1,254}$`)
	// userInfo allows for a slash in the password, as AWS's secret keys have.
	userInfo = regexp.MustCompile(`^([^/]*|[^/]*:.*)@`)

	// errCredentials refuses a location or endpoint that must not be repeated.
	errCredentials = errors.New("an archive's location or endpoint must not hold credentials; " +
		"set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY on each node, or use a profile or a role")
)

// Open takes DIR, file://DIR or s3://BUCKET/PREFIX, and for S3 an optional endpoint. It touches
// neither disk nor network. Its errors repeat neither argument, since one may hold a secret.
func Open(location, endpoint string) (Store, error) {
	scheme, rest, isURL := strings.Cut(location, "://")
	switch {
	case isURL && userInfo.MatchString(rest), strings.Contains(endpoint, "@"):
		return nil, errCredentials
	case isURL && strings.EqualFold(scheme, "s3"):
		return openBucket(rest, endpoint)
	case isURL && strings.EqualFold(scheme, "file"):
		return openDirectory(rest, endpoint)
	case isURL, strings.HasPrefix(strings.ToLower(location), "s3:"):
		return nil, errors.New("an archive's location is a directory, file://DIR or s3://BUCKET/PREFIX")
	}
	return openDirectory(location, endpoint)
}

func openDirectory(path, endpoint string) (Store, error) {
	switch {
	case path == "" || strings.ContainsRune(path, 0):
		return nil, errors.New("an archive's location names no directory")
	case endpoint != "":
		return nil, errors.New("an S3 endpoint needs an archive at s3://BUCKET/PREFIX, and this one is a directory")
	}
	root, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("find the archive's directory: %w", err)
	}
	return &directory{root: root}, nil
}

func openBucket(path, endpoint string) (Store, error) {
	name, prefix, _ := strings.Cut(path, "/")
	if !bucketName.MatchString(name) {
		return nil, errors.New("s3://BUCKET/PREFIX needs a bucket's name, of letters, digits, dots and hyphens; a server's address is given apart, as the S3 endpoint")
	}
	prefix, err := checkDir(prefix)
	if err != nil || strings.ContainsAny(prefix, "?#") {
		return nil, errors.New("the prefix in s3://BUCKET/PREFIX must be a plain path, without '?', '#', '.', '..' or an empty part")
	}
	if prefix != "" {
		prefix += "/"
	}
	if endpoint != "" {
		u, err := url.Parse(endpoint)
		if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || strings.ContainsAny(endpoint, "?#") {
			return nil, errors.New("an S3 endpoint is http://HOST[:PORT] or https://HOST[:PORT]")
		}
	}
	return &bucket{name: name, prefix: prefix, session: session{endpoint: strings.TrimRight(endpoint, "/"), stallAfter: stallAfter}}, nil
}
