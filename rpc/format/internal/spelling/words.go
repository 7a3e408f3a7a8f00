package spelling

import "strings"

// Boolean reads the usual words for true and false, and 1 and 0.
func Boolean(text string) (canonical string, ok bool) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "on", "1", "1.0", "wahr", "vrai", "verdadero":
		return "true", true
	case "false", "f", "no", "n", "off", "0", "0.0", "falsch", "faux", "falso":
		return "false", true
	}
	return "", false
}

// Null is how surely a word stands for a missing value.
type Null uint8

// A column that is not text takes each of these as null.
const (
	NotNull Null = iota
	// MaybeNull is also an ordinary text, as NA is Namibia.
	MaybeNull
	// LikelyNull is null as a text too, if the same file has it in a column that is not text.
	LikelyNull
	SurelyNull
)

// NullWord looks at a cell that is not empty.
func NullWord(text string) Null {
	if len(text) > len("(null)") {
		return NotNull
	}
	switch text {
	case `\N`:
		return SurelyNull
	case "NULL", "null", "(null)", "<null>", "N/A", "n/a", "#N/A", "<NA>":
		return LikelyNull
	case "Null", "NA", "na", "N/a", "N.A.", "n.a.", "None", "none", "NONE", "nil", "NIL", "NaN", "nan", "NaT", "-", "--", "–", "—", "?", ".":
		return MaybeNull
	}
	return NotNull
}

// Trim drops white space, no-break spaces included.
func Trim(text string) string {
	if n := len(text); n == 0 || text[0]-'!' <= '~'-'!' && text[n-1]-'!' <= '~'-'!' {
		return text
	}
	return strings.TrimSpace(text)
}

func allDigits(text string) bool {
	for i := range len(text) {
		if text[i]-'0' > 9 {
			return false
		}
	}
	return true
}
