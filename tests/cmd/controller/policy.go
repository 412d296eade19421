package main

import (
	"context"
	"strings"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"restatus.dev/tests/workload/api"
)

// policyReconciler programs a gateway, and writes its own entry in a status that another controller shares.
type policyReconciler struct {
	client.Client
	gateway *backend
}

func (r *policyReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var policy api.Policy
	if err := r.Get(ctx, request.NamespacedName, &policy); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	r.gateway.ensure(policy.UID, strings.Join(policy.Spec.Allow, ","))
	if !policy.Accept(api.GatewayController) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, r.Status().Update(ctx, &policy)
}
