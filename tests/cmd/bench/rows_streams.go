package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const megabyte = 1_000_000

var watchRow = &row{
	name: "watch", title: "1,000 watches", table: peersTable, fresh: true,
	figures: []figure{
		{title: "CPU for each event", unit: "µs", value: cpuPerUnit, goal: nearBest, charted: true},
		{title: "resident memory", unit: "MiB", value: noted(resident), goal: bestPeer, charted: true},
	},
	prepare: withWidget(typical, func(ctx context.Context, b *bench, w *widget, p *peer, s *sample) error {
		all, err := b.openWatchers(ctx, p, w, amount(1000))
		if err != nil {
			return err
		}
		defer all.close()
		for range 10 {
			err := s.meter(p, float64(all.count), func() error {
				_, err := all.write(ctx, b.direct, w)
				return err
			})
			if err != nil {
				return err
			}
		}
		return s.noteMemory(p)
	}),
}

var listRow = &row{
	name: "list", title: "100 MB list", table: peersTable,
	figures: []figure{{title: "CPU for each MB", unit: "µs", value: cpuPerUnit, goal: nearBest, charted: true}},
	prepare: func(ctx context.Context, b *bench, _ contender) (turn, error) {
		size := amount(100)
		return func(ctx context.Context, p *peer, s *sample) error {
			return s.meter(p, float64(size), func() error { return readList(ctx, p, size, io.Discard) })
		}, b.growList(ctx, size)
	},
}

// growList adds ConfigMaps of 1 MB to the default namespace until it has so many.
func (b *bench) growList(ctx context.Context, megabytes int) error {
	data := map[string]string{"text": strings.Repeat("0123456789", megabyte/10)}
	missing := megabytes - b.configMaps
	b.configMaps = max(b.configMaps, megabytes)
	return inParallel(missing, 2, func(int) error {
		_, err := b.cluster.Client.CoreV1().ConfigMaps("default").Create(ctx,
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "large-"}, Data: data}, metav1.CreateOptions{})
		return err
	})
}

func readList(ctx context.Context, p *peer, megabytes int, into io.Writer) error {
	stream, err := p.open(ctx, http.MethodGet, "/api/v1/namespaces/default/configmaps", nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	read, err := io.Copy(into, stream)
	if err == nil && read/megabyte != int64(megabytes) {
		err = fmt.Errorf("the list had %d bytes, not %d MB", read, megabytes)
	}
	return err
}
