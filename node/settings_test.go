package node_test

import (
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tarnstore/tarn/node/tarntest"
)

func scrape(t *testing.T, n *tarntest.Node) string {
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + n.Address + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	body, _ := io.ReadAll(response.Body)
	_ = response.Body.Close()
	return string(body)
}

func metric(t *testing.T, n *tarntest.Node, name string) float64 {
	value, err := strconv.ParseFloat(regexp.MustCompile(`(?m)^tarn_stream_` + name + `\{.*\} (.*)$`).FindStringSubmatch(scrape(t, n))[1], 64)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestFollowingTheAdviceChangesARunningProducer(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), tarntest.Start(t, "CREATE STREAM s (text STRING)")
	producer, err := n.Client.NewProducer(ctx, "s")
	writeUntil := func(what string, holds func() bool) {
		for deadline := time.Now().Add(time.Minute); err == nil && !holds(); time.Sleep(10 * time.Millisecond) {
			if err = producer.Write(ctx, []any{strings.Repeat("tarn ", 10000)}, nil); time.Now().After(deadline) {
				t.Fatalf("gave up waiting until %s", what)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	var statement string
	writeUntil("DESCRIBE suggests compression", func() bool {
		results, _ := n.Client.Exec(ctx, "DESCRIBE s")
		statement = regexp.MustCompile(`ALTER STREAM s SET \('compression' = 'zstd'\)`).FindString(strings.Join(results[0].Notices, "\n"))
		return statement != ""
	})
	if expired := metric(t, n, "expired_batches_total"); expired != 0 {
		t.Fatalf("%v batches of a low-latency stream expired", expired)
	}
	_, err = n.Client.Exec(ctx, statement+"; ALTER STREAM s SET ('type' = 'high-throughput')")
	writeUntil("batches wait and are compressed", func() bool {
		return metric(t, n, "compression_ratio") > 10 && metric(t, n, "expired_batches_total") > 0
	})
}
