package convert

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/tarnstore/tarn/rpc/format/spelling"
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

// Recall takes the answers in a text that ends with a Memo, where the user has given none.
func (h *Habits) Recall(text string) {
	var entries [][3]string
	if at := strings.LastIndex(text, memoStart+"[["); at < 0 || json.Unmarshal([]byte(text[at+len(memoStart):]), &entries) != nil {
		return
	}
	for _, e := range entries {
		switch column, about, answer := e[0], e[1], e[2]; {
		case column != "" && slices.Contains(answers[about], answer), column == "" && strings.HasPrefix(about, "null "):
			if q := h.questions[topic{column, about}]; q != nil || len(h.questions) < questionsMax {
				if q = h.Question(column, about); q.Answer == "" {
					q.Answer, q.ground = answer, "as in the load that rejected it"
				}
			}
		case column != "":
		case about == "decimal-mark" && slices.Contains(answers[about], answer):
			h.DecimalMark = cmp.Or(h.DecimalMark, answer)
		case about == "epoch-unit" && slices.Contains(spelling.EpochUnits, answer):
			h.EpochUnit = cmp.Or(h.EpochUnit, answer)
		case about == "first-year" && h.FirstYear == 0:
			if year, _ := strconv.Atoi(answer); year > 0 && year <= 9900 {
				h.FirstYear = year
			}
		case about == "null" && h.Null == nil:
			h.Null = &answer
		}
	}
}

// questionsMax keeps memos that name ever new columns from growing memory.
const questionsMax = 100_000
