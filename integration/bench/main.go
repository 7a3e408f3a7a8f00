// Command bench runs Tarn, NATS JetStream and Apache Kafka side by side on this machine, each as
// three processes on loopback with three replicas, and reports ratios. It needs Linux.
//
// It is a module of its own, so that Tarn does not depend on its peers' clients.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// repository is the checkout, as seen from this module's directory.
const repository = "../.."

type settings struct {
	rounds      int
	duration    time.Duration
	works       *regexp.Regexp
	contestants *regexp.Regexp
	dir         string
	profiles    string
	docs        bool
}

func main() {
	s := settings{works: regexp.MustCompile(""), contestants: regexp.MustCompile("")}
	pattern := func(into **regexp.Regexp) func(string) error {
		return func(text string) (err error) { *into, err = regexp.Compile("(?i)" + text); return err }
	}
	flag.IntVar(&s.rounds, "rounds", 5, "measured runs of each contestant, after one that warms it up")
	flag.DurationVar(&s.duration, "for", 3*time.Second, "the length of a run")
	flag.Func("work", "run only the works that match this `pattern` (default all but Kafka's tools)", pattern(&s.works))
	flag.Func("who", "run only the contestants that match this `pattern`", pattern(&s.contestants))
	flag.StringVar(&s.dir, "dir", os.TempDir(), "keep the data on this `directory`'s disk")
	flag.StringVar(&s.profiles, "profiles", "", "give Tarn one more run of each work, and keep its CPU profiles in this `directory`")
	flag.BoolVar(&s.docs, "docs", false, "rewrite the tables and the chart of docs/performance.md")
	flag.Parse()
	log.SetFlags(log.Ltime)
	switch {
	case flag.NArg() > 0 || s.rounds < 1 || s.duration <= 0:
		log.Fatal("bench takes only flags, and -rounds and -for must be positive")
	case s.docs && s.works.String()+s.contestants.String() != "":
		log.Fatal("-docs needs a whole run, without -work or -who")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, s)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, s settings) (err error) {
	parent, err := filepath.Abs(s.dir)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(parent, "tarn-bench-")
	if err != nil {
		return err
	}
	field := &field{dir: dir}
	defer func() { field.close(); err = errors.Join(err, os.RemoveAll(dir)) }()
	measured := new(results)
	for _, w := range works {
		names := slices.DeleteFunc(slices.Clone(w.contestants), func(name string) bool { return !s.contestants.MatchString(name) })
		if !s.works.MatchString(w.name) || w.onRequest && s.works.String() == "" || len(names) == 0 {
			continue
		}
		if err := w.contest(ctx, s, field, names, measured); err != nil {
			fmt.Print(measured.tables())
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	if len(measured.series) == 0 {
		return errors.New("no work matches -work and -who")
	}
	if fmt.Print(measured.tables()); s.docs {
		return measured.writeDocs(repository+"/docs", s)
	}
	return nil
}
