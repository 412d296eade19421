package workload

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"restatus.dev/tests/workload/api"
)

// Policy has a tenant edit each Policy's spec, and a second controller write its own entry of
// status.ancestors, while the controller programs the gateway.
var Policy = Workload{
	Name: "Policy", Kind: "policy",
	newList: func() client.ObjectList { return &api.PolicyList{} },
	play:    playTenant,
	observed: func(object client.Object) int64 {
		return object.(*api.Policy).Accepted(api.GatewayController).ObservedGeneration
	},
}

const meshController = "example.com/mesh"

// untilWritten retries a conflict for as long as a test can reasonably last.
var untilWritten = wait.Backoff{Steps: 200, Duration: 5 * time.Millisecond, Jitter: 1}

func playTenant(ctx context.Context, a *actor) (check, error) {
	// Each edit adds a network, so that no later edit can hide the loss of an earlier one.
	networks := []string{"10.0.0.0/24", "10.0.1.0/24", "10.0.2.0/24"}
	policy := &api.Policy{ObjectMeta: a.identity, Spec: api.PolicySpec{Gateway: "edge", Allow: []string{networks[0]}}}
	if err := a.create(ctx, policy); err != nil {
		return nil, err
	}

	var mesh errgroup.Group
	var meshSaw int64
	key, meshDelay := client.ObjectKeyFromObject(policy), time.Duration(a.random.Int64N(int64(80*time.Millisecond)))
	mesh.Go(func() error {
		time.Sleep(meshDelay)
		return retry.RetryOnConflict(untilWritten, func() error {
			var current api.Policy
			if err := a.Get(ctx, key, &current); err != nil {
				return err
			}
			current.Accept(meshController)
			meshSaw = current.Generation
			return a.Status().Update(ctx, &current)
		})
	})
	for _, network := range networks[1:] {
		a.pause(60 * time.Millisecond)
		patch := fmt.Appendf(nil, `[{"op":"add","path":"/spec/allow/-","value":%q}]`, network)
		if err := a.editSpec(ctx, policy, client.RawPatch(types.JSONPatchType, patch)); err != nil {
			return nil, err
		}
	}
	if err := mesh.Wait(); err != nil {
		return nil, err
	}

	return func(object client.Object) (wrong, lost string) {
		final := object.(*api.Policy)
		if final.Accepted(api.GatewayController).Message != final.Spec.Programmed() || len(final.Status.Ancestors) > 2 {
			wrong = fmt.Sprintf("the spec allows %v, and the status is %+v", final.Spec.Allow, final.Status)
		}
		if !slices.Equal(final.Spec.Allow, networks) {
			lost = fmt.Sprintf("the spec allows only %v", final.Spec.Allow)
		}
		if final.Accepted(meshController).ObservedGeneration != meshSaw {
			lost = "the second controller's entry is gone"
		}
		return wrong, lost
	}, nil
}
