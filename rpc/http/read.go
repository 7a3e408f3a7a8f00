package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strconv"

	"github.com/tarnstore/tarn/rpc/transfer"
)

// lostPlus is the end of a time whose offset was not escaped in the URL.
var lostPlus = regexp.MustCompile(`(\d:\d\d(?:\.\d+)?) (\d\d:?\d\d)$`)

func (a *api) read(x *Exchange, changes bool) error {
	if x.Request.Method != http.MethodGet { // HEAD would use up a group's rows
		return notAllowed(x, http.MethodGet)
	}
	d, err := downloadOf(x, changes)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(x.Request.Context())
	defer fail(nil)
	c, err := a.client(ctx)
	if err != nil {
		return err
	}
	out := x.newStream(d.Format)
	d.Notice = func(format string, args ...any) { out.notice(fmt.Sprintf(format, args...)) }
	d.Missed = func(format string, args ...any) {
		if d.Notice(format, args...); x.begun { // few clients read a trailer, and a follower gets none
			fail(&Error{Status: http.StatusGone, Code: "expired", Message: fmt.Sprintf(format, args...)})
		}
	}
	if out.eager = d.Follow || d.Group != ""; d.Follow {
		d.Started = out.flush
	}
	err = d.Run(ctx, c, x.Request.PathValue("name"), out)
	if wrong, isWrong := errors.AsType[*transfer.WrongKind](err); isWrong && changes {
		return Invalid("%s is a stream, and only a table has changes; use /rows", wrong.Name)
	} else if isWrong {
		return Invalid("%s is a table, whose current rows have no position; use these parameters with /changes, such as /changes?from=current&follow", wrong.Name)
	}
	return cmp.Or(context.Cause(ctx), err)
}

func downloadOf(x *Exchange, changes bool) (*transfer.Download, error) {
	values, err := x.Parameters("from", "follow", "group", "limit", "meta", "format")
	if err != nil {
		return nil, err
	}
	d := &transfer.Download{Changes: changes, From: "earliest", Group: values.Get("group"), Limit: math.MaxInt64}
	if values.Has("from") {
		d.From = lostPlus.ReplaceAllString(values.Get("from"), "$1+$2")
	}
	if values.Has("limit") {
		if d.Limit, err = strconv.ParseInt(values.Get("limit"), 10, 64); err != nil {
			return nil, Invalid("limit must be a whole number, and not %.100q", values.Get("limit"))
		}
	}
	if values.Has("group") && d.Group == "" {
		return nil, Invalid("group is empty")
	}
	var errs [3]error
	d.Follow, errs[0] = flag(values, "follow")
	d.Meta, errs[1] = flag(values, "meta")
	d.Format, errs[2] = choose(values, "format", "jsonl", "csv", "table", "parquet")
	return d, cmp.Or(cmp.Or(errs[:]...), d.Check())
}

// flag takes a name alone for true.
func flag(values url.Values, name string) (bool, error) {
	if !values.Has(name) {
		return false, nil
	}
	set, err := strconv.ParseBool(cmp.Or(values.Get(name), "true"))
	if err != nil {
		return false, Invalid("%s must be true or false, and not %.100q", name, values.Get(name))
	}
	return set, nil
}
