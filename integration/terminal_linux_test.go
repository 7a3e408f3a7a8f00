package integration

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// openTerminal returns the two ends of a pseudo-terminal: the user's and the program's.
func (c *Cluster) openTerminal() (screen, terminal *os.File) {
	c.Helper()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	c.Check(err)
	c.Check(unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN)
	c.Check(err)
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	c.Check(err)
	return screen, terminal
}

// showOnTerminal runs tarn with standard error on a terminal, and returns what appeared there.
func (c *Cluster) showOnTerminal(args ...string) string {
	c.Helper()
	screen, terminal := c.openTerminal()
	cmd := c.Command(args...)
	cmd.Stderr = terminal
	c.Check(errors.Join(cmd.Start(), terminal.Close()))
	shown, _ := io.ReadAll(screen) // a terminal ends with EIO, not EOF
	c.Check(errors.Join(cmd.Wait(), screen.Close()))
	return string(shown)
}

func TestWriteShowsProgressOnlyOnATerminal(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", "CREATE STREAM s (n INT)")
	file := c.File("rows.jsonl", numbers(0, 1000))
	if shown := c.showOnTerminal("write", "s", file); !strings.Contains(shown, "0% |") {
		t.Errorf("on a terminal: %q", shown)
	}
	if o := c.Run("", "write", "s", file); o.Code != 0 || strings.Contains(o.Err, "%") {
		t.Errorf("on a pipe: %+v", o)
	}
}

func TestATerminalGetsNoControlCharacters(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	shown := c.showOnTerminal("write", "s", "--create", c.File("a.jsonl", `{"a\u202e":"\u001b[2J\u0007"}`))
	for _, args := range [][]string{{"read", "s"}, {"sql", "SELECT * FROM s"}} {
		for _, format := range []string{"table", "csv", "jsonl"} {
			screen, terminal := c.openTerminal()
			c.expect(c.runInto(terminal, append(args, "--format", format)...), 0)
			_ = terminal.Close()
			rows, _ := io.ReadAll(screen) // as in showOnTerminal
			c.Check(screen.Close())
			shown += string(rows)
		}
	}
	if strings.Count(shown, "[2J") != 6 || strings.Contains(shown, "\x1b[2J") || strings.Contains(shown, "\a") || !strings.Contains(shown, "`a\\u202e` STRING") {
		t.Errorf("got %q", shown)
	}
}
