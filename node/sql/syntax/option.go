package syntax

import "strings"

// optionChanges parses the SET or RESET of ALTER. Both results are nil if neither is next.
func (p *parser) optionChanges() (set []Option, reset []Ident) {
	switch {
	case p.accept("SET"):
		p.accept("TBLPROPERTIES")
		set = p.options()
	case p.accept("RESET", "UNSET"):
		p.accept("TBLPROPERTIES")
		p.ifExists()
		keys := newNameSet("option")
		p.list("(", ")", func() { reset = append(reset, keys.add(p.optionKey())) })
	}
	return set, reset
}

func (p *parser) options() []Option { return p.optionsBeside(newNameSet("option")) }

// optionsBeside parses options that are not yet among keys.
func (p *parser) optionsBeside(keys nameSet) (options []Option) {
	p.list("(", ")", func() {
		key := keys.add(p.optionKey())
		p.expect("=")
		options = append(options, Option{Pos: key.Pos, Key: key.Name, Value: p.optionValue()})
	})
	return options
}

// optionKey parses a string, or names joined by dots and hyphens.
func (p *parser) optionKey() Ident {
	pos := p.token.pos
	if p.token.kind == tokenString {
		return Ident{Pos: pos, Name: unquote(p.advance())}
	}
	var key strings.Builder
	for {
		key.WriteString(p.ident("an option name").Name)
		if !p.token.is(".") && !p.token.is("-") {
			return Ident{Pos: pos, Name: key.String()}
		}
		key.WriteString(p.advance().text)
	}
}

func (p *parser) optionValue() string {
	switch {
	case p.token.is("TRUE") || p.token.is("FALSE"):
		return strings.ToLower(p.advance().text)
	case p.token.is("-") && isNumeral(p.peek()):
		p.advance()
		return "-" + p.advance().text
	case isNumeral(p.token):
		return p.advance().text
	}
	return p.stringLiteral("a value")
}

// isNumeral reports whether t is a number without a suffix.
func isNumeral(t token) bool { return t.kind == tokenNumber && numeralSize(t.text) == len(t.text) }
