package main

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestTheEditorNeverAltersWhatWasTyped(t *testing.T) {
	e := newEditor(strings.NewReader("a\tb\r"+strings.Repeat("x", 5000)+"\rhalf\x03next\r\x04"), io.Discard)
	for _, want := range []struct {
		line string
		err  error
	}{{"a\tb", nil}, {"", errLongLine}, {"", errCleared}, {"next", nil}, {"", io.EOF}} {
		if line, err := e.next(); line != want.line || !errors.Is(err, want.err) {
			t.Fatalf("got %.20q, %v; want %+v", line, err, want)
		}
	}
}
