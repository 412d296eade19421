package main

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"restatus.dev/tests/workload/api"
)

// inStages deploys a Release and reports that, waits until it is healthy and reports that, and then adds
// its finalizer. It reads once, so each write is made from the answer to the one before.
// No workload deletes a Release, so nothing here removes the finalizer.
func (r *releaseReconciler) inStages(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var release api.Release
	if err := r.Get(ctx, request.NamespacedName, &release); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	r.deployer.ensure(release.UID, release.Spec.Version)
	if meta.SetStatusCondition(&release.Status.Conditions, succeeded("Deployed", &release)) {
		meta.SetStatusCondition(&release.Status.Conditions, metav1.Condition{
			Type: "Ready", Status: metav1.ConditionFalse, Reason: "Starting", ObservedGeneration: release.Generation,
		})
		if err := r.Status().Update(ctx, &release); err != nil {
			return ctrl.Result{}, err
		}
	}

	r.healthCheck.ensure(release.UID, release.Spec.Version)
	if markDeployed(&release.Status, &release) {
		release.Status.ObservedGeneration = release.Generation
		if err := r.Status().Update(ctx, &release); err != nil {
			return ctrl.Result{}, err
		}
	}

	if !controllerutil.AddFinalizer(&release, api.Finalizer) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, r.Update(ctx, &release)
}
