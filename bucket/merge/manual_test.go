package merge_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualsExamples(t *testing.T) {
	example := regexp.MustCompile("(?s)CREATE TABLE (\\w+) \\(id INT, (.*?), PRIMARY KEY \\(id\\)\\)(.*?)```\n\n(.*?)\n\n")
	option := regexp.MustCompile(`'(.*?)' = '(.*?)'`)
	step := regexp.MustCompile("(?m)^\\| `(.*?)` \\| `?(.*?)`? \\|")

	manual := string(must(os.ReadFile("../../docs/merging.md")))
	examples := example.FindAllStringSubmatch(manual, -1)
	if len(examples) != strings.Count(manual, "CREATE TABLE") {
		t.Fatalf("only %d examples have the expected form", len(examples))
	}
	for _, e := range examples {
		lines := []string{e[2], ""}
		for _, o := range option.FindAllStringSubmatch(e[3], -1) {
			lines[1] += " " + o[1] + "=" + o[2]
		}
		outcomes := map[string]string{"none": "absent", "refused": "error: "}
		if strings.Contains(e[3], "sequence.field") {
			outcomes["none"] = "tombstone"
		}
		for _, s := range step.FindAllStringSubmatch(e[4], -1) {
			if outcome, ok := outcomes[s[2]]; ok {
				s[2] = outcome
			}
			lines = append(lines, s[1]+" => "+s[2])
		}
		t.Run(e[1], func(t *testing.T) { runScenario(t, lines) })
	}
}
