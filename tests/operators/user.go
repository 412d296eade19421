package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"restatus.dev/tests/rig"
)

// user plays one story. Its pauses are seeded, so each run offers the operator the same traffic.
type user struct {
	*scene
	// name is the name of the story's object.
	name      string
	random    *rand.Rand
	impatient bool
}

// pause lets the user's edits meet the operator at different points of its work.
func (u *user) pause() {
	time.Sleep(time.Duration(u.random.Int64N(int64(200 * time.Millisecond))))
}

// editSoon sends a merge patch after a pause, without waiting for the operator.
func (u *user) editSoon(ctx context.Context, object client.Object, patch string) error {
	u.pause()
	return u.client.Patch(ctx, object, mergePatch(patch))
}

// await keeps object up to date until reached returns true.
func (u *user) await(ctx context.Context, object client.Object, state string, reached func() bool) error {
	return rig.Until(ctx, u.check(object, state, reached))
}

// awaitEnd is await for a state that must still hold when the whole scene is over.
func (u *user) awaitEnd(ctx context.Context, object client.Object, state string, reached func() bool) error {
	check := u.check(object, state, reached)
	u.mutex.Lock()
	u.endStates = append(u.endStates, check)
	u.mutex.Unlock()
	return rig.Until(ctx, check)
}

// remove deletes an object, and waits until its finalizers have let it go.
func (u *user) remove(ctx context.Context, object client.Object) error {
	if err := u.client.Delete(ctx, object); err != nil {
		return err
	}
	return rig.Until(ctx, func(ctx context.Context) error {
		err := u.cache.Get(ctx, client.ObjectKeyFromObject(object), object)
		if err == nil {
			return fmt.Errorf("%s is still held by %v", object.GetName(), object.GetFinalizers())
		}
		return client.IgnoreNotFound(err)
	})
}

func (u *user) check(object client.Object, state string, reached func() bool) func(context.Context) error {
	// The cache may not have the user's last edit yet.
	key, edited := client.ObjectKeyFromObject(object), object.GetGeneration()
	return func(ctx context.Context) error {
		if err := u.cache.Get(ctx, key, object); err != nil {
			return err
		}
		if object.GetGeneration() >= edited && reached() {
			return nil
		}
		object.SetManagedFields(nil)
		text, _ := json.Marshal(object) // it was decoded from the server's answer
		return fmt.Errorf("%s is not %s: %s", key.Name, state, text)
	}
}

func mergePatch(patch string) client.Patch {
	return client.RawPatch(types.MergePatchType, []byte(patch))
}
