package integration

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// shell is tarn sql on a terminal, except that its results go to a file.
type shell struct {
	*Cluster
	cmd     *exec.Cmd
	screen  *os.File
	results string

	mu     sync.Mutex
	unseen []byte
}

func (c *Cluster) startShell(history string) *shell {
	c.Helper()
	screen, terminal := c.openTerminal()
	s := &shell{Cluster: c, cmd: c.Command("sql"), screen: screen, results: c.File("results", "")}
	results, err := os.Create(s.results)
	c.Check(err)
	s.cmd.Env = append(s.cmd.Env, "TARN_HISTORY="+history)
	s.cmd.Stdin, s.cmd.Stdout, s.cmd.Stderr = terminal, results, terminal
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	c.Check(errors.Join(s.cmd.Start(), terminal.Close(), results.Close()))
	var copying sync.WaitGroup
	copying.Go(func() { _, _ = io.Copy(s, screen) }) // until the shell has ended
	c.Cleanup(func() {
		_ = s.cmd.Wait() // the test's context has killed it
		copying.Wait()
		c.Check(screen.Close())
	})
	s.await(`tarn> `)
	return s
}

func (s *shell) Write(shown []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unseen = append(s.unseen, shown...)
	return len(shown), nil
}

// await waits for each pattern in turn to appear after the last.
func (s *shell) await(patterns ...string) {
	s.Helper()
	for _, pattern := range patterns {
		wanted := regexp.MustCompile(pattern)
		for deadline := time.Now().Add(patience); !s.skipPast(wanted); time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.Fatalf("gave up waiting for %q in %.2000q", pattern, s.unseen)
			}
		}
	}
}

func (s *shell) skipPast(wanted *regexp.Regexp) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	match := wanted.FindIndex(s.unseen)
	if match != nil {
		s.unseen = s.unseen[match[1]:]
	}
	return match != nil
}

func (s *shell) press(keys string, thenAwait ...string) {
	s.Helper()
	_, err := s.screen.WriteString(keys)
	s.Check(err)
	s.await(thenAwait...)
}

func (s *shell) hasMode(flag uint32) bool {
	modes, err := unix.IoctlGetTermios(int(s.screen.Fd()), unix.TCGETS)
	s.Check(err)
	return modes.Lflag&flag != 0
}

// end returns the results, once the shell has left the terminal as it found it.
func (s *shell) end() string {
	s.Helper()
	s.Check(s.cmd.Wait())
	if !s.hasMode(unix.ICANON) || !s.hasMode(unix.ECHO) || !s.hasMode(unix.ISIG) {
		s.Fatal("the terminal's modes were not restored")
	}
	results, err := os.ReadFile(s.results)
	s.Check(err)
	return string(results)
}

const (
	took       = ` in [\d.]+ m?s\r\n.*tarn> `
	keyUp      = "\x1b[A"
	ctrlC      = "\x03"
	ctrlD      = "\x04"
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
)

func TestTheShellEditsTimesAndRemembers(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	history := filepath.Join(t.TempDir(), "history")
	s := c.startShell(history)
	s.press("\\?\r", "SHOW BUCKETS", "Ctrl-C", "tarn> ")
	s.press("REATE STREAM s (n INT)\x1b[HC\x1b[F;\r", "done"+took)
	s.press("DROP STREAM s;"+ctrlC, `\^C\r\n.*tarn> `)
	s.press("DESCRIBE /*日本*/ nothing;\r", `error: line 1, column 17.*\r\nDESCRIBE /\*日本\*/ nothing;\r\n {18}\^\r\n`, "tarn> ")
	s.press("DESCRIBE\r", "   -> ")
	s.press("s;\r", "1 row"+took)
	s.press(ctrlD)
	results := s.end()
	if !strings.HasPrefix(results, `{"name":"n"`) || strings.Count(results, "\n") != 1 {
		t.Fatalf("the results: %q", results)
	}

	s = c.startShell(history)
	s.press(keyUp, "DESCRIBE\r\n   -> s;")
	s.press("\r", "1 row"+took)
	c.Check(s.cmd.Process.Signal(syscall.SIGTERM))
	if again := s.end(); again != results {
		t.Fatalf("the recalled statement gave %q", again)
	}
}

func TestTheShellTakesPastesWhole(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", "CREATE STREAM s (text STRING)")
	long := strings.Repeat("日本\tx", 20000)
	paste := fmt.Sprintf("INSERT INTO\ts\r\tVALUES ('a\tb\rc');\rINSERT INTO s VALUES ('%s');\r", long)
	s := c.startShell("")
	s.press(paste, "done in", "done"+took)
	s.press(pasteStart+paste+pasteEnd+"\r", "done in", "done"+took)
	s.press("\\q\r")
	s.end()
	want := strings.Repeat(fmt.Sprintf("{\"text\":%q}\n{\"text\":%q}\n", "a\tb\nc", long), 2)
	if got := c.Must("read", "s"); got != want {
		t.Fatalf("stored %d bytes, not %d: %.80q", len(got), len(want), got)
	}
}

func TestTheShellCompletesNames(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	c.Must("sql", "CREATE STREAM clicks (`page views` INT)")
	s := c.startShell("")
	s.press("INSERT INTO c\t", "INSERT INTO clicks")
	s.press(" (pag\t", "`page views`")
	s.press(") VALUES (1); CREATE STREAM clients (n INT);\r", "done in", "done"+took)
	s.press("DESCRIBE c\t", "DESCRIBE cli")
	s.press("\t", `clicks +clients\r\n`, "tarn> DESCRIBE cli")
	s.press("e\t", "nts")
	s.press(";\r", "1 row"+took)
	s.press("CREATE TABLE totals (amount INT PRIMARY KEY);\r", "done"+took)
	s.press("DELETE FROM tota\t", "FROM totals")
	s.press(" WHERE amo\t", "WHERE amount")
	s.press(" > 0;\r", "deleted 0 rows")
}

func TestTheShellOutlivesAFrozenCluster(t *testing.T) {
	t.Parallel()
	c := StartCluster(t, 1)
	s := c.startShell("")
	c.Nodes[0].Signal(syscall.SIGSTOP)
	s.press("DESCRIBE c\t", "\a")
	s.press(";\r")
	c.Until("the statement runs", func() bool { return s.hasMode(unix.ISIG) })
	s.press(ctrlC, "canceled after", "tarn> ")
	c.Nodes[0].Signal(syscall.SIGCONT)
	s.press("SHOW STREAMS;\r", "0 rows"+took)
	s.press("exit\r")
	s.end()
}
