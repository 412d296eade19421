package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"
)

// sample is what one contender did in one repeat of one row.
type sample struct {
	// units counts the requests, megabytes or events that the CPU times paid for.
	units float64
	cpu   cpuTimes
	wall  time.Duration

	latencies []time.Duration
	// refusals are the latencies of the PUTs that a client saw answered with 409.
	refusals []time.Duration
	values   map[string]float64
}

// cpuTimes is user and system time together. The server is kube-apiserver and etcd.
type cpuTimes struct{ proxy, load, server time.Duration }

func (s *sample) set(name string, value float64) {
	if s.values == nil {
		s.values = map[string]float64{}
	}
	s.values[name] = value
}

// meter runs work, and charges everyone's CPU time to so many units.
func (s *sample) meter(p *peer, units float64, work func() error) error {
	before, beforeErr := p.cpuTimes()
	start := time.Now()
	if err := work(); err != nil {
		return err
	}
	s.wall += time.Since(start)
	after, afterErr := p.cpuTimes()
	s.units += units
	s.cpu.proxy += after.proxy - before.proxy
	s.cpu.load += after.load - before.load
	s.cpu.server += after.server - before.server
	return errors.Join(beforeErr, afterErr)
}

// repeat meters so many operations, one after another, and keeps the latency that each reports.
func (s *sample) repeat(p *peer, count int, operation func() (time.Duration, error)) error {
	return s.meter(p, float64(count), func() error {
		for range count {
			latency, err := operation()
			if err != nil {
				return err
			}
			s.latencies = append(s.latencies, latency)
		}
		return nil
	})
}

func (p *peer) cpuTimes() (times cpuTimes, err error) {
	add := func(total *time.Duration, pid int) {
		used, readErr := processCPU(pid)
		*total, err = *total+used, errors.Join(err, readErr)
	}
	add(&times.load, os.Getpid())
	add(&times.server, p.cluster.APIServer.Pid())
	add(&times.server, p.cluster.Etcd.Pid())
	if p.process != nil {
		add(&times.proxy, p.process.Pid())
	}
	return times, err
}

// These are fields of /proc/PID/status.
const resident, anonymous, peak = "VmRSS", "RssAnon", "VmHWM"

// noteMemory adds the proxy's memory, in MiB, to the sample.
func (s *sample) noteMemory(p *peer) error {
	if p.process == nil {
		return nil
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.process.Pid()))
	if err != nil {
		return err
	}
	for _, field := range []string{resident, anonymous, peak} {
		_, rest, _ := strings.Cut(string(status), field+":")
		var kib float64
		if _, err := fmt.Sscan(rest, &kib); err != nil {
			return fmt.Errorf("read the proxy's %s: %w", field, err)
		}
		s.set(field, kib/1024)
	}
	return nil
}

// percentile is by nearest rank.
func percentile(latencies []time.Duration, p float64) time.Duration {
	return slices.Sorted(slices.Values(latencies))[int(math.Ceil(p/100*float64(len(latencies))))-1]
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
