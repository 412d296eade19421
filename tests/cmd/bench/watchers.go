package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// watchers are open watches on one widget's namespace, each read as fast as it delivers.
type watchers struct {
	count int
	// events gets nil for each event on any of them, and the error of one that ends.
	events chan error
	close  context.CancelFunc
}

// openWatchers starts each watch one write in the past, and returns once all have shown that write.
// nginx holds an answer's headers back until it has some of the body.
func (b *bench) openWatchers(ctx context.Context, p *peer, w *widget, count int) (*watchers, error) {
	path := widgets(w.Namespace) + "?watch=true&resourceVersion=" + w.ResourceVersion
	if _, err := w.writeStatus(ctx, b.direct); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	all := &watchers{count, make(chan error, count), cancel}
	err := inParallel(count, 8, func(int) error {
		stream, err := p.open(ctx, http.MethodGet, path, nil)
		if err == nil {
			go all.read(ctx, stream)
		}
		return err
	})
	if err == nil {
		err = all.await(ctx)
	}
	if err != nil {
		cancel()
	}
	return all, err
}

func (all *watchers) read(ctx context.Context, stream io.ReadCloser) {
	defer stream.Close()
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, 4<<20)
	for {
		var err error
		if !lines.Scan() {
			err = errors.Join(errors.New("a watch ended"), lines.Err())
		} else if !bytes.HasPrefix(lines.Bytes(), []byte(`{"type":"MODIFIED"`)) {
			err = fmt.Errorf("a watch sent %.300s", lines.Bytes())
		}
		select {
		case all.events <- err:
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

// write changes the widget's status through a peer, and waits until every watch has shown it.
// The time is the write's alone.
func (all *watchers) write(ctx context.Context, p *peer, w *widget) (time.Duration, error) {
	latency, err := w.writeStatus(ctx, p)
	if err != nil {
		return 0, err
	}
	return latency, all.await(ctx)
}

func (all *watchers) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for seen := range all.count {
		select {
		case err := <-all.events:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return fmt.Errorf("%d of %d watches showed a write: %w", seen, all.count, ctx.Err())
		}
	}
	return nil
}
