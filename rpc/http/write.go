package http

import (
	"bytes"
	"context"
	"io"
	"mime"
	"strings"

	"github.com/tarnstore/tarn/rpc/client"
	"github.com/tarnstore/tarn/rpc/format"
	"github.com/tarnstore/tarn/rpc/transfer"
)

const (
	keyHeader   = "Idempotency-Key"
	bufferBytes = 8 << 20 // of one write's rows that are not stored yet
	// Of the rows that a write skips, it tells of this many, and so much of each.
	rejectsMax     = 100
	rejectBytesMax = 2 << 10
)

// extensionByType gives the hint that a file's name would. It leaves out what curl and scripts send without being asked.
var extensionByType = map[string]string{
	"text/csv": "csv", "text/tab-separated-values": "tsv", "application/x-ndjson": "jsonl", "application/jsonl": "jsonl",
}

type written struct {
	Rows    int64    `json:"rows"`
	Skipped int64    `json:"skipped,omitempty"`
	Rejects []reject `json:"rejects,omitempty"`
}

type reject struct {
	Line   int    `json:"line"`
	Reason string `json:"reason"`
	Row    string `json:"row"`
}

func (w *written) skip(_ *format.File, bad *format.RowError) error {
	if w.Skipped++; len(w.Rejects) < rejectsMax {
		w.Rejects = append(w.Rejects, reject{bad.Line, bad.Err.Error(), string(bad.Raw[:min(len(bad.Raw), rejectBytesMax)])})
	}
	return nil
}

func (a *api) write(x *Exchange) error {
	var answer written
	input, err := inputOf(x, &answer)
	if err != nil {
		return err
	}
	decode, err := x.decoder()
	if err != nil {
		return err
	}
	start, whole, release, err := hold(x.body, transfer.SmallBytes)
	defer release()
	if err != nil {
		return err
	}
	if whole && decode != nil {
		var releaseText func()
		start, decode, releaseText, err = unpackIfSmall(start, decode)
		defer releaseText()
		if err != nil {
			e := *ErrorOf(err)
			e.Message, e.Rows = e.Message+"; nothing was stored", new(int64)
			return &e
		}
	}
	turns, weight := a.largeWrites, int64(1)
	if whole && decode == nil {
		turns, weight, input.Size = a.smallWrites, max(int64(len(start)), smallBytesMax/smallWritesMax), int64(len(start))
	} else if whole {
		input.Size = transfer.SmallBytes
	}
	if expands(start, decode) {
		turns, weight = a.packedWrites, 1
	}
	input.OpenUntil = func(ctx context.Context, _ string) (io.Reader, error) {
		var in io.Reader = bytes.NewReader(start)
		if !whole {
			in = io.MultiReader(in, x.body)
			context.AfterFunc(ctx, x.body.stop)
		}
		if decode != nil {
			return decode(in)
		}
		return in, nil
	}
	return x.inTurn(turns, weight, func(x *Exchange) error { return a.store(x, input, &answer) })
}

func expands(start []byte, decode decoder) bool {
	if decode == nil {
		return format.Expands(start)
	}
	in, err := decode(bytes.NewReader(start))
	if err == nil {
		start, err = io.ReadAll(io.LimitReader(in, 32))
	}
	return err != nil || format.Expands(start)
}

// unpackIfSmall returns the text and no decoder, or else what it was given.
func unpackIfSmall(body []byte, decode decoder) (_ []byte, _ decoder, release func(), _ error) {
	in, err := decode(bytes.NewReader(body))
	if err != nil {
		return nil, nil, func() {}, err
	}
	text, small, release, err := hold(in, transfer.SmallBytes)
	if small {
		return text, nil, release, nil
	}
	release()
	return body, decode, func() {}, err
}

var writeParameters = func() (names []string) {
	for _, option := range format.ReadOptions {
		names = append(names, option.Name)
	}
	return append(names, "on-error")
}()

func inputOf(x *Exchange, answer *written) (input transfer.Input, err error) {
	values, err := x.Parameters(writeParameters...)
	if err != nil {
		return input, err
	}
	contentType, _, _ := mime.ParseMediaType(x.Request.Header.Get("Content-Type"))
	input.Input = format.Input{
		Name: "the body", Extension: extensionByType[contentType], Options: format.Options{}, Size: -1, Flag: format.QueryFlag, Notify: x.notice,
	}
	if strings.HasPrefix(contentType, "multipart/") {
		return input, Invalid("the body should be the rows themselves, and not a form; with curl, use --data-binary @FILE")
	} else if keys := x.Request.Header.Values(keyHeader); len(keys) > 1 || len(keys) == 1 && keys[0] == "" {
		return input, Invalid("the header %s is empty, or given twice", keyHeader)
	}
	for _, option := range format.ReadOptions {
		if value := values.Get(option.Name); values.Has(option.Name) {
			if err := input.Options.Set(option, value); err != nil {
				return input, Invalid("%s is %.100q; %v", option.Name, value, err)
			}
		}
	}
	onError, err := choose(values, "on-error", "fail", "skip")
	if onError == "skip" {
		input.Skip = answer.skip
	}
	return input, err
}

func (a *api) store(x *Exchange, input transfer.Input, answer *written) error {
	ctx := x.Request.Context()
	c, err := a.client(ctx)
	if err != nil {
		return err
	}
	upload, err := transfer.NewUpload(ctx, c, input, transfer.Plan{
		Dataset: x.Request.PathValue("name"), IdempotencyKey: x.Request.Header.Get(keyHeader), Defined: x.notice,
		Options: []client.ProducerOption{client.WithBufferBytes(bufferBytes)},
	})
	if err != nil {
		return err
	}
	tally, err := upload.Run()
	if answer.Rows = tally.Stored + tally.Before; err == nil {
		return x.JSON(answer)
	}
	e := *ErrorOf(err)
	e.Message += "; " + upload.Describe(tally, err, keyHeader)
	e.Rows, e.OutcomeUnknown = &tally.Stored, tally.InDoubt > 0
	return &e
}
