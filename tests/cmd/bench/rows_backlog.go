package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"restatus.dev/tests/rig"
)

const backlogSize = 2000

var backlogRows = []*row{
	backlogRow("backlog", "2,000 status writes in a row, under a watch", 0.85, 0, 0),
	backlogRow("backlog-late", "The same, with the watch 60 ms late", 0.75, 60*time.Millisecond, 0),
	backlogRow("backlog-collided", "The same, after two loops collided three times", 0.85, 0, 3),
	catchUpRow("catch-up", "The test controller starts with 2,000 objects to update"),
	catchUpRow("catch-up-serial", "The same, with one worker and no outside work", "--workers=1", "--work=0"),
}

// backlogRow is one worker that writes each object of its queue once.
func backlogRow(name, title string, share float64, late time.Duration, collisions int) *row {
	perWrite := func(own, _ *sample) float64 { return micros(own.wall) / own.units }
	// The server's speed drifts between repeats by more than the goal allows, so only neighbouring turns are compared.
	relative := func(own, direct *sample) float64 { return 100 * perWrite(own, nil) / perWrite(direct, nil) }
	return &row{
		name: name, title: title, table: peersTable, alone: true, fresh: true, noisy: true, watchDelay: late,
		figures: []figure{
			{title: "time for each write", unit: "µs", value: perWrite},
			{title: "the same, against no proxy in the same repeat", unit: "%", value: relative,
				goal: fixed(fmt.Sprint(share, " of no proxy's rate"), 100/share)},
			{title: "share that the cache wait took", unit: "%", value: noted("held")},
		},
		prepare: func(ctx context.Context, b *bench, _ contender) (_ turn, err error) {
			if b.backlog == nil {
				b.backlog, err = b.newWidgets(ctx, amount(backlogSize), typical)
			}
			return func(ctx context.Context, p *peer, s *sample) error { return b.workThrough(ctx, p, s, collisions) }, err
		},
	}
}

func (b *bench) workThrough(ctx context.Context, p *peer, s *sample, collisions int) error {
	last := b.backlog[len(b.backlog)-1]
	if _, err := last.writeStatus(ctx, b.direct); err != nil {
		return err
	}
	events, err := p.open(ctx, http.MethodGet, widgets(last.Namespace)+"?watch=true&resourceVersion="+last.ResourceVersion, nil)
	if err != nil {
		return err
	}
	defer events.Close()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = io.Copy(io.Discard, events)
	}()
	for range collisions {
		if err := last.collide(ctx, p); err != nil {
			return err
		}
	}
	next := 0
	err = s.repeat(p, len(b.backlog), func() (time.Duration, error) {
		next++
		return b.backlog[next-1].writeStatus(ctx, p)
	})
	select {
	case <-ended:
		return errors.New("the watch ended, so nothing waited for it")
	default:
	}
	if err != nil || p.admin == "" {
		return err
	}
	metrics, err := rig.Scrape(ctx, "http://"+p.admin+"/metrics")
	s.set("held", 100*metrics.Sum("restatus_cache_wait_seconds_sum")/s.wall.Seconds())
	return err
}

// collide writes the status twice from one version. The second write comes straight after the first
// one's answer, which is the worst case: restatus cannot tell it from a stale read.
func (w *widget) collide(ctx context.Context, p *peer) error {
	other := w.clone()
	if _, err := w.writeStatus(ctx, p); err != nil {
		return err
	}
	other.changeCondition(0)
	if _, err := other.writeStatus(ctx, p); !errors.Is(err, errConflict) {
		return errors.Join(errors.New("the second loop's write did not conflict"), err)
	}
	return nil
}

// catchUpRow runs the real test controller with these flags.
func catchUpRow(name, title string, flags ...string) *row {
	return &row{
		name: name, title: title, table: peersTable, alone: true, fresh: true, mostRepeats: 3,
		figures: []figure{{title: "until all are up to date", unit: "ms", value: noted("took"), goal: times(1.1, noProxy)}},
		prepare: func(_ context.Context, b *bench, _ contender) (turn, error) {
			return func(ctx context.Context, p *peer, s *sample) error {
				kubeconfig, err := rig.KubeconfigFile(p.config)
				if err != nil {
					return err
				}
				took, err := b.lab.CatchUp(ctx, amount(backlogSize), kubeconfig, flags...)
				s.set("took", millis(took))
				return err
			}, nil
		},
	}
}
