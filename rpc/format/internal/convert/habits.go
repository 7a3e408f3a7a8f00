// Package convert encodes values as people and other programs write them. It is not public API.
//
// Invariants:
//  1. A value that can be read in two ways is read as its whole column is: each Question has one answer.
//  2. That answer comes from the user, else the column, else the other columns, else what is usual. With none
//     of those the input is refused.
//  3. The first value of a column that is not read as written is reported.
package convert

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tarnstore/tarn/rpc/format/internal/spelling"
)

// Answers to the questions about numbers.
const (
	Point, Comma = "point", "comma"
	Base64, Text = "base64", "text"
)

// Options are what the user has said. Each may be empty.
type Options struct {
	DateOrder   spelling.Order
	EpochUnit   string
	DecimalMark string
	Decimals    string
	Null        *string
	FirstYear   int
}

// Origin is a kind of input.
type Origin uint8

// The origins. A spreadsheet separates with semicolons where the decimal mark is a comma.
const (
	JSON Origin = iota
	Events
	CSV
	Semicolons
)

// Habits is what is known of how one input writes its values. It lasts from pass to pass.
type Habits struct {
	Options
	Origin Origin
	// Flag spells an option for a message.
	Flag   func(name, value string) string
	Notify func(notice string)
	// Look reads further rows until answered, as far as it sees fit. It is patient if nothing else will do.
	Look func(answered func() bool, patient bool) error

	looking   bool
	learned   bool // an answer, since Forget
	questions map[topic]*Question
}

type topic struct{ column, about string }

// Question is something that is done one way throughout.
type Question struct {
	Answer  string
	habits  *Habits
	ground  string    // for it, as a message gives that
	shared  *Question // the same of all columns
	split   bool      // the columns disagree
	ordered bool      // by the user
}

// AmbiguityError is for a value that nothing in the input explains.
type AmbiguityError struct{ message string }

func (e *AmbiguityError) Error() string { return e.message }

// Question returns the same one for the same arguments. An empty column is the whole input.
func (h *Habits) Question(column, about string) *Question {
	q := h.questions[topic{column, about}]
	if q == nil {
		if q = (&Question{habits: h}); h.questions == nil {
			h.questions = map[topic]*Question{}
		}
		if h.questions[topic{column, about}] = q; column != "" {
			q.shared = h.Question("", about)
		}
	}
	return q
}

// Forget drops the answers that values have given, for an input whose rows each stand alone.
func (h *Habits) Forget() {
	if h.learned {
		for _, q := range h.questions {
			if !q.ordered {
				q.Answer, q.split = "", false
			}
		}
	}
	h.learned = false
}

// Witness takes a value that allows only one answer. The first counts.
func (q *Question) Witness(answer, value string) {
	if q.Answer != "" {
		return
	}
	q.Answer, q.ground, q.habits.learned = answer, fmt.Sprintf("going by %.80q", value), true
	if q.shared != nil {
		q.shared.split = q.shared.split || q.shared.Answer != "" && q.shared.Answer != answer
		q.shared.Witness(answer, value)
	}
}

func (q *Question) borrowed() string {
	if q.shared == nil || q.shared.split {
		return ""
	}
	return q.shared.Answer
}

// errLooking is for a value that a look ahead has no need to read.
var errLooking = errors.New("the answer is being looked for")

// Settle returns "" if there is no answer, not even a usual one.
func (h *Habits) Settle(q *Question, usual string) (string, error) {
	if q.Answer != "" {
		return q.Answer, nil
	} else if h.looking {
		return "", errLooking
	}
	h.looking, h.learned = true, true
	err := h.Look(func() bool { return q.Answer != "" }, cmp.Or(q.borrowed(), usual) == "")
	if h.looking = false; err != nil || q.Answer != "" {
		return q.Answer, err
	}
	if q.Answer = q.borrowed(); q.Answer != "" {
		q.ground = q.shared.ground + " in another column"
	} else {
		q.Answer, q.ground = usual, "as is usual"
	}
	return q.Answer, nil
}

// Looking reports whether rows are being read only for what they show. Their errors then count for nothing.
func (h *Habits) Looking() bool { return h.looking }

// given returns a column's question, answered if the user has.
func (h *Habits) given(column, option, answer string) *Question {
	q := h.Question(column, option)
	if answer != "" {
		q.Answer, q.ground, q.ordered = answer, "as "+h.Flag(option, answer)+" says", true
	}
	return q
}
