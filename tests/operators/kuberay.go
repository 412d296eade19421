package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	rayAPI    = "ray.io/v1"
	rayModule = "github.com/ray-project/kuberay/ray-operator"
)

var kubeRay = operator{
	name:    "kuberay",
	prepare: source{folder: "kuberay", main: rayModule, module: rayModule, crds: "config/crd/bases/*.yaml"}.build,
	args:    []string{"--enable-leader-election=false", "--metrics-addr=0", "--health-probe-bind-address=0"},
	// It has a controller each for RayClusters, RayJobs and RayServices.
	ready:    regexp.MustCompile(`(?s)(Starting workers.*){3}`),
	settings: []setting{through(), recommended("--rescue", "status,updates")},
	setUp:    setUpKubeRay,
	stories:  []story{{"raycluster", playRayCluster}, {"rayjob", playRayJob}},
	objects:  40,
}

func setUpKubeRay(ctx context.Context, s *scene) error {
	return errors.Join(
		startKubelet(ctx, s),
		observe(ctx, s, custom(rayAPI, "RayJob"), nil),
		observe(ctx, s, custom(rayAPI, "RayCluster"), func(cluster *unstructured.Unstructured) {
			// The name of a RayJob's cluster is random, so a RayJob that started twice would have two clusters.
			if owner := metav1.GetControllerOf(cluster); owner != nil {
				s.count("clusters created for jobs", owner.Name, cluster.GetUID())
			}
		}),
		observe(ctx, s, &corev1.Service{}, func(service *corev1.Service) {
			if metav1.GetControllerOf(service) != nil {
				s.count("services created", "all clusters", service.UID)
			}
		}),
	)
}

// playRayCluster creates a RayCluster, scales its workers from 1 to 3, and suspends it once it is ready.
func playRayCluster(ctx context.Context, u *user) error {
	cluster := custom(rayAPI, "RayCluster")
	err := u.create(ctx, cluster, fmt.Sprintf(`
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: %s}
spec: %s`, u.name, rayClusterSpec(u.name)))
	if err != nil {
		return err
	}
	// A merge patch would have to repeat the whole list of worker groups.
	u.pause()
	scale := client.RawPatch(types.JSONPatchType, []byte(`[{"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 3}]`))
	if err := u.client.Patch(ctx, cluster, scale); err != nil {
		return err
	}
	err = u.await(ctx, cluster, "ready with 3 workers", func() bool {
		return status(cluster, "state") == "ready" && status(cluster, "readyWorkerReplicas") == "3"
	})
	if err != nil {
		return err
	}
	if err := u.editSoon(ctx, cluster, `{"spec": {"suspend": true}}`); err != nil {
		return err
	}
	return u.awaitEnd(ctx, cluster, "suspended", func() bool {
		return holds(cluster, "RayClusterSuspended") && !holds(cluster, "RayClusterSuspending") && status(cluster, "readyWorkerReplicas") == ""
	})
}

// playRayJob creates a RayJob, which a pipeline annotates while it starts. The job is interactive,
// so it stops at waiting for its user. Any other would need a running Ray to submit to.
func playRayJob(ctx context.Context, u *user) error {
	job := custom(rayAPI, "RayJob")
	err := u.create(ctx, job, fmt.Sprintf(`
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: %s}
spec:
  submissionMode: InteractiveMode
  rayClusterSpec: %s`, u.name, rayClusterSpec(u.name)))
	if err != nil {
		return err
	}
	if err := u.client.Patch(ctx, job, mergePatch(`{"metadata": {"annotations": {"example.com/pipeline": "nightly"}}}`)); err != nil {
		return err
	}
	return u.awaitEnd(ctx, job, "waiting, with its annotation and its finalizer", func() bool {
		return status(job, "jobDeploymentStatus") == "Waiting" && job.GetAnnotations()["example.com/pipeline"] == "nightly" &&
			slices.Contains(job.GetFinalizers(), "ray.io/rayjob-finalizer")
	})
}

func rayClusterSpec(name string) string {
	return fmt.Sprintf(`{
    headGroupSpec: {template: %[1]s},
    workerGroupSpecs: [{groupName: workers, replicas: 1, minReplicas: 0, maxReplicas: 5, template: %[1]s}]}`, podTemplate(name, "Always"))
}
