package format

import (
	"bytes"
	"strings"

	"github.com/tarnstore/tarn/rpc/format/internal/csvtext"
	"github.com/tarnstore/tarn/rpc/format/internal/jsontext"
)

const rejectedStart = `{"` + rejectedName + `":`

// AppendReject appends a bad row for a file of them that can be mended and read again. That has the
// input's own format, or JSON lines for a binary one, with the reason in a first column, of which readers take only the guesses.
func (f *File) AppendReject(dst []byte, bad *RowError) []byte {
	reason := bad.Error() + f.habits.Memo()
	if f.format == formatCSV {
		return append(f.appendCSVReject(dst, reason, bad.Raw), '\n')
	}
	dst = jsontext.AppendString(append(dst, rejectedStart...), strings.ToValidUTF8(reason, "\uFFFD"))
	raw := string(bad.Raw)
	if strings.HasPrefix(raw, rejectedStart) { // rejected once more
		raw = "{" + strings.TrimPrefix(raw[len(rejectedStart)+len(jsontext.Member(raw, rejectedName)):], ",")
	}
	members, isObject := strings.CutPrefix(strings.Join(strings.FieldsFunc(raw, func(r rune) bool { return r == '\n' || r == '\r' }), " "), "{")
	if !isObject {
		return append(jsontext.AppendString(append(dst, `,"_text":`...), raw), "}\n"...)
	} else if !strings.HasPrefix(strings.TrimSpace(members), "}") {
		dst = append(dst, ',')
	}
	return append(append(dst, members...), '\n')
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
