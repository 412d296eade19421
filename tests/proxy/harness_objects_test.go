package proxy

import (
	"net/http"
	"strings"
	"testing"
)

// kind is what a test needs to create and edit objects of one kind: their resource's path and a manifest.
type kind struct {
	root, resource string
	template       string
	specEdit       string // a merge patch that changes the spec
}

var (
	widgets = kind{"/apis/proxy.test/v1", "widgets", `{apiVersion: proxy.test/v1, kind: Widget, spec: {size: 1}}`, `spec: {size: 2}`}
	gadgets = kind{"/apis/proxy.test/v1", "gadgets", `{apiVersion: proxy.test/v1, kind: Gadget, spec: {size: 1}}`, `spec: {size: 2}`}
	// Gizmos have no status subresource.
	gizmos      = kind{"/apis/proxy.test/v1", "gizmos", `{apiVersion: proxy.test/v1, kind: Gizmo, spec: {size: 1}}`, `spec: {size: 2}`}
	volcanoJobs = kind{"/apis/batch.volcano.sh/v1", "jobs", `{apiVersion: batch.volcano.sh/v1, kind: Job, spec: {size: 1}}`, `spec: {size: 2}`}
	// Services have no generation, and their /status writes all of the metadata.
	services = kind{
		"/api/v1", "services",
		`{apiVersion: v1, kind: Service, spec: {clusterIP: None, selector: {app: old}}}`, `spec: {selector: {app: new}}`,
	}
	deployments = kind{
		"/apis/apps/v1", "deployments",
		`{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 1, selector: {matchLabels: {app: a}},
		  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}}}`, `spec: {replicas: 2}`,
	}
	configMaps = kind{root: "/api/v1", resource: "configmaps", template: `{apiVersion: v1, kind: ConfigMap}`}
	secrets    = kind{root: "/api/v1", resource: "secrets", template: `{apiVersion: v1, kind: Secret}`}
	leases     = kind{root: "/apis/coordination.k8s.io/v1", resource: "leases", template: `{apiVersion: coordination.k8s.io/v1, kind: Lease}`}
)

// wire is a kind, and one of the encodings that the API server accepts for it.
type wire struct {
	kind
	encoding string
}

var wires = map[string]wire{
	"custom resource":        {widgets, jsonType},
	"Deployment in JSON":     {deployments, jsonType},
	"Deployment in protobuf": {deployments, protobufType},
	"Service in JSON":        {services, jsonType},
	"Service in protobuf":    {services, protobufType},
}

// finalizer is a patch that adds the controller's own finalizer.
const finalizer = `metadata: {finalizers: [test.dev/ours]}`

// ballast is a patch that takes an object past 128 KiB, where the API server starts to use gzip.
var ballast = "metadata: {annotations: {ballast: " + strings.Repeat("x", 200<<10) + "}}"

func (k kind) in(namespace string) string {
	return k.root + "/namespaces/" + namespace + "/" + k.resource
}

func (k kind) manifest() doc { return y("%s", strings.ReplaceAll(k.template, "\t", " ")) }

// object is a stored object. Its methods act as another writer, directly at the API server.
type object struct {
	rival                          client
	kind                           kind
	name, collection, path, status string
	// created is the first version, which any edit makes stale.
	created doc
}

// create makes an object in the default namespace, from the kind's template and merge patches.
func create(t *testing.T, k kind, patches ...string) object {
	t.Helper()
	return admin(t).create("default", k, patches...)
}

func (c client) create(namespace string, k kind, patches ...string) object {
	c.t.Helper()
	manifest := k.manifest().set("metadata.name", unique("object"))
	for _, patch := range patches {
		manifest = manifest.with("%s", patch)
	}
	o := object{rival: c, kind: k, name: manifest.text("metadata.name"), collection: k.in(namespace)}
	o.path = o.collection + "/" + o.name
	o.status = o.path + "/status"
	o.created = c.post(o.collection, manifest).is(http.StatusCreated).doc()
	return o
}

// createPod makes a pod, and the service account that admission demands for it.
func createPod(t *testing.T) object {
	t.Helper()
	pods := kind{root: "/api/v1", resource: "pods", template: `{apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: a}]}}`}
	return create(t, pods, "spec: {serviceAccountName: "+strings.TrimPrefix(newAccount(t).user, "system:serviceaccount:default:")+"}")
}

func newNamespace(t *testing.T) string {
	t.Helper()
	name := unique("namespace")
	admin(t).post("/api/v1/namespaces", y(`metadata: {name: %s}`, name)).is(http.StatusCreated)
	return name
}

func (o object) read() doc {
	o.rival.t.Helper()
	return o.rival.get(o.path).ok()
}

func (o object) edit(format string, args ...any) doc {
	o.rival.t.Helper()
	return o.rival.patch(o.path, y(format, args...)).ok()
}

func (o object) editStatus(format string, args ...any) doc {
	o.rival.t.Helper()
	return o.rival.patch(o.status, doc{"status": y(format, args...)}).ok()
}

func (o object) addCondition(kind string) doc {
	o.rival.t.Helper()
	return o.rival.put(o.status, o.read().withCondition(kind)).ok()
}

// touch changes only a label, and so the resourceVersion.
func (o object) touch() doc {
	o.rival.t.Helper()
	return o.edit(`metadata: {labels: {touched: %s}}`, unique("time"))
}

// editSpec changes the spec, so that a rescue over it gets a hidden answer.
func (o object) editSpec() doc {
	o.rival.t.Helper()
	return o.edit("%s", o.kind.specEdit)
}

// staleWrite returns a stale copy with the condition Ours added. Only a label has changed since it was read,
// so every strategy but observe rescues it.
func (o object) staleWrite() doc {
	o.rival.t.Helper()
	base := o.read()
	o.touch()
	return base.withCondition("Ours")
}

// contestedWrite is like staleWrite, but the other writer adds the condition Theirs. In protobuf its rescue takes a dry run.
func (o object) contestedWrite() doc {
	o.rival.t.Helper()
	base := o.read()
	o.addCondition("Theirs")
	return base.withCondition("Ours")
}

func (o object) remove() {
	o.rival.t.Helper()
	o.rival.send(http.MethodDelete, o.path, nil).is(http.StatusOK)
}

// inV2 is a gadget's path in its other API version.
func inV2(path string) string { return strings.Replace(path, "/v1/", "/v2/", 1) }
