package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Deployments has a user create and scale Deployments, whose pods become ready, under
// kube-controller-manager. It is for a cluster without nodes: it plays the kubelet itself.
var Deployments = Workload{
	Name: "kube-controller-manager", Kind: "deployment",
	newList:   func() client.ObjectList { return &appsv1.DeploymentList{} },
	play:      playScaling,
	alongside: playKubelet,
	observed: func(object client.Object) int64 {
		deployment := object.(*appsv1.Deployment)
		status, want := deployment.Status, *deployment.Spec.Replicas
		if status.Replicas != want || status.UpdatedReplicas != want || status.AvailableReplicas != want {
			return 0
		}
		return status.ObservedGeneration
	},
}

func playScaling(ctx context.Context, a *actor) (check, error) {
	const scaled = 3
	app := map[string]string{"app": a.identity.Name}
	deployment := &appsv1.Deployment{ObjectMeta: a.identity, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(1)),
		Selector: &metav1.LabelSelector{MatchLabels: app},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: app},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "example.com/app"}}},
		},
	}}
	if err := a.create(ctx, deployment); err != nil {
		return nil, err
	}
	a.pause(400 * time.Millisecond)
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, scaled))
	if err := a.editSpec(ctx, deployment, patch); err != nil {
		return nil, err
	}
	a.pause(400 * time.Millisecond)

	return func(object client.Object) (wrong, lost string) {
		final := object.(*appsv1.Deployment)
		var pods corev1.PodList
		err := a.List(context.WithoutCancel(ctx), &pods, client.InNamespace(final.Namespace), client.MatchingLabels(app))
		unhappy := func(condition appsv1.DeploymentCondition) bool { return condition.Status != corev1.ConditionTrue }
		if err != nil {
			wrong = "its pods cannot be counted: " + err.Error()
		} else if len(pods.Items) != int(final.Status.ReadyReplicas) || slices.ContainsFunc(final.Status.Conditions, unhappy) {
			wrong = fmt.Sprintf("there are %d pods, and the status is %+v", len(pods.Items), final.Status)
		}
		if *final.Spec.Replicas != scaled {
			lost = "the scaling was undone"
		}
		return wrong, lost
	}, nil
}

func playKubelet(ctx context.Context, c client.WithWatch, namespace string) error {
	ready := client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`))
	return follow(ctx, c, &corev1.PodList{}, []client.ListOption{client.InNamespace(namespace)}, func(event watch.EventType, pod client.Object) {
		if event == watch.Added {
			// A failure leaves the pod unready, which the end-state check reports.
			time.AfterFunc(rand.N(100*time.Millisecond), func() { _ = c.Status().Patch(ctx, pod, ready) })
		}
	})
}
