package format

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/tarnstore/tarn/rpc/format/avrofile"
	"github.com/tarnstore/tarn/rpc/format/internal/chars"
	"github.com/tarnstore/tarn/rpc/format/internal/jsontext"
	"github.com/tarnstore/tarn/rpc/format/parquetfile"
)

// pass is one reading of an input.
type pass struct {
	records records
	closers []func()
}

func (p *pass) close() {
	for p != nil && len(p.closers) > 0 {
		last := len(p.closers) - 1
		p.closers[last]()
		p.closers = p.closers[:last]
	}
}

// open returns a pass to be closed even with an error: a read may be under way, for which only Close may wait.
func (f *File) open(activity string, t *target) (*pass, error) {
	p := new(pass)
	if f.spool != nil {
		return p, f.openParquet(p, f.spool.file, f.spool.size)
	}
	return p, f.openInput(p, activity, t)
}

func (f *File) openInput(p *pass, activity string, t *target) error {
	raw, err := f.Open(activity)
	if err != nil {
		return err
	}
	in, err := p.unpack(raw)
	if err != nil {
		return err
	}
	asked := f.Options["format"]
	switch binary := asked == formatAvro || asked == formatParquet; {
	case in.kind != "" && in.kind != formatAvro && in.kind != formatParquet:
		return fmt.Errorf("the input is %s", in.kind)
	case in.kind == "" && !binary:
		return f.openText(p, in, t)
	case in.kind == "":
		return fmt.Errorf("the input is not in the format %s: it lacks the mark that such a file starts with", asked)
	case asked != "" && in.kind != asked:
		return fmt.Errorf("the input is in the format %s, and not %s", in.kind, asked)
	}
	if f.format = in.kind; f.format == formatAvro {
		reader, err := avrofile.Open(in)
		if err != nil {
			return err
		}
		return f.openTyped(p, reader)
	} else if at, ok := raw.(io.ReaderAt); ok && !in.packed && f.Size >= 0 {
		return f.openParquet(p, at, f.Size)
	} else if f.spool, err = newSpool(in); err != nil {
		return err
	}
	return f.openParquet(p, f.spool.file, f.spool.size)
}

func (f *File) openParquet(p *pass, file io.ReaderAt, size int64) error {
	reader, err := parquetfile.Open(file, size)
	if err != nil {
		return err
	}
	return f.openTyped(p, reader)
}

// extension leaves out that of a compression.
func (f *File) extension() string {
	name := strings.ToLower(f.Name)
	for _, packed := range []string{".gz", ".gzip", ".zst", ".zstd"} {
		name = strings.TrimSuffix(name, packed)
	}
	return cmp.Or(f.Extension, strings.TrimPrefix(filepath.Ext(name), "."))
}

func (f *File) openText(p *pass, in sniffed, t *target) error {
	config := chars.Config{Start: in.start, Live: f.Size < 0}
	if name, given := f.Options["encoding"]; given {
		config.Encoding, _ = chars.Encoding(name) // Set has checked it
	}
	// JSON is UTF-8 by its standard, so bad bytes in it are damage.
	asked := f.Options["format"]
	likelyJSON := strings.Contains(f.extension(), formatJSON) || bytes.IndexAny(bytes.TrimSpace(in.start), "{[") == 0
	if asked == formatCSV || asked == formatTSV || asked == "" && !likelyJSON {
		config.Western = func() { f.notef("the text is not UTF-8, and is read as Windows-1252; see %s", f.Flag("encoding", "")) }
	}
	source := chars.NewSource(in, config)
	p.closers = append(p.closers, source.Close)
	start := source.Start()
	if f.format == "" {
		format, err := f.textFormat(start.Fork(), t)
		if err == io.EOF {
			p.records = noRecords{}
			return nil
		} else if err = cmp.Or(err, f.checkOptions(format)); err != nil {
			return err
		}
		f.format = format
	}
	var err error
	if f.format == formatCSV {
		p.records, err = f.openCSV(start, t)
	} else {
		p.records = f.openJSON(start)
	}
	return err
}

// textFormat goes by what the user has said, then by the content where that is plain, then by the name.
func (f *File) textFormat(at chars.Cursor, t *target) (string, error) {
	asked, extension := f.Options["format"], f.extension()
	switch asked {
	case formatDebezium:
		return asked, nil
	case formatJSON, formatJSONL:
		return formatJSONL, nil
	}
	first := at.Fork()
	opening, err := firstMarks(at)
	if err != nil {
		return "", err
	}
	plainly := opening == `{"` || opening == "{}" || opening == "[{" || opening == "[]"
	switch namedCSV := extension == formatCSV || extension == formatTSV; {
	case asked != "" && plainly:
		return "", fmt.Errorf("the input looks like JSON, not CSV; give %s", f.Flag("format", formatJSONL))
	case asked != "", opening == rejectedName[:1], opening == `"`: // rejects are CSV under any name
		return formatCSV, nil
	case !plainly && (namedCSV || !strings.Contains(extension, formatJSON) && strings.IndexAny(opening, "{[") != 0):
		return formatCSV, nil
	case resemblesEvents(first, t):
		f.notef("the input is read as Debezium events; to read it as rows give %s", f.Flag("format", formatJSONL))
		return formatDebezium, nil
	}
	return formatJSONL, nil
}

const remarkLinesMax = 100

// firstMarks returns the first character past white space, remarks and tombstones, and after a bracket the next too.
func firstMarks(at chars.Cursor) (marks string, _ error) {
	var remark string
	for lines := 0; ; {
		if err := at.Begin(); err != nil {
			if marks = cmp.Or(marks, remark); marks != "" && err == io.EOF {
				return marks, nil
			}
			return "", err
		}
		c := at.Rest[:1]
		if strings.ContainsAny(c, " \t\r\n\x1e") && at.Offset < lookBytes {
			at.Advance(1, 0)
			continue
		} else if marks == "" && strings.ContainsAny(c, "#/`n") && lines < remarkLinesMax {
			if line, err := at.PeekLine(); err == nil && (jsontext.Remark(line) || line == jsontext.Null) {
				at.SkipLine(line)
				remark, lines = c, lines+1
				continue
			}
		}
		if marks += c; marks != "{" && marks != "[" {
			return marks, nil
		}
		at.Advance(1, 0)
	}
}
