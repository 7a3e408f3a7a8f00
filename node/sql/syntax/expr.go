package syntax

// Binding strengths. As in Spark, || binds like + and -.
const (
	precedenceNone = iota
	precedenceOr
	precedenceAnd
	precedenceNot
	precedenceComparison
	precedenceBitOr
	precedenceBitXor
	precedenceBitAnd
	precedenceShift
	precedenceSum
	precedenceProduct
	precedenceSign
	precedenceAccess
)

// infix returns the binding strength of the current token, and the operator if it makes a [Binary].
func (p *parser) infix() (Op, int) {
	t := p.token
	switch op := Op(t.text); op {
	case ",", ")":
		return "", precedenceNone // most of a large INSERT
	case ":":
		p.refuseAbsentOperator()
	case OpPlus, OpMinus, OpConcat:
		p.refuseAbsentOperator()
		return op, precedenceSum
	case OpBitOr:
		return op, precedenceBitOr
	case OpBitXor:
		return op, precedenceBitXor
	case OpBitAnd:
		return op, precedenceBitAnd
	case OpTimes, OpDivide, OpRemainder:
		return op, precedenceProduct
	case OpEqual, OpNotEqual, OpLess, OpLessOrEqual, OpGreater, OpGreaterOrEqual, OpSame:
		if shift := p.shift(); shift != "" {
			return shift, precedenceShift
		}
		return op, precedenceComparison
	case "==":
		return OpEqual, precedenceComparison
	case "!=":
		return OpNotEqual, precedenceComparison
	case ".", "[":
		return "", precedenceAccess
	}
	switch {
	case t.is("OR"):
		return "", precedenceOr
	case t.is("AND"):
		return "", precedenceAnd
	case t.is("DIV"):
		return OpDiv, precedenceProduct
	case t.is("IS") || t.startsPredicate() || t.is("NOT") && p.peek().startsPredicate():
		return "", precedenceComparison
	}
	return "", precedenceNone
}

// shift returns the shift operator that starts here, if any. It is several tokens, because >>
// also closes two types.
func (p *parser) shift() Op {
	for _, op := range []Op{OpShiftRightUnsigned, OpShiftRight, OpShiftLeft} {
		end := int(p.token.pos) + len(op)
		if end <= len(p.text) && Op(p.text[p.token.pos:end]) == op && scan(p.text, end-1).end() == end {
			return op
		}
	}
	return ""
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
	for op, precedence := p.infix(); precedence > floor; op, precedence = p.infix() {
		pos = p.token.pos
		switch {
		case op != "":
			for p.advance(); precedence == precedenceShift && p.end < int(pos)+len(op); {
				p.advance()
			}
			left = &Binary{Pos: pos, Op: op, Left: left, Right: p.exprAbove(precedence)}
		case precedence == precedenceAccess:
			left = p.access(left)
		case precedence == precedenceComparison:
			left = p.predicate(left)
		default:
			left = p.logical(left, precedence)
		}
		p.raiseExpr(pos)
	}

	p.exprDepth--
	p.exprHeight = max(p.exprHeight, siblingHeight)
	return left
}

func (p *parser) countOperand(pos Pos) {
	if p.operands++; p.operands > ExprOperandsMax {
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
	case t.isAny("-", "+", "~"):
		return p.signed()
	case t.is("("):
		return p.parenthesized()
	}
	p.failExpected("a value")
	return nil
}

func (p *parser) parenthesized() Expr {
	tuple := &Call{Pos: p.token.pos, Name: "struct"}
	p.list("(", ")", func() { tuple.Args = append(tuple.Args, p.expr()) })
	if len(tuple.Args) == 1 {
		return tuple.Args[0]
	}
	return tuple
}

func (p *parser) access(value Expr) Expr {
	opening := p.advance()
	if opening.is(".") {
		name := p.ident("a name")
		return &Field{Pos: name.Pos, Value: value, Name: name.Name}
	}
	e := &Index{Pos: opening.pos, Value: value, Key: p.expr()}
	p.expect("]")
	return e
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
	p.refuseKeyword()
	word := p.advance()
	switch pos := word.pos; {
	case word.is("NULL"):
		return &Null{Pos: pos}
	case word.is("TRUE") || word.is("FALSE"):
		return &Bool{Pos: pos, Value: word.is("TRUE")}
	case word.is("NOT") && p.token.startsValue():
		return &Unary{Pos: pos, Op: OpNot, Operand: p.exprAbove(precedenceNot)}
	case word.is("CASE") && p.token.startsValue():
		return p.caseExpr(pos)
	case word.is("INTERVAL") && p.atInterval():
		return p.interval(pos)
	case p.token.kind == tokenString:
		return &TimeLiteral{Pos: pos, Kind: timeLiteralKind(word), Text: unquote(p.advance())}
	case word.isAny("CAST", "TRY_CAST") && p.token.is("("):
		return p.cast(word)
	case p.token.is("("):
		return p.call(word)
	case word.isAny("ARRAY", "MAP") && p.token.is("["):
		return &Call{Pos: pos, Name: word.text, Args: p.bracketed()}
	case word.isAny("CURRENT_TIMESTAMP", "CURRENT_DATE", "LOCALTIMESTAMP"):
		return &Call{Pos: pos, Name: word.text}
	}
	return &ColumnRef{Pos: word.pos, Name: word.text}
}

// refuseKeyword reports a missing value, as in "SELECT a, FROM t", where taking the
// keyword for a column would move the error elsewhere.
func (p *parser) refuseKeyword() {
	if !p.token.isStructural() {
		return
	}
	next := p.peek()
	if p.token.is("SELECT") && (next.startsValue() || next.is("*")) {
		failSubquery(p.token.pos)
	}
	if next.is("BY") || next.kind != tokenEnd && next.kind != tokenSymbol && !next.isStructural() && !next.is("NOT") {
		p.failExpected("a value")
	}
}
