package format

import (
	"bytes"
	"strings"

	"github.com/tarnstore/tarn/rpc/format/internal/csvtext"
	"github.com/tarnstore/tarn/rpc/format/internal/jsontext"
)

// rejectedName is the first column of a rejected row. It has the reason, and a memo of the load's guesses.
const rejectedName = "_rejected"

// cutReason takes that column off a JSON object, however the program that mended it has spaced it.
func cutReason(object string) (reason, others string, found bool) {
	rest := object
	for _, token := range [...]string{"{", `"` + rejectedName + `"`, ":"} {
		if rest, found = strings.CutPrefix(strings.TrimSpace(rest), token); !found {
			return "", object, false
		}
	}
	value := jsontext.Member(object, rejectedName)
	rest, found = strings.CutPrefix(strings.TrimSpace(rest), value)
	if !found || value == "" {
		return "", object, false
	}
	reason, _ = jsontext.Unquote(value) // a replacement character in it does no harm
	return reason, "{" + strings.TrimPrefix(strings.TrimSpace(rest), ","), true
}

// AppendReject appends a bad row to a file of them, which can be mended and read again. That file has
// the input's own format, or JSON lines for a binary one.
func (f *File) AppendReject(dst []byte, bad *RowError) []byte {
	reason := bad.Error() + f.habits.Memo()
	if f.format == formatCSV {
		return append(f.appendCSVReject(dst, reason, bad.Raw), '\n')
	}
	return append(appendJSONReject(dst, reason, string(bad.Raw)), '\n')
}

func appendJSONReject(dst []byte, reason, raw string) []byte {
	dst = append(dst, `{"`+rejectedName+`":`...)
	dst = jsontext.AppendString(dst, strings.ToValidUTF8(reason, "\uFFFD"))
	_, raw, _ = cutReason(raw) // it may have been rejected before
	lines := strings.FieldsFunc(raw, func(r rune) bool { return r == '\n' || r == '\r' })
	members, isObject := strings.CutPrefix(strings.Join(lines, " "), "{")
	if !isObject {
		dst = append(dst, `,"_text":`...)
		return append(jsontext.AppendString(dst, raw), '}')
	} else if !strings.HasPrefix(strings.TrimSpace(members), "}") {
		dst = append(dst, ',')
	}
	return append(dst, members...)
}

func (f *File) appendCSVReject(dst []byte, reason string, raw []byte) []byte {
	l := f.layout
	separator := string(l.Separator)
	if l.Separator == csvtext.NoSeparator {
		if separator = ","; !bytes.HasPrefix(raw, []byte(`"`)) {
			raw = appendQuotedCell(nil, raw)
		}
	} else if l.TrimLeft {
		if separator += " "; l.TrimRight {
			separator = " " + separator
		}
	}
	if !f.rejected {
		f.rejected = true
		name, header := rejectedName, []byte(l.Raw)
		if quotesAll(l) {
			name = `"` + name + `"`
		} else if f.headless() {
			header = appendHeader(nil, l.Names, separator)
		}
		dst = append(append(append(dst, name+separator...), header...), '\n')
	}
	return append(append(appendQuotedCell(dst, []byte(reason)), separator...), raw...)
}
