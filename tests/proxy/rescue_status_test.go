package proxy

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

func TestAConflictIsRescuedAndBothWritesStay(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		s := start(t)
		for _, size := range []string{"{}", ballast} {
			for _, protocol := range protocols {
				o := create(t, w.kind, size)
				o.edit("%s", w.specEdit)
				o.addCondition("Theirs")
				ours := o.created.withCondition("Ours")
				o.rival.speaking(w.encoding).put(o.status, ours).is(http.StatusConflict)

				answer := protocol(s.speaking(w.encoding)).put(o.status, ours)
				equal(t, "Content-Type", answer.Header.Get("Content-Type"), w.encoding)
				equal(t, "conditions in the answer", answer.rescued().conditions(), "Ours")
				stored := o.read()
				equal(t, "stored conditions", stored.conditions(), "Theirs,Ours")
				equal(t, "version", answer.doc().version(), o.created.version())
				stored.has(t, "%s", w.specEdit)
			}
		}
	})
}

func TestTypedClientGoIsRescuedInProtobuf(t *testing.T) {
	t.Parallel()
	s, tap := startTapped(t)
	o := create(t, deployments)
	api := kubernetes.NewForConfigOrDie(s.Config()).AppsV1().Deployments("default")
	ours := try(api.Get(patient(t), o.name, metav1.GetOptions{}))(t)
	ours.Status = appsv1.DeploymentStatus{ObservedGeneration: 1, Replicas: 1, ReadyReplicas: 1}
	o.edit("%s", deployments.specEdit)
	o.addCondition("Theirs")

	_, err := cluster.Client.AppsV1().Deployments("default").UpdateStatus(patient(t), ours, metav1.UpdateOptions{})
	equal(t, "a conflict without the proxy", apierrors.IsConflict(err), true)
	written := try(api.UpdateStatus(patient(t), ours, metav1.UpdateOptions{}))(t)

	equal(t, "what client-go sent", tap.requests(firstWrite)[0].Header.Get("Content-Type"), protobufType)
	equal(t, "version", written.ResourceVersion, ours.ResourceVersion)
	equal(t, "replicas in the answer", *written.Spec.Replicas, 1)
	equal(t, "conditions", o.read().conditions(), "Theirs")
	o.read().has(t, `{spec: {replicas: 2}, status: {observedGeneration: 1, replicas: 1, readyReplicas: 1}}`)
}

func TestAReadinessGateIsSetBesideTheKubeletsConditions(t *testing.T) {
	each(t, encodings, func(t *testing.T, encoding string) {
		o, caller := createPod(t), start(t).speaking(encoding)
		o.addCondition("PodScheduled")
		caller.put(o.status, o.created.withCondition("Gate")).rescued()
		equal(t, "conditions", o.read().conditions(), "PodScheduled,Gate")

		base := o.read()
		o.editStatus(`{phase: Running, podIP: 10.0.0.1}`)
		caller.put(o.status, base.withCondition("Late")).returned("state_changed")
	})
}

func TestAnObjectOutsideNamespacesIsRescued(t *testing.T) {
	each(t, encodings, func(t *testing.T, encoding string) {
		caller := start(t).speaking(encoding)
		node := unique("node")
		admin(t).post("/api/v1/nodes", y(`metadata: {name: %s}`, node)).is(http.StatusCreated)
		for _, path := range []string{"/api/v1/nodes/" + node, "/api/v1/namespaces/" + newNamespace(t)} {
			o := object{rival: admin(t), path: path, status: path + "/status"}
			caller.put(o.status, o.staleWrite()).rescued()
			equal(t, "conditions of "+path, o.read().conditions(), "Ours")
		}
	})
}

func TestANameThatIsEscapedInThePathIsRescued(t *testing.T) {
	t.Parallel()
	o := create(t, widgets)
	start(t).put(o.collection+"/"+strings.ReplaceAll(o.name, "-", "%2D")+"/status", o.staleWrite()).rescued()
	equal(t, "conditions", o.read().conditions(), "Ours")
}

func TestWhatIsWrittenKeepsItsExactValue(t *testing.T) {
	t.Parallel()
	const values = `{"big":9007199254740993,"float":0.30000000000000004,"list":[null,{},[]],"null":null,"text":"\u0000é\"\\ 😀"}`
	s, direct, o := start(t), create(t, widgets), create(t, widgets)
	want := direct.rival.put(direct.status, direct.created.set("status", json.RawMessage(values))).ok()["status"]
	o.rival.send(http.MethodPut, o.path, o.created.set("spec", json.RawMessage(values)).json()).ok()

	s.put(o.status, o.created.set("status", json.RawMessage(values))).rescued()
	equal(t, "status", o.read()["status"], want)
	equal(t, "spec", o.read()["spec"], want)
}

func TestTheRetryKeepsTheCallersQueryAndAccept(t *testing.T) {
	t.Parallel()
	s, tap := startTapped(t)
	o := create(t, services)
	const query = "fieldManager=a%20b%26c&fieldValidation=Strict&timeout=30s"
	answer := s.with("Accept", protobufType).put(o.status+"?"+query, o.staleWrite())

	equal(t, "conditions", answer.rescued().conditions(), "Ours")
	equal(t, "Content-Type", answer.Header.Get("Content-Type"), protobufType)
	equal(t, "query", tap.requests(retry)[0].URL.RawQuery, query)
	contains(t, o.read().text("metadata.managedFields"), "manager:a b&c", "manager:rival")
}

func TestADryRunIsRescuedAndStoresNothing(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		o := create(t, w.kind)
		o.editSpec()
		theirs := o.addCondition("Theirs")
		caller := start(t).speaking(w.encoding)
		answer := caller.put(o.status+"?dryRun=All", o.created.withCondition("Ours")).rescued()
		equal(t, "conditions in the answer", answer.conditions(), "Ours")
		equal(t, "the stored object", o.read(), theirs)

		// If that answer were taken for a base, its condition would count as stored already.
		caller.put(o.status, answer).rescued()
		equal(t, "conditions", o.read().conditions(), "Theirs,Ours")
	})
}

func TestASecondConflictIsMergedAgainstTheSameBase(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		s, tap := startTapped(t)
		o := create(t, w.kind)
		o.addCondition("First")
		tap.on(retry, func(e exchange) {
			tap.on(retry, nil)
			o.addCondition("Second")
			e.forward()
		})
		s.speaking(w.encoding).put(o.status, o.created.withCondition("Ours")).rescued()
		equal(t, "conditions", o.read().conditions(), "First,Second,Ours")
		s.counts(2, "restatus_rescue_attempts_sum")
	})
}

func TestAWriteUnderAPathPrefixIsRescuedThere(t *testing.T) {
	each(t, map[string]string{
		"workspace":     "/clusters/root:team",
		"control plane": "/apis/tenancy.test/v1/projects/p/control-plane",
	}, func(t *testing.T, prefix string) {
		tap := newTap(t, prefix)
		s := startBefore(t, tap.config)
		for _, k := range []kind{widgets, services} {
			o := create(t, k)
			s.under(prefix).put(o.status, o.staleWrite()).rescued()
			s.counts(1, "restatus_conflicts_total", "resource="+k.resource, "outcome=rescued")
		}
		for _, request := range tap.requests() {
			contains(t, request.URL.Path, prefix+"/api")
		}
	})
}
