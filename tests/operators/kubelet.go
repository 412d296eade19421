package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// storyLabel is on every pod template, and names the story's object.
const storyLabel = "story"

var (
	podRuns     = mergePatch(`{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}`)
	podSucceeds = mergePatch(`{"status": {"phase": "Succeeded", "conditions": [{"type": "Ready", "status": "False"}]}}`)
)

// podTemplate returns a template, as one line of YAML, whose pods count for a story's object.
func podTemplate(name string, restart corev1.RestartPolicy) string {
	return fmt.Sprintf(`{metadata: {labels: {%s: %s}}, spec: {restartPolicy: %s, containers: [{name: app, image: example.com/app}]}}`,
		storyLabel, name, restart)
}

// startKubelet stands in for the kubelet, and counts the pods. Each pod becomes ready within
// 100 ms, and a Job's pod succeeds within another 100 ms.
func startKubelet(ctx context.Context, s *scene) error {
	// Admission refuses pods until the namespace has this account.
	if err := s.create(ctx, &corev1.ServiceAccount{}, `metadata: {name: default}`); err != nil {
		return err
	}
	started := map[types.UID]bool{}
	return observe(ctx, s, &corev1.Pod{}, func(pod *corev1.Pod) {
		s.count("pods created", pod.Labels[storyLabel], pod.UID)
		if !started[pod.UID] {
			started[pod.UID] = true
			go runPod(ctx, s, pod.DeepCopy())
		}
	})
}

// runPod ignores errors. The pod may be deleted by now, and any other failure leaves its owner
// unready, which the owner's story reports.
func runPod(ctx context.Context, s *scene, pod *corev1.Pod) {
	time.Sleep(rand.N(100 * time.Millisecond))
	_ = s.client.Status().Patch(ctx, pod, podRuns)
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "Job" {
		time.Sleep(rand.N(100 * time.Millisecond))
		_ = s.client.Status().Patch(ctx, pod, podSucceeds)
	}
}
