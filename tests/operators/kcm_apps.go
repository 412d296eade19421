package main

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	replicas = 3
	newImage = "example.com/app:2"
)

var scaleUp = fmt.Sprintf(`{"spec": {"replicas": %d}}`, replicas)

// playDeployment creates a Deployment, scales it from 1 to 3, and rolls out a new image.
func playDeployment(ctx context.Context, u *user) error {
	deployment := &appsv1.Deployment{}
	if err := u.create(ctx, deployment, appManifest(u.name)); err != nil {
		return err
	}
	if err := u.editSoon(ctx, deployment, scaleUp); err != nil {
		return err
	}
	return rollOut(ctx, u, deployment, &deployment.Spec.Template, func() bool {
		s := deployment.Status
		return s.ObservedGeneration == deployment.Generation &&
			s.Replicas == replicas && s.UpdatedReplicas == replicas && s.AvailableReplicas == replicas
	})
}

// playStatefulSet is playDeployment for a StatefulSet, whose pods each claim a volume.
func playStatefulSet(ctx context.Context, u *user) error {
	for i := range replicas {
		if err := u.create(ctx, &corev1.PersistentVolume{}, volumeManifest(fmt.Sprintf("%s-%d", u.name, i), u.name)); err != nil {
			return err
		}
	}
	set := &appsv1.StatefulSet{}
	claims := fmt.Sprintf("\n  volumeClaimTemplates: [%s]", claimManifest("data", u.name))
	if err := u.create(ctx, set, appManifest(u.name)+claims); err != nil {
		return err
	}
	if err := u.editSoon(ctx, set, scaleUp); err != nil {
		return err
	}
	err := rollOut(ctx, u, set, &set.Spec.Template, func() bool {
		s := set.Status
		return s.ObservedGeneration == set.Generation && s.CurrentRevision == s.UpdateRevision &&
			s.UpdatedReplicas == replicas && s.ReadyReplicas == replicas
	})
	for i := 0; i < replicas && err == nil; i++ {
		claim := &corev1.PersistentVolumeClaim{}
		claim.Namespace, claim.Name = namespace, fmt.Sprintf("data-%s-%d", u.name, i)
		err = u.awaitEnd(ctx, claim, "bound", func() bool { return claim.Status.Phase == corev1.ClaimBound })
	}
	return err
}

// playDaemonSet creates a DaemonSet, and rolls out a new image.
func playDaemonSet(ctx context.Context, u *user) error {
	set := &appsv1.DaemonSet{}
	if err := u.create(ctx, set, appManifest(u.name)); err != nil {
		return err
	}
	return rollOut(ctx, u, set, &set.Spec.Template, func() bool {
		s := set.Status
		return s.ObservedGeneration == set.Generation && s.UpdatedNumberScheduled == nodes && s.NumberReady == nodes
	})
}

// rollOut changes the image only once every pod is ready. Otherwise the number of pods created
// would depend on timing, and could not be compared between runs.
func rollOut(ctx context.Context, u *user, object client.Object, template *corev1.PodTemplateSpec, ready func() bool) error {
	if err := u.await(ctx, object, "ready", ready); err != nil {
		return err
	}
	patch := fmt.Sprintf(`{"spec": {"template": {"spec": {"containers": [{"name": "app", "image": %q}]}}}}`, newImage)
	if err := u.editSoon(ctx, object, patch); err != nil {
		return err
	}
	return u.awaitEnd(ctx, object, "rolled out", func() bool { return ready() && template.Spec.Containers[0].Image == newImage })
}

func appManifest(name string) string {
	return fmt.Sprintf(`
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {%[2]s: %[1]s}}
  template: %[3]s`, name, storyLabel, podTemplate(name, corev1.RestartPolicyAlways))
}
