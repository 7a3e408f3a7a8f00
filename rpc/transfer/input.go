// Package transfer moves rows between a dataset and a file or connection, for the command and the
// HTTP API alike. It is not public API.
package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/rpc/format"
)

// Input is rows in one of package format's formats.
type Input struct {
	Name   string // for messages, and to guess the format by
	Format string // empty to guess
	// Open starts a pass over it, which ends once ctx does. Only the last pass stores rows.
	Open func(ctx context.Context, last bool) (io.Reader, error)
	// Size is negative for an input that can be read only once, whose rows are then sent as they come.
	// Any other is checked in full first. It is that of the text, and past SmallBytes need not be exact.
	Size int64
	// Skip, unless nil, is given each row that does not fit, in place of failing.
	Skip func(*format.RowError) error
}

// each visits the good rows, each valid only for the call.
func (in Input) each(ctx context.Context, shape shape, last bool, visit func(r row.Row, v any, line int) error) error {
	source, err := in.Open(ctx, last)
	var reader format.Reader
	if err == nil {
		reader, err = format.NewReader(source, in.Name, in.Format, shape.input)
	}
	for err == nil {
		var r row.Row
		var v any
		if r, err = reader.Read(); err == nil {
			if v, err = shape.convert(r); err != nil {
				err = &format.RowError{Line: reader.Line(), Raw: r.AppendJSON(nil), Err: err}
			}
		}
		if err == nil {
			if err := visit(r, v, reader.Line()); err != nil {
				return err
			}
		} else if bad := new(format.RowError); in.Skip != nil && errors.As(err, &bad) {
			if err = nil; last {
				err = in.Skip(bad)
			}
		}
	}
	if err == io.EOF {
		return nil
	}
	return fmt.Errorf("%s: %w", in.Name, err)
}
