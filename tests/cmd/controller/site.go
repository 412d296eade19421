package main

import (
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"restatus.dev/tests/workload/api"
)

// siteReconciler owns a Deployment for each Site. Unlike the other reconcilers, it updates a child object.
type siteReconciler struct {
	client.Client
	dns *backend
}

// Reconcile reads a Site and its Deployment, checks the hosts, and then writes whatever is out of step.
// No workload deletes a Site, so nothing here removes the finalizer.
func (r *siteReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var site api.Site
	if err := r.Get(ctx, request.NamespacedName, &site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var child appsv1.Deployment
	if err := r.Get(ctx, request.NamespacedName, &child); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	r.dns.ensure(site.UID, strings.Join(site.Spec.Hosts, ","))

	if controllerutil.AddFinalizer(&site, api.Finalizer) {
		if err := r.Update(ctx, &site); err != nil {
			return ctrl.Result{}, err
		}
	}
	if err := r.keepInStep(ctx, &site, &child); err != nil {
		return ctrl.Result{}, err
	}
	if site.Status.ObservedGeneration == site.Generation {
		return ctrl.Result{}, nil
	}
	site.Status.ObservedGeneration = site.Generation
	return ctrl.Result{}, r.Status().Update(ctx, &site)
}

// keepInStep creates or updates the Site's Deployment. A child without a UID does not exist yet.
func (r *siteReconciler) keepInStep(ctx context.Context, site *api.Site, child *appsv1.Deployment) error {
	if child.UID == "" {
		return r.Create(ctx, newDeployment(site))
	}
	server := &child.Spec.Template.Spec.Containers[0]
	if *child.Spec.Replicas == site.Spec.Replicas && slices.Equal(server.Args, site.Spec.Hosts) {
		return nil
	}
	*child.Spec.Replicas, server.Args = site.Spec.Replicas, site.Spec.Hosts
	return r.Update(ctx, child)
}

func newDeployment(site *api.Site) *appsv1.Deployment {
	labels := map[string]string{"site": site.Name}
	owner := metav1.NewControllerRef(site, api.GroupVersion.WithKind("Site"))
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: site.Name, OwnerReferences: []metav1.OwnerReference{*owner}},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(site.Spec.Replicas),
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "server", Image: "example.com/server", Args: site.Spec.Hosts}}},
			},
		},
	}
}
