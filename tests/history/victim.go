package history

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"restatus.dev/tests/rig"
)

// victim is the restatus of a race. Any writer may kill it.
type victim struct {
	sync.Mutex
	proxy *rig.Proxy
	tap   *tap
}

// maybeKill may kill restatus and start it again. The chance is odds in KillEvery.
// The kill comes between two requests of this writer, but can hit another writer's request at any stage.
func (w *writer) maybeKill(odds int) {
	if v := w.race.victim; v != nil && w.random.IntN(w.race.KillEvery) < odds {
		w.race.kills.Add(1)
		if err := v.restart(w.ctx); err != nil {
			w.race.fail(err)
		}
	}
}

func (v *victim) restart(ctx context.Context) error {
	v.Lock()
	defer v.Unlock()
	if err := errors.Join(ctx.Err(), v.crashLocked()); err != nil {
		return err
	}
	v.proxy.Kill()
	return errors.Join(v.tap.settle(ctx), v.proxy.Restart(ctx))
}

// crash returns an error if restatus has exited without being killed. The next restart would otherwise hide that.
func (v *victim) crash() error {
	if v == nil {
		return nil
	}
	v.Lock()
	defer v.Unlock()
	return v.crashLocked()
}

func (v *victim) crashLocked() error {
	if v.proxy.Process == nil {
		return errors.New("restatus could not be started again")
	}
	select {
	case <-v.proxy.Done():
		return fmt.Errorf("restatus ended by itself:\n%s", v.proxy.Output())
	default:
		return nil
	}
}

func (v *victim) stop() {
	if v.proxy.Process != nil {
		v.proxy.Kill()
	}
	v.tap.close()
}

func startVictim(ctx context.Context, cluster *rig.Cluster, recorder *recorder, args []string) (*victim, error) {
	tap, err := startTap(cluster, recorder)
	if err != nil {
		return nil, err
	}
	proxy, err := rig.StartProxy(ctx, rig.ProxyOptions{Upstream: tap.config, Args: args})
	if err != nil {
		tap.close()
		return nil, err
	}
	return &victim{proxy: proxy, tap: tap}, nil
}
