package main

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"restatus.dev/tests/workload/api"
)

// Both habits are correct against an API server, where a successful status write proves that
// nobody else touched the object. A proxy that only hides the 409 takes that proof away.

// stampGeneration writes status twice, and takes observedGeneration from the first response.
// If that response shows a newer spec, the controller claims it and never deploys it.
func (r *releaseReconciler) stampGeneration(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var release api.Release
	if err := r.Get(ctx, request.NamespacedName, &release); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if release.Status.ObservedGeneration == release.Generation {
		return ctrl.Result{}, nil
	}
	r.deployer.ensure(release.UID, release.Spec.Version)
	markDeployed(&release.Status, &release)
	if err := r.Status().Update(ctx, &release); err != nil {
		return ctrl.Result{}, err
	}
	release.Status.ObservedGeneration = release.Generation
	return ctrl.Result{}, r.Status().Update(ctx, &release)
}

// copyVersion takes only the resourceVersion from its status write, and then updates the whole object.
// If that version covers a user's edit, the update undoes the edit.
func (r *releaseReconciler) copyVersion(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var release api.Release
	if err := r.Get(ctx, request.NamespacedName, &release); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	r.deployer.ensure(release.UID, release.Spec.Version)
	if written := release.DeepCopy(); markDeployed(&written.Status, &release) {
		written.Status.ObservedGeneration = release.Generation
		if err := r.Status().Update(ctx, written); err != nil {
			return ctrl.Result{}, err
		}
		release.ResourceVersion = written.ResourceVersion
	}
	if release.Annotations[api.RecordedVersion] == release.Spec.Version {
		return ctrl.Result{}, nil
	}
	metav1.SetMetaDataAnnotation(&release.ObjectMeta, api.RecordedVersion, release.Spec.Version)
	return ctrl.Result{}, r.Update(ctx, &release)
}
