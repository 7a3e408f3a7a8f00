package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	nodes        = 3
	startTimeout = 3 * time.Minute
	clockTick    = 10 * time.Millisecond // of /proc

	calmFor   = 300 * time.Millisecond
	calmCores = 0.6 // a scrub may take minutes, and less than this
)

// cluster is one system's processes.
type cluster struct {
	dir       string
	processes []*process
}

type process struct {
	*exec.Cmd
	log   string
	ended chan struct{}
}

// freeAddresses returns loopback addresses that nothing listens at.
func freeAddresses(n int) (addresses []string, err error) {
	for range n {
		listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
		if listenErr != nil {
			return nil, listenErr
		}
		defer func() { err = errors.Join(err, listener.Close()) }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

func (c *cluster) path(node int, name string) string {
	return filepath.Join(c.dir, fmt.Sprint(name, node))
}

func (c *cluster) start(program string, args ...string) error {
	p := &process{Cmd: exec.Command(program, args...), log: c.path(len(c.processes), "log"), ended: make(chan struct{})}
	out, err := os.OpenFile(p.log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	p.Dir, p.Stdout, p.Stderr, p.SysProcAttr = c.dir, out, out, &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(p.Start(), out.Close()); err != nil {
		return err
	}
	c.processes = append(c.processes, p)
	go func() { _ = p.Wait(); close(p.ended) }() // exited reads the status
	return nil
}

func (c *cluster) kill() {
	for _, p := range c.processes {
		_ = p.Process.Kill() // fails only if it has ended
		<-p.ended
	}
	c.processes = nil
}

// exited reports a process that has ended, with the end of its log.
func (c *cluster) exited() error {
	for _, p := range c.processes {
		select {
		case <-p.ended:
			text, err := os.ReadFile(p.log)
			return errors.Join(fmt.Errorf("%s ended with %v:\n%s", p.Path, p.ProcessState, text[max(0, len(text)-2000):]), err)
		default:
		}
	}
	return nil
}

// until repeats a call that fails while the cluster settles.
func (c *cluster) until(ctx context.Context, try func(context.Context) error) error {
	for started := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		attempt, cancel := context.WithTimeout(ctx, 10*time.Second)
		err := try(attempt)
		if cancel(); err == nil {
			return nil
		} else if exited := c.exited(); exited != nil || ctx.Err() != nil || time.Since(started) > startTimeout {
			return errors.Join(err, exited)
		}
	}
}

func (p *process) procPath(name string) string {
	return fmt.Sprintf("/proc/%d/%s", p.Process.Pid, name)
}

// processorTime is that of all the processes.
func (c *cluster) processorTime() (used time.Duration, _ error) {
	for _, p := range c.processes {
		stat, err := os.ReadFile(p.procPath("stat"))
		if err != nil {
			return 0, err
		}
		var user, system int64
		afterName := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if _, err := fmt.Sscan(afterName[11]+" "+afterName[12], &user, &system); err != nil {
			return 0, err
		}
		used += time.Duration(user+system) * clockTick
	}
	return used, nil
}

// calm returns once the servers have little left to do.
func (c *cluster) calm(ctx context.Context) error {
	return c.until(ctx, func(context.Context) error {
		_, busy, err := c.timed(func() error { time.Sleep(calmFor); return nil })
		if err == nil && busy > calmCores {
			err = fmt.Errorf("the servers still keep %.1f cores busy", busy)
		}
		return err
	})
}

func (c *cluster) forgetPeak() (err error) {
	for _, p := range c.processes {
		err = errors.Join(err, os.WriteFile(p.procPath("clear_refs"), []byte("5"), 0))
	}
	return err
}

var (
	peakLine    = regexp.MustCompile(`VmHWM:\s*(\d+)`)
	writtenLine = regexp.MustCompile(`(?m)^write_bytes:\s*(\d+)`)
)

// gauges reads one number from a file of each process.
func (c *cluster) gauges(file string, line *regexp.Regexp) (values []float64, _ error) {
	for _, p := range c.processes {
		text, err := os.ReadFile(p.procPath(file))
		found := line.FindSubmatch(text)
		if found == nil {
			return nil, errors.Join(fmt.Errorf("%s has nothing like %s", p.procPath(file), line), err)
		}
		value, err := strconv.ParseFloat(string(found[1]), 64)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// peak is the most MiB that any one process has had since forgetPeak.
func (c *cluster) peak() (mib float64, _ error) {
	kib, err := c.gauges("status", peakLine)
	return slices.Max(append(kib, 0)) / 1024, err
}

// written is what the processes have sent to the disk.
func (c *cluster) written() (bytes float64, _ error) {
	each, err := c.gauges("io", writtenLine)
	for _, n := range each {
		bytes += n
	}
	return bytes, err
}
