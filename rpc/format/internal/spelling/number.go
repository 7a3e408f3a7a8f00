package spelling

import (
	"math/big"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// numberBytesMax is past any number that a person types.
const numberBytesMax = 400

// Number is a written number under either decimal mark. A reading that does not hold is empty.
type Number struct {
	AsPoint, AsComma string
	Currency         string
	// Doubtful marks a form that codes and telephone numbers also have, such as +49, (030) or 12E3.
	Doubtful bool
}

// ParseNumber reads thousands marks, a currency sign, and a minus as a sign, a suffix or brackets.
func ParseNumber(text string) (n Number, ok bool) {
	if whole, fraction, pointed := strings.Cut(strings.TrimPrefix(text, "-"), "."); whole != "" && allDigits(whole) && allDigits(fraction) {
		if n.AsPoint = text; !pointed {
			n.AsComma = text
		} else if len(fraction) == 3 && len(whole) <= 3 && whole[0] != '0' {
			n.AsComma = strings.Replace(text, ".", "", 1)
		}
		return n, true
	} else if len(text) > numberBytesMax {
		return n, false
	}
	sign, body := n.unwrap(strings.ReplaceAll(width.Fold.String(text), "−", "-"))
	if body == "" && sign == "-" && n.Currency != "" { // a spreadsheet's accounting format
		sign, body = "", "0"
	}
	var exponent string
	if at := strings.IndexAny(body, "eE"); at > 0 {
		body, exponent = body[:at], body[at:]
		digits := strings.TrimLeft(exponent[1:], "+-")
		if digits == "" || !allDigits(digits) || len(exponent)-len(digits) > 2 {
			return n, false
		}
		n.Doubtful = n.Doubtful || len(exponent)-len(digits) == 1 && allDigits(body)
	}
	read := func(mark, thousands string) string {
		if plain := plainNumber(body, mark, thousands, exponent == ""); plain != "" {
			return sign + plain + exponent
		}
		return ""
	}
	n.AsPoint, n.AsComma, n.Doubtful = read(".", ","), read(",", "."), n.Doubtful || strings.Contains(body, " ")
	return n, n.AsPoint != "" || n.AsComma != ""
}

// unwrap takes one sign and one currency off the ends.
func (n *Number) unwrap(text string) (sign, body string) {
	for signed := false; text != ""; text = Trim(text) {
		first, firstSize := utf8.DecodeRuneInString(text)
		last, lastSize := utf8.DecodeLastRuneInString(text)
		switch {
		case !signed && first == '-':
			signed, sign, text = true, "-", text[1:]
		case !signed && first == '+':
			signed, n.Doubtful, text = true, true, text[1:]
		case !signed && first == '(' && last == ')':
			signed, n.Doubtful, sign, text = true, true, "-", text[1:len(text)-1]
		case !signed && last == '-':
			signed, n.Doubtful, sign, text = true, true, "-", text[:len(text)-1]
		case n.Currency == "" && unicode.Is(unicode.Sc, first):
			n.Currency, text = text[:firstSize], text[firstSize:]
		case n.Currency == "" && unicode.Is(unicode.Sc, last):
			n.Currency, text = text[len(text)-lastSize:], text[:len(text)-lastSize]
		default:
			return sign, text
		}
	}
	return sign, text
}

// plainNumber returns "" unless the body is a number with this decimal mark.
func plainNumber(body, mark, thousands string, mayGroup bool) string {
	whole, fraction, marked := strings.Cut(body, mark)
	if !allDigits(fraction) || whole+fraction == "" || marked && fraction == "" {
		return ""
	}
	if at := strings.IndexFunc(whole, func(r rune) bool { return r < '0' || r > '9' }); at >= 0 {
		between, _ := utf8.DecodeRuneInString(whole[at:])
		groups := strings.Split(whole, string(between))
		if !mayGroup || !strings.ContainsRune(thousands+" \u00a0\u202f\u2009'’", between) || !wellGrouped(groups, between == ',') {
			return ""
		}
		whole = strings.Join(groups, "")
	}
	if marked {
		return whole + "." + fraction
	}
	return whole
}

// wellGrouped wants groups of three, or as in India of two before the last.
func wellGrouped(groups []string, mayBeIndian bool) bool {
	size := 3
	if mayBeIndian && len(groups) > 2 && len(groups[1]) == 2 {
		size = 2
	}
	for i, group := range groups {
		switch {
		case !allDigits(group):
			return false
		case i == 0 && (group == "" || len(group) > size || group[0] == '0'):
			return false
		case i == len(groups)-1 && len(group) != 3, i > 0 && i < len(groups)-1 && len(group) != size:
			return false
		}
	}
	return true
}

// Numeral reports plain digits, perhaps with a minus, a fraction and an exponent.
func Numeral(text string) bool {
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		exponent := text[at+1:]
		if strings.IndexAny(exponent, "+-") == 0 {
			exponent = exponent[1:]
		}
		if text = text[:at]; exponent == "" || !allDigits(exponent) {
			return false
		}
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return whole != "" && allDigits(whole) && allDigits(fraction)
}

// Infinity returns any other text as it is.
func Infinity(text string) string {
	switch strings.ToLower(strings.TrimPrefix(text, "+")) {
	case "inf", "infinity", "∞":
		return "Infinity"
	case "-inf", "-infinity", "-∞":
		return "-Infinity"
	}
	return text
}

// Unscaled spells a decimal that is given times 10^scale, in at least one byte of big-endian two's complement.
func Unscaled(v []byte, scale int) string {
	n, sign := new(big.Int).SetBytes(v), ""
	if v[0] >= 0x80 {
		sign = "-"
		n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(v))), n)
	}
	digits := n.String()
	if scale <= 0 {
		return sign + digits + strings.Repeat("0", -scale)
	}
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	return sign + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
}
