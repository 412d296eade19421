package main

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"restatus.dev/tests/workload/api"
)

// releaseReconciler deploys Releases. The --habit flag chooses which of its methods reconciles them.
type releaseReconciler struct {
	client.Client
	deployer, healthCheck *backend
}

func (r *releaseReconciler) reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var release api.Release
	if err := r.Get(ctx, request.NamespacedName, &release); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	r.deployer.ensure(release.UID, release.Spec.Version)

	// The usual advice against conflicts is to read again before writing. But this read comes from the cache.
	var latest api.Release
	if err := r.Get(ctx, request.NamespacedName, &latest); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !markDeployed(&latest.Status, &release) {
		return ctrl.Result{}, nil
	}
	latest.Status.ObservedGeneration = release.Generation
	return ctrl.Result{}, r.Status().Update(ctx, &latest)
}

// markDeployed records in a status that the Release was deployed, and reports whether that changed the status.
func markDeployed(status *api.ReleaseStatus, deployed *api.Release) bool {
	changed := false
	for _, kind := range []string{"Deployed", "Ready"} {
		changed = meta.SetStatusCondition(&status.Conditions, succeeded(kind, deployed)) || changed
	}
	if changed {
		status.Message = deployed.Spec.Deployed()
		status.LastTransitionTime = metav1.NowMicro()
	}
	return changed
}

func succeeded(conditionType string, deployed *api.Release) metav1.Condition {
	return metav1.Condition{
		Type:               conditionType,
		Status:             metav1.ConditionTrue,
		Reason:             "Succeeded",
		Message:            deployed.Spec.Deployed(),
		ObservedGeneration: deployed.Generation,
	}
}
