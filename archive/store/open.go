package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// Open takes DIR, file://DIR or s3://BUCKET/PREFIX. It touches neither disk nor network.
func Open(location, endpoint string) (Store, error) {
	location = strings.TrimPrefix(location, "file://")
	if location == "" || endpoint != "" || strings.Contains(location, "://") {
		return nil, errors.New("an archive is a directory")
	}
	root, err := filepath.Abs(location)
	if err != nil {
		return nil, fmt.Errorf("archive %s: %w", location, err)
	}
	return &directory{root: root}, nil
}
