package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tarnstore/tarn/cmd/tarn/lineedit"
	"github.com/tarnstore/tarn/log/row"
	"github.com/tarnstore/tarn/node/sql/eval"
	"github.com/tarnstore/tarn/node/sql/syntax"
)

const (
	// lookupTimeMax is how long Tab waits for the cluster, in all.
	lookupTimeMax = time.Second
	// triedBytesMax bounds the statement that is parsed again with each keyword.
	triedBytesMax = 16 << 10
)

// nameSource is what completion needs of catalogNames.
type nameSource interface {
	databases(ctx context.Context) []string
	datasets(ctx context.Context, database string) []string
	columns(ctx context.Context, dataset string) []string
}

// completer finds the ways to finish one word.
type completer struct {
	names         nameSource
	typed         string // of the word
	lead          string // the statement, up to the word
	before, after words  // in the statement
}

// complete returns nil where a tab is just a tab: in a string or comment, or to indent a line.
func complete(ctx context.Context, names nameSource, text string, cursor int) *lineedit.Completion {
	head := text[len(syntax.Whole(text[:cursor])):cursor]
	c := completer{names: names, before: splitWords(head), after: splitWords(text[cursor:])}
	if last := c.before.last(); last.isName && last.start+len(last.text) == len(head) {
		c.typed, c.before = last.text, c.before[:len(c.before)-1]
	}
	c.lead = head[:len(head)-len(c.typed)]
	indents := strings.TrimLeft(text[1+strings.LastIndexByte(text[:cursor], '\n'):cursor], " \t") == ""
	if indents || !syntax.Complete(c.lead+";") {
		return nil
	}
	if end := slices.IndexFunc(c.after, func(w word) bool { return w.is(";") }); end >= 0 {
		c.after = c.after[:end]
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeMax)
	defer cancel()
	candidates := c.candidates(ctx)
	// Of two that differ only in case, the first stays, which is a name and not a keyword.
	slices.SortStableFunc(candidates, func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) })
	return &lineedit.Completion{Start: cursor - len(c.typed), Candidates: slices.CompactFunc(candidates, strings.EqualFold)}
}

func (c completer) candidates(ctx context.Context) []string {
	switch n := len(c.before); {
	case n > 2 && c.before.last().is(".") && c.before[:n-2].expectsDataset():
		return c.matching(c.names.datasets(ctx, unquoted(c.before[n-2].text)), "")
	case c.before.last().is("."):
		return c.columns(ctx)
	case c.before.expectsDatabase():
		return c.matching(c.names.databases(ctx), "")
	case c.before.expectsDataset():
		// A stream called demo should not have to be told from the database default.
		datasets, databases := c.matching(c.names.datasets(ctx, ""), ""), c.matching(c.names.databases(ctx), ".")
		if c.typed != "" && len(datasets) > 0 {
			databases = slices.DeleteFunc(databases, func(name string) bool { return name == "default." })
		}
		return slices.Concat(datasets, databases, c.inTypedCase(c.starting(c.before.kinds(), "")))
	}
	var candidates []string
	if c.accepts("`name`") {
		if candidates = c.columns(ctx); c.typed == "" && len(candidates) > 0 {
			return candidates
		}
	}
	if c.accepts("1") {
		candidates = append(candidates, c.starting(eval.Functions(), "(")...)
	}
	return append(candidates, c.keywords()...)
}

func (c completer) columns(ctx context.Context) (candidates []string) {
	for _, dataset := range slices.Concat(c.before, words{{}}, c.after).datasets() {
		candidates = append(candidates, c.names.columns(ctx, dataset)...)
	}
	return c.matching(candidates, "")
}

// keywords returns those that the grammar allows here, in the case that was typed.
func (c completer) keywords() []string {
	all := c.starting(syntax.Keywords(), "")
	keywords := slices.DeleteFunc(slices.Clone(all), func(keyword string) bool { return !c.accepts(keyword) })
	if len(keywords) == 0 && c.typed != "" { // some are allowed only together with the next word
		keywords = all
	}
	return c.inTypedCase(keywords)
}

func (c completer) inTypedCase(keywords []string) []string {
	if strings.ContainsFunc(c.typed, unicode.IsLower) {
		for i := range keywords {
			keywords[i] = strings.ToLower(keywords[i])
		}
	}
	return keywords
}

// accepts is false only if the parser gets as far as the word, and refuses it.
func (c completer) accepts(word string) bool {
	if len(c.lead) > triedBytesMax {
		return true
	}
	var mistake *syntax.Error
	_, err := syntax.Parse(c.lead + word)
	return !errors.As(err, &mistake) || int(mistake.Pos) != len(c.lead)
}

// starting returns the words of the language that start with what was typed.
func (c completer) starting(words []string, suffix string) (candidates []string) {
	for _, word := range words {
		if hasPrefixFold(word, c.typed) {
			candidates = append(candidates, word+suffix)
		}
	}
	return candidates
}

// matching returns the names that start with what was typed, as they must be written.
func (c completer) matching(names []string, suffix string) (candidates []string) {
	for _, name := range names {
		// A control character has no place on a terminal.
		if !hasPrefixFold(name, unquoted(c.typed)) || strings.ContainsFunc(name, unicode.IsControl) {
			continue
		}
		if strings.HasPrefix(c.typed, "`") || needsQuotes(name) {
			name = syntax.QuoteIdent(name)
		}
		candidates = append(candidates, name+suffix)
	}
	return candidates
}

// needsQuotes asks the parser, for which few words, such as NULL, are never names.
func needsQuotes(name string) bool {
	if row.QuoteName(name) != name {
		return true
	}
	statements, err := syntax.Parse("SELECT " + name + ", " + name + " - 1 FROM " + name)
	if err != nil {
		return true
	}
	items := statements[0].(*syntax.Select).Items
	_, isColumn := items[0].Value.(*syntax.ColumnRef)
	_, isOperand := items[len(items)-1].Value.(*syntax.Binary)
	return !isColumn || !isOperand
}

func hasPrefixFold(s, prefix string) bool {
	return strings.HasPrefix(strings.ToLower(s), strings.ToLower(prefix))
}
