package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"restatus.dev/tests/rig"
)

// These statuses take far more memory parsed than as text. The argument changes one value in them.
var (
	smallEntries = func(last int) string {
		return "[" + strings.Repeat(`{"ref":{"name":"pod-1"},"state":{"ok":true}},`, 20_000) + fmt.Sprint(last, "]")
	}
	zeros    = func(last int) string { return "[" + strings.Repeat("0,", 400_000) + fmt.Sprint(last, "]") }
	largeMap = func(last int) string {
		var text strings.Builder
		for i := range 5000 {
			fmt.Fprintf(&text, `"pod-%d":{"ref":{"name":"pod"},"state":{"ok":true}},`, i)
		}
		return fmt.Sprintf(`{%s"last":%d}`, &text, last)
	}
)

// nestedIn puts 575 KiB of small entries so many levels down.
func nestedIn(levels int, opening, closing string) func(int) string {
	return func(last int) string {
		return strings.Repeat(opening, levels) + "[" + strings.Repeat(`{"ok":true},`, 49_000) + fmt.Sprint(last, "]") + strings.Repeat(closing, levels)
	}
}

// outdated makes a widget for each ballast. The next write of each changes its ballast and meets another writer's condition.
func (b *bench) outdated(ctx context.Context, ballasts ...func(int) string) ([]*widget, error) {
	all, err := b.newWidgets(ctx, len(ballasts), typical)
	if err != nil {
		return nil, err
	}
	return all, inParallel(len(all), 2, func(i int) error {
		w := all[i]
		w.Status.Ballast = json.RawMessage(ballasts[i](0))
		if _, err := w.writeStatus(ctx, b.direct); err != nil {
			return err
		}
		defer func() { w.Status.Ballast = json.RawMessage(ballasts[i](1)) }()
		return b.outdate(ctx, w)
	})
}

var smallValuesRow = memoryRow("small-values", "Conflicts on 20,000 small entries, 400,000 zeros and a map of 5,000 entries, in turn", memoryTable,
	func(ctx context.Context, b *bench, p *peer, _ *sample) error {
		all, err := b.outdated(ctx, smallEntries, zeros, largeMap)
		for _, w := range all {
			if err == nil {
				_, err = w.writeStatus(ctx, p)
			}
		}
		return err
	}).within(64)

var stallRow = memoryRow("stall", "Four conflicts at once on 575 KiB nested 100 lists deep", memoryTable,
	func(ctx context.Context, b *bench, p *peer, s *sample) error {
		deep := nestedIn(100, "[", "]")
		all, err := b.outdated(ctx, deep, deep, deep, deep)
		if err != nil {
			return err
		}
		return s.probing(ctx, p, func() error { return writeAtOnce(ctx, p, s, all) })
	}, longestWait, figure{title: "rescued", value: noted("rescued")})

var longestWait = figure{title: "most CPU that a probe waited for", unit: "ms", value: noted("wait"), goal: fixed("20 ms", 20)}

// probing asks for /healthz all through some work. The thread that answers it relays all requests too.
func (s *sample) probing(ctx context.Context, p *peer, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	var longest time.Duration
	for len(done) == 0 {
		before, beforeErr := mainThreadCPU(p)
		_, probeErr := rig.Get(ctx, "http://"+p.admin+"/healthz")
		after, afterErr := mainThreadCPU(p)
		if err := errors.Join(beforeErr, probeErr, afterErr); err != nil {
			return errors.Join(err, <-done)
		}
		longest = max(longest, after-before)
		time.Sleep(time.Millisecond)
	}
	s.set("wait", millis(longest))
	return <-done
}

func mainThreadCPU(p *peer) (used time.Duration, err error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/schedstat", p.process.Pid()))
	if err == nil {
		_, err = fmt.Sscan(string(stat), &used)
	}
	return used, err
}

var unreadRow = memoryRow("unread", "100 watches that are not read", memoryTable, func(ctx context.Context, b *bench, p *peer, s *sample) error {
	watches, stop := context.WithCancel(ctx)
	defer stop()
	if err := b.stallWatches(watches, p, 100, false); err != nil {
		return err
	}
	stop()
	return rig.Until(ctx, func(ctx context.Context) error {
		metrics, err := rig.Scrape(ctx, "http://"+p.admin+"/metrics")
		if open := metrics.Sum("restatus_open_watches"); err == nil && open > 0 {
			return fmt.Errorf("%g watches are open", open)
		}
		return err
	})
}, figure{title: "resident memory after they close", unit: "MiB", value: noted(resident)})

// stallWatches opens watches that nobody reads, and has the server send each of them 3 MB.
func (b *bench) stallWatches(ctx context.Context, p *peer, count int, overHTTP1 bool) error {
	w, err := b.newWidget(ctx, shape{parts: 100, conditions: 1})
	if err != nil {
		return err
	}
	// Go's own buffer of 4 MiB for each stream would take it all.
	stalled := *p
	stalled.transport = p.transport.Clone()
	stalled.transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 64 << 10}
	if overHTTP1 {
		stalled.transport.Protocols = &http.Protocols{}
		stalled.transport.Protocols.SetHTTP1(true)
		stalled.transport.TLSClientConfig.NextProtos = []string{"http/1.1"}
	}
	for range count {
		if _, err := stalled.open(ctx, http.MethodGet, widgets(w.Namespace)+"?watch=true&resourceVersion="+w.ResourceVersion, nil); err != nil {
			return err
		}
	}
	for range 30 {
		if _, err := w.writeStatus(ctx, b.direct); err != nil {
			return err
		}
	}
	return nil
}

var everythingRow = memoryRow("everything", "Every kind of pressure at once", memoryTable,
	everything, figure{title: "large conflicts rescued, of 36", value: noted("rescued")})

func everything(ctx context.Context, b *bench, p *peer, s *sample) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var ballasts []func(int) string
	for range 3 {
		ballasts = append(ballasts, smallEntries, zeros, largeMap, nestedIn(100, "[", "]"))
	}
	dense, denseErr := b.outdated(ctx, ballasts...)
	large, largeErr := b.largeOutdated(ctx, 24)
	small, smallErr := b.newWidgets(ctx, amount(500), shape{parts: 55, conditions: 1})
	watched, watchedErr := b.newWidget(ctx, typical)
	if err := errors.Join(denseErr, largeErr, smallErr, watchedErr, b.growList(ctx, amount(100))); err != nil {
		return err
	}
	watchers, err := b.openWatchers(ctx, p, watched, amount(1000))
	if err != nil {
		return err
	}
	defer watchers.close()
	if err := errors.Join(b.stallWatches(ctx, p, 100, false), b.stallWatches(ctx, p, 100, true)); err != nil {
		return err
	}
	list, err := p.open(ctx, http.MethodGet, "/api/v1/namespaces/default/configmaps", nil)
	if err != nil {
		return err
	}

	var group errgroup.Group
	group.Go(func() error { return writeAtOnce(ctx, p, s, append(dense, large...)) })
	group.Go(func() error { return writeAtOnce(ctx, p, &sample{}, small) })
	group.Go(func() error {
		_, err := io.CopyN(&slowReader{}, list, int64(amount(50))*megabyte)
		return errors.Join(err, list.Close())
	})
	if err := group.Wait(); err != nil {
		return err
	}
	// The watches that are read must have come through it all.
	_, err = watchers.write(ctx, p, watched)
	return err
}

// writeAtOnce counts the writes that were stored. The others must get their 409, unless
// the API server itself gives up on them, as it does on a small machine.
func writeAtOnce(ctx context.Context, p *peer, s *sample, all []*widget) error {
	var stored atomic.Int64
	err := inParallel(len(all), len(all), func(i int) error {
		_, err := all[i].writeStatus(ctx, p)
		if err == nil {
			stored.Add(1)
		} else if errors.Is(err, errConflict) || errors.Is(err, errServerBusy) {
			return nil
		}
		return err
	})
	s.set("rescued", float64(stored.Load()))
	return err
}
