package syntax

// Binding strengths. As in Spark, || binds like + and -.
const (
	precedenceNone = iota
	precedenceSum
	precedenceProduct
	precedenceSign
)

func infixPrecedence(t token) int {
	switch Op(t.text) {
	case OpPlus, OpMinus, OpConcat:
		return precedenceSum
	case OpTimes, OpDivide, OpRemainder:
		return precedenceProduct
	}
	return precedenceNone
}

func (p *parser) expr() Expr { return p.exprAbove(precedenceNone) }

// exprAbove parses an expression whose operators bind tighter than floor.
//
// Depth is limited twice. On the way down, exprDepth guards the parser's own
// stack. On the way up, exprHeight guards the stacks of those who walk the tree,
// since a chain like 1+1+1 grows it without any recursion here.
func (p *parser) exprAbove(floor int) Expr {
	pos, siblingHeight := p.token.pos, p.exprHeight
	checkExprDepth(p.exprDepth, pos)
	p.countOperand(pos)
	p.exprDepth++

	p.exprHeight = -1 // so that a value without operands has height 0
	left := p.operand()
	p.raiseExpr(pos)
	for infixPrecedence(p.token) > floor {
		op := p.advance()
		left = &Binary{Pos: op.pos, Op: Op(op.text), Left: left, Right: p.exprAbove(infixPrecedence(op))}
		p.raiseExpr(op.pos)
	}

	p.exprDepth--
	p.exprHeight = max(p.exprHeight, siblingHeight)
	return left
}

func (p *parser) countOperand(pos Pos) {
	if p.exprDepth == 0 {
		p.operands = 0
	} else if p.operands++; p.operands > ExprOperandsMax {
		fail(pos, "the expression has more values than the limit of %d; load rows this large with tarn write", ExprOperandsMax)
	}
}

// raiseExpr accounts for a node above the operands parsed so far.
func (p *parser) raiseExpr(pos Pos) {
	p.exprHeight++
	checkExprDepth(p.exprHeight, pos)
}

func checkExprDepth(depth int, pos Pos) {
	if depth > ExprDepthMax {
		fail(pos, "the expression is deeper than the limit of %d; each operator in a chain counts as a level", ExprDepthMax)
	}
}

func (p *parser) operand() Expr {
	switch t := p.token; {
	case t.kind == tokenNumber:
		return &Number{Pos: t.pos, Text: p.number()}
	case t.kind == tokenString:
		return &String{Pos: t.pos, Value: p.adjacentStrings()}
	case t.kind == tokenBytes:
		return &Bytes{Pos: t.pos, Value: decodeHex(p.advance())}
	case t.kind == tokenWord:
		return p.wordOperand()
	case t.kind == tokenQuotedName:
		return &ColumnRef{Pos: t.pos, Name: p.ident("a column name").Name}
	case t.is("-") || t.is("+"):
		return p.signed()
	case t.is("("):
		p.advance()
		inner := p.expr()
		p.expect(")")
		return inner
	}
	p.failExpected("a value")
	return nil
}

func (p *parser) signed() Expr {
	sign := p.advance()
	if sign.is("-") && p.token.kind == tokenNumber {
		return &Number{Pos: sign.pos, Text: "-" + p.number()}
	}
	return &Unary{Pos: sign.pos, Op: Op(sign.text), Operand: p.exprAbove(precedenceSign)}
}

// wordOperand parses an operand that starts with a word. What follows the word
// tells DATE '2026-01-01' from a column called date.
func (p *parser) wordOperand() Expr {
	word := p.advance()
	switch pos := word.pos; {
	case word.is("NULL"):
		return &Null{Pos: pos}
	case word.is("TRUE") || word.is("FALSE"):
		return &Bool{Pos: pos, Value: word.is("TRUE")}
	case word.is("INTERVAL") && p.atInterval():
		return &Interval{Pos: pos, Value: p.interval()}
	case p.token.kind == tokenString:
		return &TimeLiteral{Pos: pos, Kind: timeLiteralKind(word), Text: unquote(p.advance())}
	case word.is("CAST") && p.token.is("("):
		return p.cast(pos)
	case p.token.is("("):
		return &Call{Pos: pos, Name: word.text, Args: p.arguments("(", ")")}
	case (word.is("ARRAY") || word.is("MAP")) && p.token.is("["):
		return &Call{Pos: pos, Name: word.text, Args: p.arguments("[", "]")}
	case word.is("CURRENT_TIMESTAMP") || word.is("CURRENT_DATE") || word.is("LOCALTIMESTAMP"):
		return &Call{Pos: pos, Name: word.text}
	}
	return &ColumnRef{Pos: word.pos, Name: word.text}
}

func (p *parser) cast(pos Pos) Expr {
	p.expect("(")
	value := p.expr()
	p.expect("AS")
	target := p.dataType()
	p.expect(")")
	return &Cast{Pos: pos, Value: value, Type: target}
}

func (p *parser) arguments(opening, closing string) []Expr {
	var args []Expr
	if !p.acceptPair(opening, closing) {
		p.list(opening, closing, func() { args = append(args, p.expr()) })
	}
	return args
}
