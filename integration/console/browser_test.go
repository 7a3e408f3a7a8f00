//go:build browser

package console

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/tarnstore/tarn/integration"
)

func TestMain(m *testing.M) {
	if err := integration.Main(m); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// tab is a browser on a cluster's console. It fails the test on any exception, breach of the content
// security policy, or request to another place.
type tab struct {
	*integration.Cluster
	ctx       context.Context
	downloads string
}

func open(c *integration.Cluster) *tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(cmp.Or(os.Getenv("TARN_CHROMIUM"), "chromium")), chromedp.WindowSize(1360, 900),
		chromedp.WSURLReadTimeout(time.Minute), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("ignore-certificate-errors", c.Secure))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	c.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	c.Cleanup(stop)
	t, home := &tab{c, ctx, c.TempDir()}, c.Nodes[0].URL("/")
	err := chromedp.Listen(ctx, func(event any) {
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			c.Errorf("the page has thrown %v", e.ExceptionDetails)
		case *log.EventEntryAdded:
			if e.Entry.Source == "security" {
				c.Errorf("the browser says: %s", e.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			if url := e.Request.URL; !strings.HasPrefix(url, home) && !strings.HasPrefix(url, "blob:") && !strings.HasPrefix(url, "data:") {
				c.Errorf("the page has asked for %s", url)
			}
		}
	})
	c.Check(err)
	_, err = chromedp.Call(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: t.downloads})
	c.Check(err)
	t.do(chromedp.Navigate(home))
	return t
}

func (t *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.ctx, time.Minute)
	defer cancel()
	if err := chromedp.Do(ctx, actions...); err != nil {
		t.Fatalf("%v; the page has:\n%s", err, t.text("body"))
	}
}

func (t *tab) evaluate(format string, argument string) string {
	quoted, _ := json.Marshal(argument) // a string always encodes
	value, err := chromedp.Run(t.ctx, chromedp.Evaluate[string](fmt.Sprintf(format, quoted)))
	t.Check(err)
	return value
}

func (t *tab) text(selector string) string {
	return t.evaluate("document.querySelector(%s)?.innerText ?? ''", selector)
}

func (t *tab) see(selector string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		for deadline := time.Now().Add(time.Minute); !strings.Contains(t.text(selector), text); time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s never showed %q; the page has:\n%s", selector, text, t.text("body"))
			}
		}
	}
}

// follow clicks a link, and waits for its page.
func (t *tab) follow(link, selector string, texts ...string) {
	t.Helper()
	t.do(chromedp.Click(chromedp.Search(fmt.Sprintf("//a[text()=%q]", link))))
	t.see(selector, texts...)
}

func (t *tab) click(selector string) {
	t.Helper()
	t.do(chromedp.Click(chromedp.CSS(selector)))
}

func (t *tab) keys(selector, keys string) {
	t.Helper()
	t.do(chromedp.SendKeys(chromedp.CSS(selector), keys))
}

// run goes from any page to the SQL editor, and runs a statement there.
func (t *tab) run(sql string) {
	t.Helper()
	t.follow("SQL", "h1", "SQL")
	t.evaluate("document.querySelector('#editor').value = %s", sql)
	t.click("#run")
}
