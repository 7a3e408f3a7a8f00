package main

import (
	"context"
	"os"
	"strings"
	"testing"
)

type fixedNames map[string][]string

func (n fixedNames) databases(context.Context) []string { return []string{"default", "shop"} }

func (n fixedNames) datasets(_ context.Context, database string) []string { return n[database+"."] }

func (n fixedNames) columns(_ context.Context, dataset string) []string { return n[dataset] }

func TestTabOffersWhatFitsThePlace(t *testing.T) {
	names := fixedNames{
		".": {"clicks", "Clients", "demo", "my-data"}, "shop.": {"orders"},
		"clicks": {"page", "page views", "Zone", "z\x1b[2J"}, "shop.orders": {"zip", "a`b"},
		"shop.orders@dev": {"added"}, "odd": {"null", "not", "date", "key"},
	}
	const plainTab = "(a tab)"
	for _, c := range [][2]string{ // | is the cursor
		{"SELECT * FROM cl|", "clicks, Clients"},
		{"select * from |", "`my-data`, clicks, Clients, default., demo, shop."},
		{"DESCRIBE de|", "demo"},
		{"DESCRIBE my|", "`my-data`"},
		{"DESCRIBE `my-|", "`my-data`"},
		{"DROP TABLE IF EXISTS sh|", "shop."},
		{"INSERT INTO shop.|", "orders"},
		{"UPDATE `shop`.o|", "orders"},
		{"SHOW STREAMS FROM |", "default, shop"},
		{"INSERT INTO clicks (|", "`page views`, page, Zone"},
		{"SELECT zo| FROM clicks", "Zone"},
		{"SELECT c.z| FROM clicks c", "Zone"},
		{"SELECT `z| FROM shop.orders", "`zip`"},
		{"SELECT * FROM shop.orders WHERE `a|", "`a``b`"},
		{"DESCRIBE clicks; SELECT t.z| FROM shop.orders t; DESCRIBE clicks", "zip"},
		{"SELECT 'FROM clicks', t.z| -- FROM clicks", ""},
		{"SELECT t.| FROM odd t", "`not`, `null`, date, key"},
		{"SELECT coal|", "coalesce("},
		{"SELECT av|", "avg("},
		{"se|", "select"},
		{"SHOW TA|", "TABLES, TAGS"},
		{"SHOW BR|", "BRANCHES"},
		{"SHOW VERSIONS IN cl|", "clicks, Clients"},
		{"arc|", "archive"},
		{"ARCHIVE cl|", "clicks, Clients"},
		{"restore t|", "table"},
		{"TRUNCATE S|", "shop., STREAM"},
		{"RESTORE TABLE demo TO |", "BRANCH, SYSTEM_TIME, TIMESTAMP, VERSION"},
		{"ALTER TABLE demo CREATE BRANCH dev |", "AS, EMPTY, SYSTEM_TIME, TIMESTAMP, VERSION"},
		{"ALTER STREAM clicks DROP COLUMN z|", "Zone"},
		{"SELECT t.| FROM shop.orders@dev t", "added"},
		{"SELECT * FROM demo WHE|", "WHERE"},
		{"ALTER TABLE demo DR|", "DROP"},
		{"CREATE STREAM s (n BIG|", "BIGINT"},
		{".|", ""},
		{"SELECT 'cl|", plainTab},
		{"SELECT 1 -- cl|", plainTab},
		{"SELECT\n  |", plainTab},
	} {
		got := plainTab
		if found := complete(t.Context(), names, strings.Replace(c[0], "|", "", 1), strings.Index(c[0], "|")); found != nil {
			got = strings.Join(found.Candidates, ", ")
		}
		if got != c[1] {
			t.Errorf("%q: got %q, want %q", c[0], got, c[1])
		}
	}
}

func TestTheCaretStaysUnderItsPlaceOnANarrowTerminal(t *testing.T) {
	for message, want := range map[string]string{
		"no place":                "no place",
		"bad\nshort X\n      ^":   "bad\nshort X\n      ^",
		"bad\nX 3456789012345\n^": "bad\nX 3456789012\n^",
		"bad\n日本語日本語日本X rest\n                ^": "bad\n日本語日本X \n          ^",
	} {
		if got := fitCaret(message, 12); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestWhereTheHistoryIsKept(t *testing.T) {
	t.Setenv("TARN_HISTORY", "")
	expect := func(want string) {
		t.Helper()
		if got := historyPath(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect("")
	t.Setenv("TARN_HISTORY", "/elsewhere")
	expect("/elsewhere")
	if err := os.Unsetenv("TARN_HISTORY"); err != nil {
		t.Fatal(err)
	}
	t.Setenv("XDG_STATE_HOME", "/state")
	expect("/state/tarn/history")
	t.Setenv("XDG_STATE_HOME", "")
	t.Setenv("HOME", "/home/ada")
	expect("/home/ada/.local/state/tarn/history")
	t.Setenv("HOME", "")
	expect("")
}
