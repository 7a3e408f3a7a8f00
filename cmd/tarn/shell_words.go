package main

import (
	"regexp"
	"slices"
	"strings"
)

// wordPattern splits SQL that is unfinished, and so cannot be parsed. Its groups are a name
// in backticks, a plain name, and a symbol; what has no group is a comment or a literal.
var wordPattern = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?\*/|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\d\w*` +
	"|(`(?:[^`]|``)*`?)" + `|([\pL_][\pL\pN\pM_]*)|(\S)`)

// word is a keyword, a name or a symbol, as it was typed.
type word struct {
	text   string
	start  int
	isName bool
}

func (w word) is(keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool { return strings.EqualFold(w.text, keyword) })
}

type words []word

func splitWords(sql string) (split words) {
	for _, match := range wordPattern.FindAllStringSubmatchIndex(sql, -1) {
		if isName := match[2] >= 0 || match[4] >= 0; isName || match[6] >= 0 {
			split = append(split, word{sql[match[0]:match[1]], match[0], isName})
		}
	}
	return split
}

// at returns an empty word for an index out of range.
func (ws words) at(i int) word {
	if i < 0 || i >= len(ws) {
		return word{}
	}
	return ws[i]
}

func (ws words) last() word { return ws.at(len(ws) - 1) }

// expectsDatabase reports whether a database's name comes next.
func (ws words) expectsDatabase() bool {
	return ws.introducer().is("DATABASE") || len(ws) == 3 && ws[0].is("SHOW") && ws[1].is("STREAMS", "TABLES") && ws[2].is("FROM", "IN")
}

// expectsDataset reports whether the name of a stream or table comes next.
func (ws words) expectsDataset() bool {
	return ws.introducer().is("FROM", "JOIN", "INTO", "UPDATE", "TABLE", "STREAM", "DESCRIBE") ||
		len(ws) == 1 && ws[0].is("DESC", "ARCHIVE", "RESTORE", "TRUNCATE") ||
		len(ws) == 3 && ws[0].is("SHOW") && ws[2].is("IN")
}

// kinds returns the keywords that may come before the name in ARCHIVE, RESTORE or TRUNCATE.
func (ws words) kinds() []string {
	if len(ws) != 1 {
		return nil
	}
	return map[string][]string{"ARCHIVE": {"STREAM", "TABLE"}, "RESTORE": {"TABLE"}, "TRUNCATE": {"STREAM"}}[strings.ToUpper(ws[0].text)]
}

// introducer is the last word, but for IF EXISTS.
func (ws words) introducer() word {
	if ws.last().is("EXISTS") {
		return ws.at(len(ws) - 3)
	}
	return ws.last()
}

// datasets returns the streams and tables that are named, as they are written.
func (ws words) datasets() (names []string) {
	for i, w := range ws {
		if !w.isName || !ws[:i].expectsDataset() {
			continue
		}
		for _, separator := range []string{".", "@"} {
			if ws.at(i+1).is(separator) && ws.at(i+2).isName {
				w.text += separator + ws[i+2].text
				i += 2
			}
		}
		names = append(names, w.text)
	}
	return names
}

// unquoted also takes a name whose closing backtick is yet to be typed.
func unquoted(name string) string {
	inside, quoted := strings.CutPrefix(name, "`")
	if !quoted {
		return name
	}
	if strings.Count(inside, "`")%2 == 1 {
		inside = strings.TrimSuffix(inside, "`")
	}
	return strings.ReplaceAll(inside, "``", "`")
}
