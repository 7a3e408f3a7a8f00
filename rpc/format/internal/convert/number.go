package convert

import (
	"encoding/base64"
	"strings"

	"github.com/tarnstore/tarn/rpc/format/internal/spelling"
)

func (c *Column) number(text string) (string, error) {
	n, ok := spelling.ParseNumber(text)
	if !ok {
		return spelling.Infinity(text), nil
	}
	if n.Currency != "" {
		currency := c.habits.Question(c.path, "currency")
		if currency.Witness(n.Currency, text); currency.Answer != n.Currency {
			return "", c.errorf(text, "is in another currency than the column, %s", currency.ground)
		}
	}
	if n.AsPoint == n.AsComma {
		c.Tell("number", text, n.AsPoint, "")
		return n.AsPoint, nil
	}
	mark, err := c.decimalMark(text, n)
	if err != nil {
		return "", err
	}
	plain, other := n.AsPoint, Comma
	if mark == Comma {
		plain, other = n.AsComma, Point
	}
	if plain == "" {
		return "", c.against(c.mark, "decimal-mark", c.errorf(text, "needs %s, but the column's decimal mark is a %s, %s", c.habits.Flag("decimal-mark", other), mark, c.mark.ground))
	} else if n.AsPoint == "" || n.AsComma == "" {
		c.support++
	}
	if plain != text && !c.told["mark"] {
		c.Tell("mark", text, plain, "the decimal mark is a "+mark+", "+c.mark.ground)
	}
	return plain, nil
}

func (c *Column) decimalMark(text string, n spelling.Number) (string, error) {
	hasComma, semicolons := strings.Contains(text, ","), c.habits.Origin == Semicolons
	switch {
	case c.mark.Answer != "":
		return c.mark.Answer, nil
	case c.habits.Origin < CSV && hasComma && n.AsComma != "": // the rows before it were read without a look at their marks
		return "", c.errorf(text, "has a comma; give %s if that is its decimal mark, and %s if not",
			c.habits.Flag("decimal-mark", Comma), c.habits.Flag("decimal-mark", Point))
	case c.habits.Origin < CSV && n.AsPoint != "":
		return Point, nil
	case c.habits.Origin < CSV:
		return "", c.errorf(text, "needs %s", c.habits.Flag("decimal-mark", Comma))
	case n.AsComma == "":
		c.mark.Witness(Point, text)
	case n.AsPoint == "":
		c.mark.Witness(Comma, text)
	}
	var usual string
	if hasComma == semicolons || c.integer() { // the separator's own decimal mark, or else a thousands mark
		if usual = Point; semicolons {
			usual = Comma
		}
	}
	mark, err := c.habits.Settle(c.mark, usual)
	if err == nil && mark == "" {
		err = c.ambiguous(text, "decimal-mark", [2]string{Point, n.AsPoint}, [2]string{Comma, n.AsComma})
	}
	return mark, err
}

const (
	unscaledBytesMax = 256
	scaleMax         = 1000
)

// unpackDecimal reads Kafka Connect's form: the number times 10^scale, in two's complement and base64.
func unpackDecimal(packed string, scale int) (string, bool) {
	bytes, err := base64.StdEncoding.Strict().DecodeString(packed)
	if err != nil || len(bytes) == 0 || len(bytes) > unscaledBytesMax || scale < -scaleMax || scale > scaleMax {
		return "", false
	}
	return spelling.Unscaled(bytes, scale), true
}

// bareDecimal reads the string that an event without a schema has for a DECIMAL.
func (c *Column) bareDecimal(text string) (string, error) {
	form := c.habits.given(c.path, "decimals", c.habits.Decimals)
	unpacked, packed := unpackDecimal(text, c.Type.Scale)
	switch plain := spelling.Numeral(text); {
	case !packed && !plain:
		return text, nil
	case !packed:
		form.Witness(Text, text)
	case !plain:
		form.Witness(Base64, text)
	}
	switch answer, err := c.habits.Settle(form, ""); {
	case err != nil:
		return "", err
	case answer == "":
		return "", c.ambiguous(text, "decimals", [2]string{Text, text}, [2]string{Base64, unpacked})
	case answer == Text:
		return text, nil
	case !packed:
		return "", c.errorf(text, "is not in base64 as the column's decimals are, %s", form.ground)
	}
	c.Tell("decimals", text, unpacked, "the event has no schema, so the column's scale must be the source's")
	return unpacked, nil
}
