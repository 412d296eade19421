package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// figure is one line of a table.
type figure struct {
	title, unit string
	// value gets a contender's sample, and the one with no proxy from the same repeat. NaN is "does not apply".
	value func(own, direct *sample) float64
	goal  *goal
	// charted puts it into the chart.
	charted bool
}

// goal is the most that restatus may reach, given the medians of each column. NaN is "cannot tell from this run".
type goal struct {
	text  string
	limit func(medians) float64
	// below says that reaching the limit is not enough.
	below bool
}

type medians map[string]float64

func (m medians) of(column string) float64 {
	if value, ok := m[column]; ok {
		return value
	}
	return math.NaN()
}

// least passes over the peers that were left out of the run.
func least(values ...float64) float64 {
	if values = slices.DeleteFunc(values, math.IsNaN); len(values) > 0 {
		return slices.Min(values)
	}
	return math.NaN()
}

func (m medians) bestPeer() float64 {
	return least(m.of(nginx.name), m.of(haproxy.name), m.of(kubectlProxy.name))
}

var (
	bestPeer    = &goal{text: "the best peer", limit: medians.bestPeer}
	nearBest    = &goal{text: "1.2 × the best peer", limit: func(m medians) float64 { return 1.2 * m.bestPeer() }}
	belowDirect = &goal{text: "below no proxy", below: true, limit: func(m medians) float64 { return m.of(noProxy.name) }}
	likeNginx   = &goal{text: "nginx", limit: func(m medians) float64 { return m.of(nginx.name) }}
)

// times allows restatus a multiple of another column.
func times(factor float64, other *program) *goal {
	name := strings.ToLower(other.name)
	return &goal{text: fmt.Sprint(factor, " × ", name), limit: func(m medians) float64 { return factor * m.of(other.name) }}
}

func fixed(text string, limit float64) *goal {
	return &goal{text: text, limit: func(medians) float64 { return limit }}
}

func cpuPerUnit(own, _ *sample) float64 {
	if own.cpu.proxy == 0 {
		return math.NaN()
	}
	return micros(own.cpu.proxy) / own.units
}

func noted(name string) func(own, _ *sample) float64 {
	return func(own, _ *sample) float64 { return medians(own.values).of(name) }
}

// latency is the percentile itself with no proxy, and what a proxy adds to it.
func latency(p float64, goal *goal) figure {
	return figure{title: fmt.Sprintf("latency p%g, and what a proxy adds", p), unit: "µs", goal: goal,
		value: func(own, direct *sample) float64 {
			if own == direct {
				return micros(percentile(own.latencies, p))
			}
			return micros(percentile(own.latencies, p) - percentile(direct.latencies, p))
		}}
}

// spread is one cell: the repeats' median, least and most.
type spread struct{ median, low, high float64 }

func (r *result) spread(f figure, column string) spread {
	var values []float64
	for _, samples := range r.repeats {
		if samples[column] == nil {
			return spread{median: math.NaN()}
		}
		values = append(values, f.value(samples[column], samples[noProxy.name]))
	}
	slices.Sort(values)
	n := len(values)
	return spread{(values[(n-1)/2] + values[n/2]) / 2, values[0], values[n-1]}
}

// judge compares restatus, at its largest input, with the figure's goal.
func (r *result) judge(f figure) (limit float64, met bool) {
	if f.goal == nil {
		return math.NaN(), false
	}
	all := medians{}
	for _, column := range r.columns {
		all[column] = r.spread(f, column).median
	}
	limit, own := f.goal.limit(all), least(all.of(restatus.name), all.of(tenfold))
	return limit, own < limit || own == limit && !f.goal.below
}

func (r *result) misses() (misses []error) {
	for _, f := range r.figures {
		if limit, met := r.judge(f); !met && !math.IsNaN(limit) {
			misses = append(misses, fmt.Errorf("%s: %s misses its goal (%s)", r.name, f.title, f.goal.text))
		}
	}
	return misses
}
