package workload

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"restatus.dev/tests/workload/api"
)

// Site has a tenant edit each Site's spec, and a stand-in for the deployment controller write the status
// of its Deployment, while the controller adds its finalizer and keeps that Deployment's spec in step.
var Site = Workload{
	Name: "Site", Kind: "site",
	newList:  func() client.ObjectList { return &api.SiteList{} },
	play:     playSite,
	observed: func(object client.Object) int64 { return object.(*api.Site).Status.ObservedGeneration },
}

const (
	siteReplicas = 4
	// revision is written once, so the stand-in cannot repair an update that drops it.
	revision = "deployment.kubernetes.io/revision"
)

// Each edit adds a host, so that no later edit can hide the loss of an earlier one.
var hosts = []string{"a.example.com", "b.example.com", "c.example.com", "d.example.com"}

func playSite(ctx context.Context, a *actor) (check, error) {
	site := &api.Site{ObjectMeta: a.identity, Spec: api.SiteSpec{Replicas: siteReplicas, Hosts: []string{hosts[0]}}}
	if err := a.create(ctx, site); err != nil {
		return nil, err
	}

	parties, playing := errgroup.WithContext(ctx)
	deployer := a.another()
	parties.Go(func() error { return playRollout(playing, deployer) })
	parties.Go(func() error {
		for _, host := range hosts[1:] {
			a.pause(60 * time.Millisecond)
			patch := fmt.Appendf(nil, `[{"op":"add","path":"/spec/hosts/-","value":%q}]`, host)
			if err := a.editSpec(playing, site, client.RawPatch(types.JSONPatchType, patch)); err != nil {
				return err
			}
		}
		return nil
	})
	return func(object client.Object) (wrong, lost string) {
		var child appsv1.Deployment
		if err := a.Get(context.WithoutCancel(ctx), client.ObjectKeyFromObject(object), &child); err != nil {
			return "its Deployment cannot be read: " + err.Error(), ""
		}
		return checkSite(object.(*api.Site), &child)
	}, parties.Wait()
}

// playRollout waits for the Site's Deployment, and reports its pods as ready one by one.
func playRollout(ctx context.Context, a *actor) error {
	child, err := awaitDeployment(ctx, a)
	if err != nil {
		return err
	}
	// The real deployment controller also writes this annotation together with its first status.
	annotations := fmt.Sprintf(`{%q:"1"}`, revision)
	for ready := 1; ready <= siteReplicas; ready++ {
		a.pause(40 * time.Millisecond)
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":%s},"status":{"replicas":%d,"readyReplicas":%d}}`, annotations, siteReplicas, ready)
		if err := a.Status().Patch(ctx, child, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return err
		}
		annotations = "{}"
	}
	return nil
}

func awaitDeployment(ctx context.Context, a *actor) (client.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	created := make(chan client.Object, 1)
	byName := []client.ListOption{client.InNamespace(a.identity.Namespace), client.MatchingFields{"metadata.name": a.identity.Name}}
	err := follow(ctx, a, &appsv1.DeploymentList{}, byName, func(event watch.EventType, child client.Object) {
		if event == watch.Added {
			created <- child
		}
	})
	if err != nil {
		return nil, err
	}
	select {
	case child := <-created:
		return child, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for the Deployment of %s: %w", a.identity.Name, ctx.Err())
	}
}

func checkSite(site *api.Site, child *appsv1.Deployment) (wrong, lost string) {
	served := child.Spec.Template.Spec.Containers[0].Args
	switch {
	case !slices.Equal(site.Finalizers, []string{api.Finalizer}):
		wrong = fmt.Sprintf("the finalizers are %v", site.Finalizers)
	case !slices.Equal(served, site.Spec.Hosts):
		wrong = fmt.Sprintf("the spec has the hosts %v, and the Deployment serves %v", site.Spec.Hosts, served)
	case !metav1.IsControlledBy(child, site):
		wrong = fmt.Sprintf("the Deployment's owners are %v", child.OwnerReferences)
	}
	switch {
	case !slices.Equal(site.Spec.Hosts, hosts):
		lost = fmt.Sprintf("the spec has only the hosts %v", site.Spec.Hosts)
	case child.Annotations[revision] == "":
		lost = "the Deployment's annotation " + revision + " is gone"
	}
	return wrong, lost
}
