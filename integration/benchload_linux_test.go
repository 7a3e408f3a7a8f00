package integration

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var orderLines = map[string]string{
	"csv":   "%d,2026-02-%02d 08:%02d:00,customer-%d,%d.%02d,%t,a parcel of books and other goods\n",
	"jsonl": `{"id":%d,"at":"2026-02-%02d 08:%02d:00","customer":"customer-%d","total":%d.%02d,"paid":%t,"note":"a parcel of books and other goods"}` + "\n",
}

func (c *Cluster) writeOrders(path, format string, size int) {
	file, err := os.Create(path)
	c.Check(err)
	w := bufio.NewWriterSize(file, 1<<20)
	if format == "csv" {
		_, _ = w.WriteString("id,at,customer,total,paid,note\n") // Flush reports a failure
	}
	for i, written := 0, 0; written < size; i++ {
		n, err := fmt.Fprintf(w, orderLines[format], i, 1+i%28, i%60, i*7919%100_000, i%1000, i%100, i%3 == 0)
		c.Check(err)
		written += n
	}
	c.Check(errors.Join(w.Flush(), file.Sync(), file.Close()))
}

// timeLoad runs the command on a terminal, where it draws its progress.
func (c *Cluster) timeLoad(path string) (seconds, peakMiB float64) {
	c.Must("sql", "CREATE STREAM orders (id BIGINT, at TIMESTAMP, customer STRING, total DECIMAL(10, 2), paid BOOLEAN, note STRING)")
	defer c.Must("sql", "DROP STREAM orders")
	screen, terminal := c.openTerminal()
	cmd, start := c.Command("write", "orders", path), time.Now()
	cmd.Stderr = terminal
	c.Check(errors.Join(cmd.Start(), terminal.Close()))
	var shown strings.Builder
	for {
		if _, err := io.CopyN(&shown, screen, 64); err != nil {
			break
		}
		peakMiB = max(peakMiB, peakOf(cmd.Process.Pid))
	}
	if err := errors.Join(cmd.Wait(), screen.Close()); err != nil || !strings.Contains(shown.String(), "% |") {
		c.Fatalf("%v: %s", err, &shown)
	}
	return time.Since(start).Seconds(), peakMiB
}

// It needs 20 GB of disk.
func BenchmarkLoadingAFile(b *testing.B) {
	c := StartCluster(b, 1)
	for _, format := range []string{"csv", "jsonl"} {
		path := filepath.Join(b.TempDir(), "orders."+format)
		var took []float64
		for _, size := range []int{500e6, 5000e6} {
			c.writeOrders(path, format, size)
			seconds, peak := c.timeLoad(path)
			took = append(took, seconds)
			b.Logf("%s, %d MB: %.0f MB/s in %.0f MiB", format, size/1e6, float64(size)/1e6/seconds, peak)
		}
		b.Logf("%s: ten times the size takes %.1f times as long", format, took[1]/took[0])
		c.Check(os.Remove(path))
	}
}
