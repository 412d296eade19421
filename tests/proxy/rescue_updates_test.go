package proxy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"restatus.dev/tests/rig"
)

func TestEveryUpdateExampleHoldsThroughTheRealServer(t *testing.T) {
	examples := try(parse([]byte(`{"all":` + readFile(t, "../update-cases.json") + "}")))(t).list("all")
	if len(examples) == 0 {
		t.Fatal("update-cases.json has no examples")
	}
	each(t, map[string]string{"safe": "safe", "disjoint": "disjoint"}, func(t *testing.T, strategy string) {
		proxy := start(t, everyScope, "--strategy", strategy)
		for _, example := range examples {
			t.Run(example.text("name"), func(t *testing.T) {
				checkUpdateExample(t, connect(t, proxy.Config()), example, asDoc(example.at("expect."+strategy)))
			})
		}
	})
}

func checkUpdateExample(t *testing.T, caller client, example, expect doc) {
	o := create(t, widgets, `spec: {size: null}`, string(asDoc(example["base"]).json()))
	base := o.rival.patch(o.status, doc{"status": example.at("base.status")}).ok()
	writer := o.rival
	if example["own_write"] == true {
		writer = caller
	}
	for _, step := range example["theirs"].([]any) {
		switch patch := asDoc(step); {
		case step == "DELETE":
			o.remove()
		case patch["status"] != nil:
			writer.patch(o.status, patch).ok()
		default:
			writer.patch(o.path, patch).ok()
		}
	}
	theirs := o.read()

	method, subresource, _ := strings.Cut(example.text("request"), " ")
	send := func(c client) reply {
		if method == http.MethodPatch {
			return c.patch(o.path+subresource, asDoc(example["ours"]).withVersionOf(base))
		}
		return c.put(o.path+subresource, base.merged(asDoc(example["ours"])))
	}
	original := send(o.rival).is(http.StatusConflict)
	if reason := expect.text("returned"); reason != "" {
		equal(t, "the 409", send(caller).returned(reason).body, original.body)
		equal(t, "the stored object", o.read(), theirs)
		return
	}
	if answer := send(caller).rescued(); answer.version() == base.version() {
		answer.has(t, "%s", asDoc(example["ours"]).json())
	} else {
		equal(t, "the answer", plain(answer.unmarked()), plain(o.read()))
	}
	o.read().has(t, "%s", asDoc(expect["rescued"]).json())
}

func TestAnUpdateIsRescuedAndBothWritesStay(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		s := start(t, "--rescue", "updates")
		for _, caller := range []client{s.speaking(w.encoding), s.speaking(w.encoding).with("Accept", w.encoding+", */*")} {
			o := create(t, w.kind)
			o.edit("%s", w.specEdit)
			answer := caller.put(o.path, o.created.with(finalizer)).rescued()
			equal(t, "the answer", plain(answer.unmarked()), plain(o.created.with(finalizer)))
			o.read().has(t, finalizer)
			o.read().has(t, "%s", w.specEdit)

			// Controllers often send a child with no status at all.
			o = create(t, w.kind, ballast)
			base := o.addCondition("Old")
			o.addCondition("Theirs")
			answer = caller.put(o.path, base.with("%s", w.specEdit).set("status", nil)).rescued()
			stored := o.read()
			stored.has(t, "%s", w.specEdit)
			answer.isTrue(o)
			equal(t, "conditions", stored.conditions(), "Old,Theirs")
		}
		s.counts(4, "restatus_update_conflicts_total", "resource="+w.resource, "verb=update", "outcome=rescued", "needs=safe")
		equal(t, "409s that reached the controller", s.metric("restatus_other_conflicts_total"), 0)
	})
}

func TestDisjointMergesASpecByFieldAndByListKey(t *testing.T) {
	each(t, encodings, func(t *testing.T, encoding string) {
		containers := func(a, b string) string {
			return `spec: {template: {spec: {containers: [{name: a, image: ` + a + `}, {name: b, image: ` + b + `}]}}}`
		}
		o := create(t, deployments, containers("old", "old"))
		o.edit("%s", containers("theirs", "old"))
		ours := o.created.with("%s", containers("old", "ours")).with(`spec: {replicas: 3}`)

		start(t, everyScope).speaking(encoding).put(o.path, ours).returned("collision")
		answer := start(t, everyScope, "--strategy=disjoint").speaking(encoding).put(o.path, ours).rescued()
		images := func(d doc) string {
			list := d.list("spec.template.spec.containers")
			return list[0].text("image") + "," + list[1].text("image") + "," + d.text("spec.replicas") + "," + d.text("metadata.generation")
		}
		equal(t, "the answer's images, replicas and generation", images(answer), "old,ours,3,2")
		equal(t, "the stored ones", images(o.read()), "theirs,ours,3,3")
	})
}

func TestWithoutAStatusSubresourceAnUpdateMergesItsStatus(t *testing.T) {
	t.Parallel()
	s, o := start(t, everyScope), create(t, gizmos, `status: {count: 1}`)
	o.rival.put(o.path, o.created.withCondition("Theirs")).ok()
	s.put(o.path, o.created.withCondition("Ours")).rescued().isTrue(o)
	equal(t, "conditions", o.read().conditions(), "Theirs,Ours")

	base := o.read()
	o.edit(`status: {count: 2}`)
	s.put(o.path, base.with(`status: {count: 2}`)).returned("state_changed")
	s.put(o.path, base.with(finalizer)).rescued()
	o.read().has(t, `status: {count: 2}`)
}

func TestARetryKeepsTheOtherWritersManagedFields(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		o := create(t, w.kind)
		o.rival.with("User-Agent", "labeller/1.0").patch(o.path, y(`metadata: {labels: {a: b}}`)).ok()
		start(t, everyScope).speaking(w.encoding).put(o.path, o.created.with(finalizer)).rescued()
		contains(t, o.read().text("metadata.managedFields"), "manager:labeller", "manager:controller", "manager:rival")
	})
}

// Cluster API hands fields over to another manager in this way.
func TestAWriteThatRewritesManagedFieldsIsReturned(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		caller := start(t, everyScope, "--strategy=overwrite").speaking(w.encoding)
		for _, edit := range []string{w.specEdit, `metadata: {labels: {a: b}}`} {
			o := create(t, w.kind)
			theirs := o.edit("%s", edit)
			renamed := []any{o.created.list("metadata.managedFields")[0].set("manager", "heir")}
			for _, entries := range [][]any{renamed, {doc{}}} {
				caller.put(o.path, o.created.set("metadata.managedFields", entries)).returned("collision")
				caller.patch(o.path, doc{}.set("metadata.managedFields", entries).withVersionOf(o.created)).returned("collision")
			}
			equal(t, "the stored object", o.read(), theirs)
			// A cache that strips them means no change.
			caller.put(o.path, o.created.with(finalizer).with(`metadata: {managedFields: null}`)).rescued()
		}
	})
}

func TestAnEditThatOnlyChangesTheSpellingIsNotUndone(t *testing.T) {
	long := strings.Repeat(`{"name":"filler"},`, 200)
	wide := `"ballast":"` + strings.Repeat("x", 4096) + `",`
	each(t, map[string][2]string{
		"a null is added":       {`{"a":1}`, `{"a":1,"b":null}`},
		"a null is removed":     {`{"a":1,"b":null}`, `{"a":1}`},
		"a time gets a zone":    {`{"at":"2026-01-01T09:00:00Z"}`, `{"at":"2026-01-01T10:00:00+01:00"}`},
		"a null in a long list": {`{"list":[` + long + `{}]}`, `{"list":[` + long + `{"b":null}]}`},
		"a time in a large map": {`{` + wide + `"at":"2026-01-01T09:00:00Z"}`, `{` + wide + `"at":"2026-01-01T10:00:00+01:00"}`},
	}, func(t *testing.T, edit [2]string) {
		for strategy, outcome := range map[string]string{"strict": "returned; reason=object_changed", "disjoint": "rescued"} {
			s := start(t, everyScope, "--strategy", strategy)
			// A gizmo's status is written with the rest of it.
			for _, part := range []string{"spec", "status"} {
				for _, change := range []string{finalizer, part + `: {ours: 1}`} {
					o := create(t, gizmos)
					base := o.rival.put(o.path, o.created.set(part, json.RawMessage(edit[0]))).ok()
					theirs := o.rival.put(o.path, base.set(part, json.RawMessage(edit[1]))).ok()
					equal(t, "outcome", s.put(o.path, base.with("%s", change)).outcome(), outcome)
					equal(t, strategy+": the "+part, asDoc(o.read()[part]).with(`ours: null`), asDoc(theirs[part]))
				}
			}
		}
	})
}

func TestAnUpdateThatTakesCrossplanesLockIsNeverRescued(t *testing.T) {
	t.Parallel()
	const pending = `metadata: {annotations: {crossplane.io/external-create-pending: "%s"}}`
	s, o := start(t, everyScope, "--rule", "widgets=disjoint"), create(t, widgets, fmt.Sprintf(pending, "earlier"))
	o.touch()
	s.put(o.path, o.created.with(pending, "now")).returned("lock")
	s.patch(o.path, y(pending, "now").withVersionOf(o.created)).returned("lock")
	// The annotation stays on the object for good, and an update that only carries it takes no lock.
	s.put(o.path, o.created.with(finalizer)).rescued()
	s.counts(3, "restatus_update_conflicts_total")
	contains(t, s.reportJSON().list("resources")[0].text("held_back"), "external-create-pending", "creating the external resource twice")
}

func TestResourcesThatServeAsLocksStayStrictUnlessARuleNamesThem(t *testing.T) {
	endpoints := kind{root: "/api/v1", resource: "endpoints", template: `{apiVersion: v1, kind: Endpoints}`}
	each(t, map[string]kind{"ConfigMap": configMaps, "Secret": secrets, "Endpoints": endpoints}, func(t *testing.T, k kind) {
		for _, encoding := range encodings {
			o := create(t, k)
			o.touch()
			ours := o.created.with(`metadata: {annotations: {leader: ours}}`)
			start(t, everyScope, "--strategy=overwrite").speaking(encoding).put(o.path, ours).returned("object_changed")
			start(t, everyScope, "--rule", k.resource+"=safe").speaking(encoding).put(o.path, ours).rescued().isTrue(o)
		}
	})
}

func TestALeaseIsNeverRetriedOrExplained(t *testing.T) {
	t.Parallel()
	s, tap := startTapped(t, everyScope, "--rule", "leases=overwrite")
	o := create(t, leases)
	o.touch()
	s.put(o.path, o.created.with(`spec: {holderIdentity: ours}`)).is(http.StatusConflict)
	s.patch(o.path, y(`spec: {holderIdentity: ours}`).withVersionOf(o.created)).is(http.StatusConflict)
	s.counts(2, "restatus_other_conflicts_total", "resource=leases")
	equal(t, "requests", len(tap.requests()), 2)
	equal(t, "conflicts explained", s.metric("restatus_update_conflicts_total"), 0)
}

func TestOnlyTheNamedScopesAreRetried(t *testing.T) {
	type scopes struct {
		options rig.ProxyOptions
		want    string
	}
	each(t, map[string]scopes{
		"by default":      {rig.ProxyOptions{}, "status"},
		"updates":         {rig.ProxyOptions{Args: []string{"--rescue", "updates"}}, "update"},
		"a repeated flag": {rig.ProxyOptions{Args: []string{"--rescue", "status", "--rescue", "patches"}}, "status,patch,status patch"},
		"the environment": {rig.ProxyOptions{Env: []string{"RESTATUS_RESCUE=status, updates"}}, "status,update"},
	}, func(t *testing.T, c scopes) {
		c.options.Upstream = cluster.Admin()
		s := startWith(t, c.options)
		var rescued []string
		try := func(name string, send func(object, doc) reply) {
			o := create(t, widgets)
			if answer := send(o, o.staleWrite().with(finalizer)); answer.outcome() == "rescued" {
				rescued = append(rescued, name)
			} else {
				answer.returned("not_enabled")
			}
		}
		try("status", func(o object, d doc) reply { return s.put(o.status, d) })
		try("update", func(o object, d doc) reply { return s.put(o.path, d) })
		try("patch", func(o object, d doc) reply { return s.patch(o.path, y(finalizer).withVersionOf(d)) })
		try("status patch", func(o object, d doc) reply { return s.patch(o.status, y(`status: {a: 1}`).withVersionOf(d)) })
		equal(t, "what was rescued", strings.Join(rescued, ","), c.want)
	})
}

func TestABadScopeEndsTheStartWithAMessage(t *testing.T) {
	each(t, map[string]string{"a misspelling": "status,update", "nothing": ""}, func(t *testing.T, value string) {
		code, output := finish(t, restatus(t, "proxy", "--kubeconfig", cluster.Kubeconfig, "--rescue", value))
		equal(t, "exit code", code, 2)
		contains(t, output, "--rescue", value, "status, updates and patches")
	})
}
