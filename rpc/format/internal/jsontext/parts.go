package jsontext

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Null is the text of null.
const Null = "null"

// Each visits the members of an object, or the elements of an array with no name, until an error.
// No value is empty. A comma may follow the last.
func Each(text string, visit func(name, value string) error) (err error) {
	closing := text[0] + '}' - '{'
	at := skipSpace(text, 1)
	for at < len(text) && text[at] != closing {
		var name string
		if closing == '}' {
			if name, at, err = cutName(text, at); err != nil {
				return err
			}
		}
		end := valueEnd(text, at)
		if end == at {
			return expected(text, at, "a value")
		} else if end < 0 {
			return expected(text, len(text), "a closing quote or bracket")
		} else if err := visit(name, text[at:end]); err != nil {
			return err
		}
		if at = skipSpace(text, end); at == len(text) || text[at] != ',' {
			break
		}
		at = skipSpace(text, at+1)
	}
	if at == len(text) || text[at] != closing {
		return expected(text, at, "a comma or "+string(closing))
	} else if at = skipSpace(text, at+1); at < len(text) {
		return expected(text, at, "nothing more")
	}
	return nil
}

func cutName(text string, at int) (name string, next int, err error) {
	end := -1
	if text[at] == '"' {
		end = valueEnd(text, at)
	}
	if end < 0 {
		return "", 0, expected(text, at, "a name in double quotes")
	} else if next = skipSpace(text, end); next == len(text) || text[next] != ':' {
		return "", 0, expected(text, next, "a colon")
	}
	name, ok := Unquote(text[at:end])
	if !ok {
		return "", 0, expected(text, at, "a name with valid escapes")
	}
	return name, skipSpace(text, next+1), nil
}

func expected(text string, at int, what string) error {
	found := "the end"
	if at < len(text) {
		found = fmt.Sprintf("%.80q", text[at:])
	}
	return fmt.Errorf("invalid JSON at byte %d: expected %s, found %s", at+1, what, found)
}

func skipSpace(text string, at int) int {
	for at < len(text) && (text[at] == ' ' || text[at] == '\t' || isLineEnd(text[at])) {
		at++
	}
	return at
}

// valueEnd returns -1 for a value that is never closed.
func valueEnd(text string, at int) int {
	if at == len(text) || text[at] != '"' && text[at] != '{' && text[at] != '[' {
		for at < len(text) && text[at] > ' ' && text[at] != ',' && text[at] != '}' && text[at] != ']' {
			at++
		}
		return at
	}
	for depth := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			for at++; at < len(text) && text[at] != '"'; at++ {
				if text[at] == '\\' {
					at++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if depth == 0 && at < len(text) {
			return at + 1
		}
	}
	return -1
}

// Unquote takes a value that Each gave. It fails unless that is a string that reads without loss.
func Unquote(value string) (text string, ok bool) {
	if value == "" || value[0] != '"' {
		return "", false
	} else if strings.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1], true
	}
	var unescaped string
	err := json.Unmarshal([]byte(value), &unescaped)
	return unescaped, err == nil && !strings.ContainsRune(unescaped, utf8.RuneError)
}

// AppendString appends text as a JSON string. Bad UTF-8 stays as it is.
func AppendString(dst []byte, text string) []byte {
	dst = append(dst, '"')
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c < ' ':
			dst = strconv.AppendInt(append(dst, '\\', 'u', '0', '0', '0'+c>>4), int64(c&0xf), 16)
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

var errFound = errors.New("the member is found")

// Member returns "" unless the value is an object with a member of that name.
func Member(object, name string) (found string) {
	if strings.HasPrefix(object, "{") {
		_ = Each(object, func(other, value string) error { // a fault hides the members after it
			if other != name {
				return nil
			}
			found = value
			return errFound
		})
	}
	return found
}

// Valid checks all of a value.
func Valid(value string) bool { return json.Valid([]byte(value)) }
