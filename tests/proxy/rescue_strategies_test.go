package proxy

import (
	"fmt"
	"net/http"
	"testing"

	"restatus.dev/tests/rig"
)

func TestEveryMergeExampleHoldsThroughTheRealServer(t *testing.T) {
	examples := try(parse([]byte(`{"all":` + readFile(t, "../cases.json") + "}")))(t).list("all")
	if len(examples) == 0 {
		t.Fatal("cases.json has no examples")
	}
	strategies := map[string]string{}
	for _, name := range []string{"observe", "strict", "safe", "disjoint", "merge", "overwrite"} {
		strategies[name] = name
	}
	each(t, strategies, func(t *testing.T, strategy string) {
		proxy := start(t, "--strategy", strategy)
		for _, example := range examples {
			t.Run(example.text("name"), func(t *testing.T) {
				checkExample(t, sidecar{proxy.Proxy, connect(t, proxy.Config())}, strategy, example)
			})
		}
	})
}

// underDisjoint is what an example must give under disjoint, which cases.json leaves out. It differs
// from safe only where theirs changed state.
func underDisjoint(example doc) any {
	if example.text("expect.safe.returned") != "state_changed" {
		return example.at("expect.safe")
	}
	switch example.text("name") {
	case "writers that own separate fields", "large integers keep every digit":
		return example.at("expect.merge")
	case "separate fields can still count one thing twice":
		return y(`returned: own_write_unseen`)
	}
	return y(`returned: collision`)
}

func checkExample(t *testing.T, s sidecar, strategy string, example doc) {
	o := create(t, widgets)
	current := o.created
	reach := func(generation string, writer client, status any) {
		for current.text("metadata.generation") != generation {
			current = o.edit(`spec: {size: %s}`, unique("size"))
		}
		current = writer.put(o.status, current.set("status", status)).ok()
	}
	reach(example.text("base_generation"), o.rival, example["base"])
	base, writer := current, o.rival
	if example["own_write"] == true {
		writer = s.client
	}
	reach(example.text("generation"), writer, example["theirs"])
	theirs := o.touch()

	expect := example.set("expect.observe.returned", "observe").set("expect.overwrite.rescued", example["ours"])
	expect = expect.set("expect.disjoint", underDisjoint(example))
	needs := "overwrite"
	for _, milder := range []string{"merge", "disjoint", "safe", "strict"} {
		if expect.at("expect."+milder+".rescued") != nil {
			needs = milder
		}
	}
	before := s.metric("restatus_conflicts_total", "needs="+needs)

	ours := base.set("status", example["ours"])
	answer := s.put(o.status, ours)
	stored := o.read()
	if reason := expect.text("expect." + strategy + ".returned"); reason == "" {
		shown := stored
		if base.text("spec") != theirs.text("spec") {
			shown = base
		}
		equal(t, "the answer's version", answer.rescued().version(), shown.version())
		equal(t, "status", plain(stored["status"]), plain(expect.at("expect."+strategy+".rescued")))
		equal(t, "spec", stored["spec"], theirs["spec"])
		equal(t, "labels", stored.at("metadata.labels"), theirs.at("metadata.labels"))
	} else {
		if strategy != "observe" {
			answer.returned(reason)
		}
		equal(t, "the 409", string(answer.is(http.StatusConflict).body), string(o.rival.put(o.status, ours).body))
		equal(t, "the stored object", stored, theirs)
	}
	s.counts(before+1, "restatus_conflicts_total", "needs="+needs)
}

func TestMergeJoinsAListByTheKeysOfItsSchema(t *testing.T) {
	t.Parallel()
	s, o := start(t, "--strategy", "merge"), create(t, gadgets)
	base := o.editStatus(`ports: [{name: a, state: up}, {name: b, state: up}]`)
	o.editStatus(`ports: [{name: a, state: down}, {name: b, state: up}, {name: c, state: up}]`)

	s.put(o.status, base.with(`status: {ports: [{name: a, state: lost}, {name: b, state: up}]}`)).returned("collision")
	s.put(o.status, base.with(`status: {ports: [{name: a, state: up}, {name: d, state: up}]}`)).rescued()
	o.read().has(t, `status: {ports: [{name: a, state: down}, {name: c, state: up}, {name: d, state: up}]}`)
}

func TestStrictTreatsASpecEditAsALockOnAKindWithoutAGeneration(t *testing.T) {
	each(t, encodings, func(t *testing.T, encoding string) {
		caller, o := start(t, "--strategy", "strict").speaking(encoding), create(t, services)
		caller.put(o.status, o.staleWrite()).rescued()
		base := o.read()
		o.edit("%s", services.specEdit)
		caller.put(o.status, base.withCondition("Late")).returned("generation_changed")
	})
}

func TestARuleSetsTheStrategyOfOneResource(t *testing.T) {
	each(t, map[string]rig.ProxyOptions{
		"flags":       {Args: []string{"--strategy", "strict", "--rule", "widgets.proxy.test=merge", "--rule", "services=overwrite", "--rule", "gadgets.other.test=merge"}},
		"environment": {Env: []string{"RESTATUS_STRATEGY=strict", "RESTATUS_RULE=widgets.proxy.test=merge,services=overwrite"}},
	}, func(t *testing.T, options rig.ProxyOptions) {
		options.Upstream = cluster.Admin()
		s, widget, gadget, service := startWith(t, options), create(t, widgets), create(t, gadgets), create(t, services)
		widget.editStatus(`theirs: 1`)
		gadget.editStatus(`theirs: 1`)
		service.addCondition("Theirs")

		s.put(widget.status, widget.created.with(`status: {ours: 1}`)).rescued()
		widget.read().has(t, `status: {ours: 1, theirs: 1}`)
		s.put(gadget.status, gadget.created.with(`status: {ours: 1}`)).returned("status_changed")
		s.put(service.status, service.created.withCondition("Ours")).rescued()
		equal(t, "conditions", service.read().conditions(), "Ours")
	})
}

func TestKindsThatCountWithTheirStatusStayStrictUnlessARuleNamesThem(t *testing.T) {
	type counting struct {
		kind
		rule, ours, theirs string
	}
	each(t, map[string]counting{
		"PodDisruptionBudget": {
			kind{root: "/apis/policy/v1", resource: "poddisruptionbudgets", template: `{apiVersion: policy/v1, kind: PodDisruptionBudget}`},
			"poddisruptionbudgets.policy", `currentHealthy: 1`, `expectedPods: 2`,
		},
		"ResourceQuota": {
			kind{root: "/api/v1", resource: "resourcequotas", template: `{apiVersion: v1, kind: ResourceQuota}`},
			"resourcequotas", `used: {pods: "1"}`, `used: {secrets: "1"}`,
		},
		"Job": {
			kind{root: "/apis/batch/v1", resource: "jobs", template: `{apiVersion: batch/v1, kind: Job,
				spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}`},
			"jobs.batch", `active: 1`, `failed: 1`,
		},
	}, func(t *testing.T, c counting) {
		o := admin(t).create(newNamespace(t), c.kind)
		o.editStatus("%s", c.theirs)
		ours := o.created.with(`status: {%s}`, c.ours)
		for _, strategy := range []string{"safe", "merge", "overwrite"} {
			start(t, "--strategy", strategy).put(o.status, ours).returned("status_changed")
		}
		start(t, "--rule", fmt.Sprint(c.rule, "=merge")).put(o.status, ours).rescued()
		o.read().has(t, `status: {%s}`, c.ours)
		o.read().has(t, `status: {%s}`, c.theirs)

		base := o.read()
		o.touch()
		start(t, "--strategy", "observe").put(o.status, base).is(http.StatusConflict)
		start(t).put(o.status, base).rescued()
	})
}

func TestOverwriteNeedsNoBaseAndThenLeavesMetadataAlone(t *testing.T) {
	each(t, encodings, func(t *testing.T, encoding string) {
		s, tap := startTapped(t, "--strategy", "overwrite")
		tap.on(readBase, func(e exchange) { e.fail(http.StatusForbidden) })
		o := create(t, services)
		o.addCondition("Theirs")
		o.edit(`metadata: {annotations: {theirs: a}}`)

		s.speaking(encoding).put(o.status, o.created.withCondition("Ours").with(`metadata: {annotations: {ours: a}}`)).rescued()
		equal(t, "conditions", o.read().conditions(), "Ours")
		o.read().has(t, `metadata: {annotations: {theirs: a, ours: null}}`)
	})
}

// Not every supported server has ResourceClaims, so this asks the proxy what it applied.
func TestClaimsAndSigningRequestsStayStrictToo(t *testing.T) {
	each(t, map[string]string{
		"ResourceClaim":             "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims",
		"CertificateSigningRequest": "/apis/certificates.k8s.io/v1/certificatesigningrequests",
	}, func(t *testing.T, collection string) {
		s := startBefore(t, serve(t, alwaysConflict), "--strategy", "overwrite")
		s.put(collection+"/a/status", y(`metadata: {resourceVersion: "1"}`)).is(http.StatusConflict)
		s.counts(1, "restatus_conflicts_total")
		s.reportJSON().list("resources")[0].has(t, `strategy: strict`)
	})
}

func TestOnlyStrictReturnsAStatusOnceDeletionHasBegun(t *testing.T) {
	t.Parallel()
	o := create(t, widgets, finalizer)
	o.remove()
	start(t, "--strategy", "strict").put(o.status, o.created.with(`status: {id: 1}`)).returned("deleting")
	start(t).put(o.status, o.created.with(`status: {id: 1}`)).rescued()
}

// Python and Node spell the times that they read in their own way.
func TestATimeThatIsOnlySpelledDifferentlyIsNoChange(t *testing.T) {
	each(t, map[string]string{"Python": "2026-01-01T00:00:00+00:00", "Node": "2026-01-01T00:00:00.000Z"}, func(t *testing.T, spelling string) {
		o := create(t, services)
		base := o.addCondition("Shared")
		condition := base.list("status.conditions")[0]
		o.rival.put(o.status, base.set("status.conditions", []any{condition.set("message", "theirs")})).ok()
		ours := base.set("status.conditions", []any{condition.set("lastTransitionTime", spelling)}).withCondition("Ours")
		start(t).put(o.status, ours).rescued()
		equal(t, "their message", o.read().list("status.conditions")[0].text("message"), "theirs")
	})
}
