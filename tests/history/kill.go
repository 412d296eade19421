package history

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"restatus.dev/tests/rig"
)

// keepKilling kills restatus and starts it again, until the race is over. A kill follows one writer's
// acknowledgement, and so finds the requests of the others at any stage.
func (r *race) keepKilling(ctx context.Context, proxy *rig.Proxy, tap *tap) {
	random := rand.New(rand.NewPCG(r.Seed, ^uint64(0)))
	for r.await(ctx, proxy, r.acknowledged.Load()+1+random.Int64N(2*r.KillEvery)) {
		proxy.Kill()
		r.kills.Add(1)
		if err := errors.Join(tap.settle(ctx), proxy.Restart(ctx)); err != nil {
			r.fail(err)
			return
		}
	}
}

// await waits until so many writes are acknowledged. It returns false if the race ends first.
func (r *race) await(ctx context.Context, proxy *rig.Proxy, acknowledged int64) bool {
	for !r.over() {
		if r.acknowledged.Load() >= acknowledged {
			return true
		}
		select {
		case <-r.progress:
		case <-proxy.Done():
			r.fail(fmt.Errorf("restatus ended by itself:\n%s", proxy.Output()))
			return false
		case <-ctx.Done():
			return false
		}
	}
	return false
}
