package archive

import (
	"crypto/rand"
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"
)

var stampForm = regexp.MustCompile(`^[a-z-]+-(\d+)-(\d+)-([0-9a-f]{12})-[0-9a-f]{8}-\d+(\.avro|\.parquet)?$`)

// stamp is what a file's name says of its origin.
type stamp struct {
	dataset uint64
	version int64
	round   string
}

func parseStamp(name string) (s stamp, ok bool) {
	parts := stampForm.FindStringSubmatch(name)
	if parts == nil {
		return s, false
	}
	dataset, datasetErr := strconv.ParseUint(parts[1], 10, 64)
	version, versionErr := strconv.ParseInt(parts[2], 10, 64)
	return stamp{dataset, version, parts[3]}, datasetErr == nil && versionErr == nil
}

func kindOf(name string) string {
	kind, _, _ := strings.Cut(name, "-")
	return kind
}

func randomHex(bytes int) string {
	random := make([]byte, bytes)
	_, _ = rand.Read(random) // never fails
	return hex.EncodeToString(random)
}
