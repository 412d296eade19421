package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// nodes is how many pods a DaemonSet gets.
const nodes = 3

var controllerManager = operator{
	name:    "kube-controller-manager",
	prepare: func(ctx context.Context) (program, error) { return released(ctx, "kube-controller-manager") },
	args: []string{
		"--controllers=deployment,replicaset,statefulset,daemonset,job,cronjob,persistentvolume-binder,pvc-protection,pv-protection",
		"--leader-elect=false", "--secure-port=0",
		// At the default of 20 requests a second, the run would mostly measure the rate limiter.
		"--kube-api-qps=1000", "--kube-api-burst=1000",
		// Several controllers log a conflict only from this level on.
		"-v=2",
	},
	ready:    regexp.MustCompile(`(?s)(Caches are synced.*){9}`),
	settings: []setting{through(), recommended("--rescue", "status,updates", "--rule", "jobs.batch=safe")},
	setUp:    setUpControllerManager,
	stories: []story{
		{"deployment", playDeployment}, {"statefulset", playStatefulSet}, {"daemonset", playDaemonSet},
		{"job", playJob}, {"cronjob", playCronJob}, {"volume", playVolume},
	},
	objects: 20,
}

func setUpControllerManager(ctx context.Context, s *scene) error {
	return errors.Join(
		addNodes(ctx, s),
		startKubelet(ctx, s),
		observe(ctx, s, &appsv1.Deployment{}, nil),
		observe(ctx, s, &appsv1.StatefulSet{}, nil),
		observe(ctx, s, &appsv1.DaemonSet{}, nil),
		observe(ctx, s, &batchv1.CronJob{}, nil),
		observe(ctx, s, &corev1.PersistentVolumeClaim{}, nil),
		observe(ctx, s, &appsv1.ReplicaSet{}, func(set *appsv1.ReplicaSet) {
			s.count("revisions", set.Labels[storyLabel], set.UID)
		}),
		observe(ctx, s, &appsv1.ControllerRevision{}, func(revision *appsv1.ControllerRevision) {
			s.count("revisions", revision.Labels[storyLabel], revision.UID)
		}),
		observe(ctx, s, &batchv1.Job{}, func(job *batchv1.Job) {
			name := job.Spec.Template.Labels[storyLabel]
			if metav1.GetControllerOf(job) != nil {
				s.count("Jobs scheduled", name, job.UID)
			}
			for i := range job.Status.Succeeded {
				s.count("Job completions", name, job.UID, i)
			}
		}),
		observe(ctx, s, &corev1.PersistentVolume{}, func(volume *corev1.PersistentVolume) {
			// The volumes of a story have the story's name as their storage class.
			if claim := volume.Spec.ClaimRef; claim != nil {
				s.count("volume bindings", volume.Spec.StorageClassName, volume.UID, claim.UID)
			}
		}),
	)
}

func addNodes(ctx context.Context, s *scene) error {
	for i := range nodes {
		node := &corev1.Node{}
		if err := s.create(ctx, node, fmt.Sprintf(`metadata: {name: node-%d}`, i)); err != nil {
			return err
		}
		// Admission taints a new node as not ready, which would keep DaemonSets off it.
		if err := s.client.Patch(ctx, node, mergePatch(`{"spec": {"taints": null}}`)); err != nil {
			return err
		}
	}
	return nil
}
