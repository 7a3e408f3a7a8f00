package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

const (
	adviceUnpack  = "decompress it first"
	adviceConvert = "convert it to CSV or JSON lines"
	adviceUTF8    = "save it as UTF-8"
)

// unreadable lists the files that are recognized only to be refused by name.
var unreadable = []struct{ magic, kind, advice string }{
	{"\x1f\x8b", "compressed with gzip", adviceUnpack},
	{"\x28\xb5\x2f\xfd", "compressed with zstd", adviceUnpack},
	{"PK\x03\x04", "a ZIP archive or a spreadsheet", adviceConvert},
	{"PAR1\x15", "a Parquet file", adviceConvert},
	{"Obj\x01", "an Avro file", adviceConvert},
	{"\xff\xfe", "in UTF-16", adviceUTF8},
	{"\xfe\xff", "in UTF-16", adviceUTF8},
}

var formatByExtension = map[string]string{
	".csv":    formatCSV,
	".jsonl":  formatJSONL,
	".ndjson": formatJSONL,
	".json":   formatJSONL,
}

// detect settles an input's format from what the user asked for, its name and
// its first line, in that order.
func detect(name, asked string, first []byte) (string, error) {
	if err := checkText(first); err != nil {
		return "", err
	}
	first = trimBlanks(first)
	format := cmp.Or(asked, formatByExtension[strings.ToLower(filepath.Ext(name))])
	switch {
	case format == formatCSV, format == "" && !startsLikeJSON(first):
		return formatCSV, nil
	case bytes.HasPrefix(first, []byte("[")):
		return "", errors.New("the input is a JSON array; write one object on each line, as jq -c '.[]' does")
	case string(first) == "{":
		return "", errors.New("the input is JSON spread over several lines; write one object on each line, as jq -c . does")
	}
	return formatJSONL, nil
}

func startsLikeJSON(line []byte) bool { return len(line) > 0 && (line[0] == '{' || line[0] == '[') }

// checkText refuses an input whose first line is not a line of UTF-8 text.
func checkText(first []byte) error {
	for _, file := range unreadable {
		if bytes.HasPrefix(first, []byte(file.magic)) {
			return fmt.Errorf("the input is %s; %s", file.kind, file.advice)
		}
	}
	switch {
	case bytes.IndexByte(first, 0) >= 0:
		return errors.New("the input has zero bytes, so it is binary or in UTF-16; " + adviceUTF8)
	case bytes.IndexByte(trimBlanks(first), '\r') >= 0:
		return errors.New("the input's lines end in a bare carriage return; save it with LF or CRLF line ends")
	}
	return nil
}

// explainHeader gives the likely reason why a line is no good as a CSV header,
// if the line is not comma-separated at all, and otherwise returns nil.
func explainHeader(line []byte) error {
	if startsLikeJSON(trimBlanks(line)) {
		return errors.New("the input looks like JSON, not CSV; name its format as jsonl")
	}
	for _, other := range []struct{ separator, name string }{{";", "semicolons"}, {"\t", "tabs"}, {"|", "bars"}} {
		if bytes.Count(line, []byte(other.separator)) > bytes.Count(line, []byte(",")) {
			return fmt.Errorf("the header is separated by %s; save the file with commas", other.name)
		}
	}
	return nil
}
