package main

import (
	"math/rand/v2"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// backend stands for the system that a controller drives, such as a deployer or a gateway's data plane.
type backend struct {
	delay   time.Duration
	applied sync.Map
}

// ensure is idempotent, as a reconciler needs. Applying a change takes time, and repeating it takes none.
func (b *backend) ensure(object types.UID, wanted string) {
	if previous, _ := b.applied.Swap(object, wanted); previous != wanted {
		time.Sleep(b.delay/2 + rand.N(b.delay+1))
	}
}
