package main

import (
	"context"
	"strings"
	"time"
)

// perTurn is how many small requests make one turn.
const perTurn = 20

var startRow = &row{
	name: "start", title: "Start and idle", table: peersTable, fresh: true,
	figures: []figure{
		{title: "from exec to the first answer", unit: "ms", value: noted("startup"), goal: fixed("under 50 ms", 50)},
		{title: "resident memory", unit: "MiB", value: noted(resident), charted: true, goal: fixed("12 MiB", 12)},
		{title: "of which not file-backed", unit: "MiB", value: noted(anonymous)},
	},
	prepare: always(func(ctx context.Context, p *peer, s *sample) error {
		if p.process == nil {
			return nil
		}
		s.set("startup", millis(p.startup))
		// A proxy that has never worked has not yet paged in its own code.
		if err := getTurn(ctx, p, &sample{}); err != nil {
			return err
		}
		return s.noteMemory(p)
	}),
}

var requestCPU = figure{title: "CPU for each request", unit: "µs", value: cpuPerUnit, goal: likeNginx, charted: true}

var getRow = &row{
	name: "get", title: "Small GET", table: peersTable, turns: 75,
	figures: []figure{requestCPU, latency(50, times(1.25, nginx)), latency(99, nil)},
	prepare: always(getTurn),
}

func getTurn(ctx context.Context, p *peer, s *sample) error {
	return s.repeat(p, perTurn, func() (time.Duration, error) { return p.get(ctx, smallObject) })
}

var parallelRow = &row{
	name: "get-parallel", title: "Small GET, 16 at once", table: peersTable, turns: 4,
	figures: []figure{{title: "CPU for each request", unit: "µs", value: cpuPerUnit}},
	prepare: always(func(ctx context.Context, p *peer, s *sample) error {
		const requests = 500
		return s.meter(p, requests, func() error {
			return inParallel(requests, 16, func(int) error {
				_, err := p.get(ctx, smallObject)
				return err
			})
		})
	}),
}

var putRow = &row{
	name: "put", title: "Status PUT", table: peersTable, turns: 30,
	figures: []figure{requestCPU, latency(50, nil), latency(99, nil)},
	prepare: withWidget(typical, func(ctx context.Context, _ *bench, w *widget, p *peer, s *sample) error {
		return s.repeat(p, perTurn, func() (time.Duration, error) { return w.writeStatus(ctx, p) })
	}),
}

var largeWritesRow = &row{
	name: "large-writes", title: "24 status PUTs of 900 kB at once", table: peersTable, alone: true,
	figures: []figure{{title: "until the last answer", unit: "ms", value: func(own, _ *sample) float64 { return millis(own.wall) },
		goal: times(1.2, noProxy)}},
	prepare: func(ctx context.Context, b *bench, _ contender) (turn, error) {
		all, err := b.newWidgets(ctx, amount(24), shape{conditions: 1})
		for _, w := range all {
			w.Status.Ballast = []byte(`"` + strings.Repeat("x", 900_000) + `"`)
		}
		return func(ctx context.Context, p *peer, s *sample) error {
			return s.meter(p, float64(len(all)), func() error {
				return inParallel(len(all), len(all), func(i int) error {
					_, err := all[i].writeStatus(ctx, p)
					return err
				})
			})
		}, err
	},
}

var cacheWaitRow = &row{
	name: "cache-wait", title: "Status PUT under a watch (the cache wait)", table: peersTable, turns: 10,
	figures: []figure{{title: "CPU for each request and its event", unit: "µs", value: cpuPerUnit}, latency(50, nil), latency(99, nil)},
	prepare: withWidget(typical, watchedWrites(1, perTurn)),
}

func watchedWrites(watches, writes int) widgetTurn {
	return func(ctx context.Context, b *bench, w *widget, p *peer, s *sample) error {
		all, err := b.openWatchers(ctx, p, w, watches)
		if err != nil {
			return err
		}
		defer all.close()
		return s.repeat(p, writes, func() (time.Duration, error) { return all.write(ctx, p, w) })
	}
}

var rescueRow = &row{
	name: "rescue", title: "A conflict, rescued or retried by the client", table: peersTable, turns: 8,
	figures: []figure{
		{title: "from the conflict to 200, p50", unit: "µs",
			// restatus's conflict cannot be seen from outside, so every column starts where it comes with no proxy.
			value: func(own, direct *sample) float64 {
				return micros(percentile(own.latencies, 50) - percentile(direct.refusals, 50))
			},
			goal: times(1.2, noProxy)},
		{title: "CPU for each", unit: "µs", value: cpuPerUnit, goal: times(1.2, nginx)},
	},
	prepare: withWidget(typical, conflicts(10)),
}

// longWire dwarfs the work on a request, so a latency divided by it counts round trips.
const longWire = 150 * time.Millisecond

var roundTripsRow = &row{
	name: "round-trips", title: "The same over a slow link", table: peersTable, alone: true, delay: longWire,
	figures: []figure{{title: "round trips after the conflict", goal: fixed("2", 2),
		value: func(own, _ *sample) float64 { return float64(percentile(own.latencies, 50)/longWire - 1) }}},
	prepare: withWidget(typical, conflicts(1)),
}

func conflicts(count int) widgetTurn {
	return func(ctx context.Context, b *bench, w *widget, p *peer, s *sample) error {
		for range count {
			if err := b.outdate(ctx, w); err != nil {
				return err
			}
			if err := s.repeat(p, 1, func() (time.Duration, error) { return w.writeThroughConflict(ctx, p, s) }); err != nil {
				return err
			}
			if err := b.refresh(ctx, w); err != nil {
				return err
			}
		}
		return nil
	}
}

func always(t turn) func(context.Context, *bench, contender) (turn, error) {
	return func(context.Context, *bench, contender) (turn, error) { return t, nil }
}

// widgetTurn is a turn on a widget that the contender has to itself.
type widgetTurn func(context.Context, *bench, *widget, *peer, *sample) error

func withWidget(size shape, t widgetTurn) func(context.Context, *bench, contender) (turn, error) {
	return func(ctx context.Context, b *bench, _ contender) (turn, error) {
		w, err := b.newWidget(ctx, size)
		return func(ctx context.Context, p *peer, s *sample) error { return t(ctx, b, w, p, s) }, err
	}
}
