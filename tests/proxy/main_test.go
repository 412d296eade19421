// Package proxy tests the restatus binary from outside, against a real API server.
//
// The tests share one control plane. Each has its own proxy and objects, so they run in parallel.
// The first word of a file's name is its subject, and ../README.md lists the subjects.
package proxy

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"restatus.dev/tests/rig"
)

var cluster *rig.Cluster

// Gadgets have what widgets lack: two versions, validation, defaults and a list with keys.
const gadgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.proxy.test}
spec:
  group: proxy.test
  names: {kind: Gadget, plural: gadgets}
  scope: Namespaced
  versions:
  - &version
    name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties: {paused: {type: boolean, default: false}}
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              count: {type: integer, maximum: 10}
              ports:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties: {name: {type: string}, state: {type: string, default: unknown}}
  - {<<: *version, name: v2, storage: false}
`

func TestMain(m *testing.M) {
	// Most tests wait more than they compute. A -parallel on the command line still wins.
	err := flag.Set("test.parallel", "6")
	ctx := context.Background()
	if err == nil {
		cluster, err = rig.StartCluster(ctx, "--http2-max-streams-per-connection=100")
	}
	if err == nil {
		err = errors.Join(cluster.CreateCRD(ctx, rig.OpenCRD("proxy.test", "Widget")), cluster.CreateCRD(ctx, []byte(gadgetCRD)),
			cluster.CreateCRD(ctx, rig.OpenCRD("batch.volcano.sh", "Job")),
			cluster.CreateCRD(ctx, bytes.Replace(rig.OpenCRD("proxy.test", "Gizmo"), []byte("subresources: {status: {}}"), nil, 1)))
	}
	if err != nil {
		log.Fatal(err)
	}
	rig.Main(m)
}

// each runs a parallel subtest for every row of a table.
func each[T any](t *testing.T, table map[string]T, test func(*testing.T, T)) {
	t.Parallel()
	for name, row := range table {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, row)
		})
	}
}

var serial atomic.Int64

func unique(prefix string) string { return fmt.Sprintf("%s-%d", prefix, serial.Add(1)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// try(f())(t) is f's value, or ends the test with its error.
func try[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		must(t, err)
		return value
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

func lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if at := strings.Index(text, part); at >= 0 {
			t.Errorf("%q must not be in: %.400s", part, text[max(0, at-200):])
		}
	}
}

// eventually waits until got returns want.
func eventually[T comparable](t *testing.T, what string, want T, got func() T) {
	t.Helper()
	must(t, rig.Until(patient(t), func(context.Context) error {
		if value := got(); value != want {
			return fmt.Errorf("%s is %v, want %v", what, value, want)
		}
		return nil
	}))
}

// patient is a context that turns a hang into a failure.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	t.Cleanup(cancel)
	return ctx
}

func receive[T any](t *testing.T, what string, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-patient(t).Done():
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}

// writeFile writes or replaces a file in one step, and returns its path.
func writeFile[T string | []byte](t *testing.T, path string, content T) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path+".new", []byte(content), 0o600))
	must(t, os.Rename(path+".new", path))
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	return string(try(os.ReadFile(path))(t))
}
