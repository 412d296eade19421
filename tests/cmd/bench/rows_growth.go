package main

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"
)

var growthRows = []*row{
	growthRow("merge-size", "A rescue under `merge`: 10 kB and 100 kB", bySize(conflicts(5)), "--strategy", "merge"),
	growthRow("merge-conditions", "A rescue: 20 and 200 conditions", func(ctx context.Context, b *bench, c contender) (turn, error) {
		return withWidget(shape{parts: 1, conditions: 20 * c.scale}, conflicts(5))(ctx, b, c)
	}),
	depthRow("depth-lists", "A rescue of 575 KiB, 10 and 100 lists deep", "[", "]"),
	depthRow("depth-maps", "The same, 10 and 100 maps deep", `{"in":`, "}"),
	growthRow("follow-up-size", "A follow-up write: 10 kB and 100 kB", bySize(followUps)),
	growthRow("ledger-objects", "A write after 300 and 3,000 other objects", fullLedger),
	growthRow("wait-size", "A write under a watch: 10 kB and 100 kB", bySize(watchedWrites(1, 10))),
	growthRow("wait-watches", "A write under 20 and 200 watches", func(ctx context.Context, b *bench, c contender) (turn, error) {
		return withWidget(typical, watchedWrites(20*c.scale, 10))(ctx, b, c)
	}),
}

func growthRow(name, title string, prepare func(context.Context, *bench, contender) (turn, error), flags ...string) *row {
	linear := &goal{text: "10 × usual", limit: func(m medians) float64 { return 10 * m.of(usual) }}
	return &row{
		name: name, title: title, table: growthTable, turns: 3, flags: flags, prepare: prepare,
		figures: []figure{{title: "CPU for each", unit: "µs", value: cpuPerUnit, goal: linear}},
	}
}

// depthRow keeps the size the same, so the cost should stay the same too.
func depthRow(name, title, opening, closing string) *row {
	r := growthRow(name, title, func(_ context.Context, b *bench, c contender) (turn, error) {
		return func(ctx context.Context, p *peer, s *sample) error {
			all, err := b.outdated(ctx, nestedIn(10*c.scale, opening, closing))
			if err != nil {
				return err
			}
			return s.repeat(p, 1, func() (time.Duration, error) { return all[0].writeStatus(ctx, p) })
		}, nil
	})
	r.turns = 1
	r.figures[0].goal = &goal{text: "1.5 × usual", limit: func(m medians) float64 { return 1.5 * m.of(usual) }}
	return r
}

func bySize(t widgetTurn) func(context.Context, *bench, contender) (turn, error) {
	return func(ctx context.Context, b *bench, c contender) (turn, error) {
		return withWidget(shape{parts: 10 * c.scale, conditions: typical.conditions}, t)(ctx, b, c)
	}
}

// followUps meters a second status write that is made from a hidden answer.
func followUps(ctx context.Context, b *bench, w *widget, p *peer, s *sample) error {
	for range 5 {
		theirs := w.clone()
		theirs.Spec.Parts = append(slices.Clone(w.Spec.Parts), part{Name: "theirs"})
		if _, err := theirs.send(ctx, b.direct, http.MethodPut, w.path()+"?fieldManager=other"); err != nil {
			return err
		}
		if _, err := w.writeStatus(ctx, p); err != nil {
			return err
		}
		if w.SelfLink == "" {
			return errors.New("the answer to an outdated write has no marker, so the next write is no follow-up")
		}
		if err := s.repeat(p, 1, func() (time.Duration, error) { return w.writeStatus(ctx, p) }); err != nil {
			return err
		}
		if err := b.refresh(ctx, w); err != nil {
			return err
		}
	}
	return nil
}

// fullLedger writes every object once in its first turn, which does not count, and then goes round them.
func fullLedger(ctx context.Context, b *bench, c contender) (turn, error) {
	all, err := b.newWidgets(ctx, amount(300*c.scale), shape{conditions: 1})
	written := 0
	return func(ctx context.Context, p *peer, s *sample) error {
		return s.repeat(p, max(perTurn, len(all)-written), func() (time.Duration, error) {
			written++
			return all[written%len(all)].writeStatus(ctx, p)
		})
	}, err
}
