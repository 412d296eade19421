package packaging

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

// limitedNamespace creates the LimitRange before any pod, since the API server caches that a namespace has none.
func limitedNamespace(t *testing.T, limits string) (string, error) {
	ns, object := namespace(t), &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "limits"}}
	must(0, yaml.UnmarshalStrict([]byte(limits), &object.Spec.Limits))
	_, err := cluster().Client.CoreV1().LimitRanges(ns).Create(t.Context(), object, metav1.CreateOptions{})
	return ns, err
}

func fitsLimitRanges(t *testing.T) {
	const small = "containers: [{resources: {requests: {cpu: 100m, memory: 32Mi}, limits: {cpu: 200m, memory: 32Mi}}}]"
	for _, c := range []struct{ limits, spec, want string }{
		{"[{type: Container, min: {cpu: 100m}}]", small, "100m 16Mi 250m 128Mi"},
		{"[{type: Container, maxLimitRequestRatio: {memory: 2}, max: {memory: 100Mi}}]", small, "10m 50Mi 250m 100Mi"},
		{"[{type: Container, default: {cpu: 1, memory: 1Gi}}]", small + ", resources: {limits: {cpu: 500m, memory: 256Mi}}", "0 0 500m 256Mi"},
		{"[{type: Pod, max: {memory: 64Mi}}]", small, "not injected: limit_range"},
	} {
		pod, got := create(t, must(limitedNamespace(t, c.limits)), newPod("spec: {"+c.spec+"}"))
		for _, sidecar := range sidecars(pod) {
			requests, limits := sidecar.Resources.Requests, sidecar.Resources.Limits
			got = fmt.Sprint(requests.Cpu(), requests.Memory(), limits.Cpu(), limits.Memory())
		}
		wantText(t, got, c.want)
	}
}

// The API server is the judge: whatever it accepts without the label, it must accept with it.
func survivesAnyLimitRange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// some includes each field with the given chance. The amounts never fall from one field to the next, as
	// Kubernetes requires. An empty field is never included, and only makes the later amounts larger.
	some := func(chance float64, fields ...string) string {
		var parts []string
		step := random.IntN(3)
		for _, field := range fields {
			step += random.IntN(3)
			amounts := []string{fmt.Sprintf("cpu: %dm", 5<<step), fmt.Sprintf("memory: %dMi", 8<<step), fmt.Sprintf("ephemeral-storage: %dMi", 8<<step)}
			if chosen := amounts[random.IntN(2):][:1+random.IntN(2)]; field != "" && random.Float64() < chance {
				parts = append(parts, field+": {"+strings.Join(chosen, ", ")+"}")
			}
		}
		return strings.Join(parts, ", ")
	}
	limit := func(kind, fields string) string {
		ratio := []string{"", "", "", "maxLimitRequestRatio: {cpu: 2}, ", "maxLimitRequestRatio: {memory: 1.5}, "}[random.IntN(5)]
		return "{type: " + kind + ", " + ratio + fields + "}"
	}
	config := cluster().Admin()
	config.WarningHandler = rest.NoWarnings{}
	client, injected, skipped := must(kubernetes.NewForConfig(config)), 0, 0
	for range 120 {
		limits := "[" + limit("Container", some(0.5, "min", "defaultRequest", "default", "max")) + ", " + limit("Pod", some(0.3, "min", "", "", "max")) + "]"
		ns, err := limitedNamespace(t, limits)
		for try := 0; err == nil && try < 25; try++ {
			spec := "spec: {containers: [{resources: {" + some(0.8, "requests", "limits") + "}}], resources: {" + some(0.25, "requests", "limits") + "}}"
			pods := client.CoreV1().Pods(ns)
			if _, err := pods.Create(t.Context(), newPod(spec, "metadata: {labels: {restatus.dev/inject: 'false'}}"), dryRun); err != nil {
				continue
			}
			switch pod, err := pods.Create(t.Context(), newPod(spec), dryRun); {
			case err != nil:
				t.Errorf("under %s, with %s: %v", limits, spec, err)
			case len(sidecars(pod)) == 1:
				injected++
			default:
				skipped++
			}
		}
	}
	t.Logf("%d pods were injected and %d skipped", injected, skipped)
	if injected < 100 || skipped == 0 {
		t.Error("too few pods of each kind were tried")
	}
}
