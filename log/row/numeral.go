package row

// exponentMax caps an exponent as it is read. It is beyond what any run of
// digits in a row could make up for, and far from overflowing an int.
const exponentMax = 1 << 27

// numeral is a written number, taken apart but not multiplied out, so that
// 1e999999999 costs no more than 1.
type numeral struct {
	negative bool
	// count is how many digits lie from the first non-zero one to the last.
	count int
	// digits holds them, if there are at most 38.
	digits uint128
	// exponent is the power of ten of the last of them.
	exponent int
	// writtenScale counts the places after the point, trailing zeros included.
	writtenScale int
}

// parseNumeral reads [+-]digits[.digits][e[+-]digits], where the digits on one
// side of the point may be left out.
func parseNumeral(s string) (v numeral, ok bool) {
	if len(s) > exponentMax/2 {
		return v, false
	}
	v.negative, s = cutSign(s)
	whole, s := cutDigits(s)
	var fraction string
	if s != "" && s[0] == '.' {
		fraction, s = cutDigits(s[1:])
	}
	power, ok := parseExponent(s)
	if !ok || whole == "" && fraction == "" {
		return v, false
	}
	zeros := v.push(fraction, v.push(whole, 0))
	v.writtenScale = len(fraction) - power
	if v.count > 0 {
		v.exponent = zeros - v.writtenScale
	}
	return v, true
}

// push adds digits, holding back zeros until it sees that they are not the
// last. It takes and returns the number held back.
func (v *numeral) push(digits string, zeros int) int {
	for i := range len(digits) {
		if digits[i] == '0' {
			zeros++
			continue
		}
		if v.count == 0 {
			zeros = 0
		}
		if v.count += zeros + 1; v.count <= decimalDigitsMax {
			for range zeros {
				v.digits = v.digits.pushDigit(0)
			}
			v.digits = v.digits.pushDigit(digits[i] - '0')
		}
		zeros = 0
	}
	return zeros
}

// parseExponent reads all that follows a number's digits, which may be nothing.
func parseExponent(s string) (power int, ok bool) {
	if s == "" || s[0]|0x20 != 'e' {
		return 0, s == ""
	}
	negative, s := cutSign(s[1:])
	digits, s := cutDigits(s)
	for i := range len(digits) {
		power = min(exponentMax, power*10+int(digits[i]-'0'))
	}
	if negative {
		power = -power
	}
	return power, digits != "" && s == ""
}

func cutSign(s string) (negative bool, rest string) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[0] == '-', s[1:]
	}
	return false, s
}

func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && digit(s[i]) {
		i++
	}
	return s[:i], s[i:]
}

// wholeDigits and fractionDigits count the digits needed before and after the
// point.
func (v *numeral) wholeDigits() int    { return max(0, v.count+v.exponent) }
func (v *numeral) fractionDigits() int { return max(0, -v.exponent) }

// decimal returns v at a scale that holds it within 38 digits.
func (v *numeral) decimal(scale int) Decimal {
	d := Decimal{digits: v.digits, scale: uint8(scale), negative: v.negative && v.count > 0}
	for range v.exponent + scale {
		d.digits = d.digits.pushDigit(0)
	}
	return d
}
