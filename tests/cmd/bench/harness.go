package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"restatus.dev/tests/rig"
	"restatus.dev/tests/workload/trial"
)

const (
	peersTable  = "peers"
	growthTable = "growth"
	memoryTable = "memory"
	longTable   = "long"
)

var tables = []string{peersTable, growthTable, memoryTable, longTable}

// row is one kind of work, and the figures taken from it.
type row struct {
	name, title, table string
	figures            []figure

	// flags are added to restatus's defaults.
	flags []string
	// alone leaves the other proxies out.
	alone bool
	// fresh starts every proxy anew for each turn, which a memory figure needs.
	fresh bool
	// capped runs restatus under its default memory limit.
	capped bool
	// turns is how many turns each contender gets in one repeat. Short turns spread the server's
	// garbage collections and the machine's noise evenly.
	turns int
	// delay is added to each round trip to the API server.
	delay time.Duration
	// watchDelay is added to each watch event, and to nothing else.
	watchDelay time.Duration
	// mostRepeats, if set, limits -repeats for a row that takes long.
	mostRepeats int
	// noisy doubles -repeats, for a row that cannot be cut into short turns.
	noisy bool

	// prepare makes the objects that one contender works on, and returns its turn.
	prepare func(context.Context, *bench, contender) (turn, error)
}

// turn does some of a row's work through a peer, and adds what it measured to the sample.
type turn func(context.Context, *peer, *sample) error

// contender is a column of a table.
type contender struct {
	column  string
	program *program
	// scale is the size of the input in the growth table.
	scale int
}

const usual, tenfold = "Usual", "Ten times"

func (r *row) contenders(peers []*program) []contender {
	switch r.table {
	case growthTable:
		return []contender{{usual, restatus, 1}, {tenfold, restatus, 10}}
	case memoryTable, longTable:
		return []contender{{restatus.name, restatus, 1}}
	}
	all := []contender{{noProxy.name, noProxy, 1}, {restatus.name, restatus, 1}}
	if !r.alone {
		for _, peer := range peers {
			all = append(all, contender{peer.name, peer, 1})
		}
	}
	return all
}

// bench is what all rows share.
type bench struct {
	cluster *rig.Cluster
	// direct makes fixtures and plays the other writer.
	direct *peer
	// lab runs the test controller. It was opened at that time.
	lab    *trial.Lab
	opened time.Time
	// configMaps is how many of the large ones exist.
	configMaps int
	// backlog is the queue that the backlog rows and their contenders share.
	backlog []*widget
}

func newBench(ctx context.Context) (*bench, error) {
	cluster, err := startCalmCluster(ctx)
	if err != nil {
		return nil, err
	}
	b := &bench{cluster: cluster}
	if b.direct, err = b.start(ctx, noProxy, cluster.Admin(), &row{}); err != nil {
		return nil, err
	}
	if b.lab, err = trial.Open(ctx, cluster); err != nil {
		return nil, err
	}
	b.opened = time.Now()
	return b, cluster.CreateCRD(ctx, rig.OpenCRD(widgetGroup, "Widget"))
}

// startCalmCluster makes the servers and the load generator collect garbage less often,
// since each collection lands in the tail latency of whoever has the turn.
func startCalmCluster(ctx context.Context) (*rig.Cluster, error) {
	debug.SetGCPercent(800)
	debug.SetMemoryLimit(2 << 30)
	for name, value := range map[string]string{"GOGC": "800", "GOMEMLIMIT": "3GiB"} {
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
		// kubectl proxy must not inherit them.
		defer os.Unsetenv(name)
	}
	return rig.StartCluster(ctx)
}

func (b *bench) newNamespace(ctx context.Context) (string, error) {
	namespace, err := b.cluster.Client.CoreV1().Namespaces().Create(ctx,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return namespace.Name, nil
}

// result has a row's samples: for each repeat, one for each column.
type result struct {
	*row
	columns []string
	repeats []map[string]*sample
}

func (b *bench) measure(ctx context.Context, r *row, peers []*program) (*result, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	upstream := b.cluster.Admin()
	if r.delay > 0 {
		addr, err := startDelayLine(ctx, b.cluster.Addr, r.delay)
		if err != nil {
			return nil, err
		}
		upstream.Host = "https://" + addr
	}
	if r.watchDelay > 0 {
		addr, err := startLateWatches(ctx, b.cluster, r.watchDelay)
		if err != nil {
			return nil, err
		}
		upstream.Host = "https://" + addr
	}

	result := &result{row: r}
	var lanes []*lane
	for _, c := range r.contenders(peers) {
		turn, err := r.prepare(ctx, b, c)
		if err != nil {
			return nil, err
		}
		l := &lane{column: c.column, turn: turn, start: func() (*peer, error) { return b.start(ctx, c.program, upstream, r) }}
		defer l.stop()
		// A proxy that is kept gets one turn that does not count, to open its connections and fill its pools.
		if !r.fresh {
			if err := l.run(ctx, &sample{}); err != nil {
				return nil, err
			}
		}
		lanes, result.columns = append(lanes, l), append(result.columns, c.column)
	}

	count := min(*repeats, cmp.Or(r.mostRepeats, *repeats))
	if r.noisy {
		count *= 2
	}
	if r.table == memoryTable || r.table == longTable {
		count = 1
	}
	for repeat := range count {
		samples := map[string]*sample{}
		for round := range amount(cmp.Or(r.turns, 1)) {
			for i := range lanes {
				// The order rotates, so that nobody always goes first.
				l := lanes[(repeat+round+i)%len(lanes)]
				samples[l.column] = cmp.Or(samples[l.column], &sample{})
				if err := l.run(ctx, samples[l.column]); err != nil {
					return nil, err
				}
				if r.fresh {
					l.stop()
				}
			}
		}
		result.repeats = append(result.repeats, samples)
	}
	return result, nil
}

// lane is a contender at work.
type lane struct {
	column string
	turn   turn
	start  func() (*peer, error)
	peer   *peer
}

func (l *lane) run(ctx context.Context, s *sample) (err error) {
	if l.peer == nil {
		if l.peer, err = l.start(); err != nil {
			return fmt.Errorf("start %s: %w", l.column, err)
		}
	}
	if err := l.turn(ctx, l.peer, s); err != nil {
		return errors.Join(fmt.Errorf("%s: %w", l.column, err), l.peer.lastWords())
	}
	return nil
}

func (l *lane) stop() {
	if l.peer != nil {
		l.peer.stop()
		l.peer = nil
	}
}
