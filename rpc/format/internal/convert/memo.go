package convert

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tarnstore/tarn/rpc/format/internal/spelling"
)

const memoStart = "; read with "

// Memo says how values are being read, so that a rejected row is read alike once it is mended. It is
// empty, or ends a sentence with a JSON list: of columns, each with a topic and its answer.
func (h *Habits) Memo() string {
	var entries [][3]string
	for about, q := range h.questions {
		if q.Answer != "" && (about.column != "" && about.about != "currency" || strings.HasPrefix(about.about, "null ")) {
			entries = append(entries, [3]string{about.column, about.about, q.Answer})
		}
	}
	for option, value := range map[string]string{"decimal-mark": h.DecimalMark, "epoch-unit": h.EpochUnit, "first-year": strconv.Itoa(h.FirstYear)} {
		if value != "" && value != "0" {
			entries = append(entries, [3]string{"", option, value})
		}
	}
	if h.Null != nil {
		entries = append(entries, [3]string{"", "null", *h.Null})
	}
	if entries == nil {
		return ""
	}
	slices.SortFunc(entries, func(a, b [3]string) int { return slices.Compare(a[:], b[:]) })
	text, _ := json.Marshal(entries) // they are strings
	return memoStart + string(text)
}

var answers = map[string][]string{"decimal-mark": {Point, Comma}, "date-order": {"dmy", "mdy", "ymd"}, "decimals": {Base64, Text}}

// questionsMax keeps memos that name ever new columns from growing memory.
const questionsMax = 100_000

// Recall takes the answers in a text that ends with a Memo, where the user has given none. It fails
// if a column is already being read in another way, as when the rejects of two loads are joined.
func (h *Habits) Recall(text string) error {
	var entries [][3]string
	if at := strings.LastIndex(text, memoStart+"[["); at < 0 || json.Unmarshal([]byte(text[at+len(memoStart):]), &entries) != nil {
		return nil
	}
	for _, e := range entries {
		switch column, about, answer := e[0], e[1], e[2]; {
		case column == "" && strings.HasPrefix(about, "null "):
			h.recallAnswer(column, about, answer)
		case column == "":
			h.recallOption(about, answer)
		case slices.Contains(answers[about], answer):
			if q := h.recallAnswer(column, about, answer); q != nil && q.Answer != answer && !q.ordered {
				return &AmbiguityError{fmt.Sprintf("column %.80q was read with %s in the load that rejected this row, and with %s in other rows here; write them apart, or give the flag for all",
					column, h.Flag(about, answer), h.Flag(about, q.Answer))}
			}
		}
	}
	return nil
}

// recallAnswer returns nil if there is no room for another question.
func (h *Habits) recallAnswer(column, about, answer string) *Question {
	if h.questions[topic{column, about}] == nil && len(h.questions) >= questionsMax {
		return nil
	}
	q := h.Question(column, about)
	if q.Answer == "" {
		q.Answer, q.ground = answer, "as in the load that rejected it"
	}
	return q
}

func (h *Habits) recallOption(name, value string) {
	switch {
	case name == "decimal-mark" && slices.Contains(answers[name], value):
		h.DecimalMark = cmp.Or(h.DecimalMark, value)
	case name == "epoch-unit" && slices.Contains(spelling.EpochUnits, value):
		h.EpochUnit = cmp.Or(h.EpochUnit, value)
	case name == "first-year" && h.FirstYear == 0:
		if year, _ := strconv.Atoi(value); year > 0 && year <= FirstYearMax {
			h.FirstYear = year
		}
	case name == "null" && h.Null == nil:
		h.Null = &value
	}
}
