package proxy

import (
	"net/http"
	"strings"
	"testing"
)

// rescuedOver sends a status write that conflicts with another writer's edit, and returns the rescued answer.
func rescuedOver(caller client, o object, edit string) doc {
	caller.t.Helper()
	ours := o.read().withCondition("Ours")
	o.edit("%s", edit)
	return caller.put(o.status, ours).rescued()
}

func TestAControllerKeepsWritingFromEachAnswer(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		s := start(t)
		for _, caller := range []client{s.speaking(w.encoding), s.speaking(w.encoding).with("Accept", w.encoding+", */*")} {
			o := create(t, w.kind, ballast)
			o.edit("%s", w.specEdit)
			o.addCondition("Theirs")
			held := caller.put(o.status, o.created.withCondition("Working")).rescued()
			// This write removes the condition that the first one added. Only the remembered answer shows that as a change.
			held = caller.put(o.status, held.set("status.conditions", nil).withCondition("Done")).rescued()
			o.touch()
			held = caller.put(o.path, held.with(finalizer)).rescued()
			held.has(t, finalizer)
			held = caller.put(o.status, held.withCondition("Last")).rescued()

			equal(t, "the last answer's version", held.version(), o.created.version())
			equal(t, "the last answer's generation", held.text("metadata.generation"), o.created.text("metadata.generation"))
			equal(t, "the last answer's spec", plain(held["spec"]), plain(o.created["spec"]))
			stored := o.read()
			equal(t, "conditions", stored.conditions(), "Theirs,Done,Last")
			stored.has(t, "%s", w.specEdit)
			stored.has(t, finalizer)
			contains(t, stored.text("metadata.labels"), "touched")
			lacks(t, string(stored.json()), "selfLink", "restatus=")
		}
		equal(t, "follow-ups refused", s.metric("restatus_stale_writes_refused_total"), 0)
	})
}

func TestTheMarkerIsNotStoredWithACurrentVersionOrInANewObject(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		caller, o := start(t).speaking(w.encoding), create(t, w.kind)
		link := rescuedOver(caller, o, w.specEdit).text("metadata.selfLink")
		contains(t, link, "restatus=")
		caller.put(o.path, o.read().with(finalizer).set("metadata.selfLink", link)).ok()
		caller.put(o.status, o.read().withCondition("Next").set("metadata.selfLink", link)).ok()
		copied := create(t, w.kind, `metadata: {selfLink: "`+link+`"}`)
		lacks(t, string(o.read().json())+string(copied.read().json()), "selfLink", "restatus=")
	})
}

func TestAFollowUpIsReturnedWhenItClashesWithWhatWasSteppedOver(t *testing.T) {
	type clash struct{ base, theirs, ours, reason string }
	each(t, map[string]clash{
		"both change the spec": {`{}`, `spec: {size: 500}`, `spec: {colour: red}`, "collision"},
		"a finalizer goes":     {finalizer, `spec: {size: 500}`, `metadata: {finalizers: null}`, "finalizer"},
	}, func(t *testing.T, c clash) {
		s, o := start(t), create(t, widgets, c.base)
		ours := rescuedOver(s.client, o, c.theirs).with("%s", c.ours)
		theirs := o.read()
		equal(t, "the 409", s.put(o.path, ours).returned(c.reason).body, o.rival.put(o.path, ours).body)
		equal(t, "the stored object", o.read(), theirs)
		s.counts(1, "restatus_stale_writes_refused_total", "resource=widgets")
		s.counts(1, "restatus_other_conflicts_total", "verb=update")
	})
}

func TestASecondWriteFromOneAnswerLacksTheFirst(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets)
	answer := rescuedOver(s.client, o, widgets.specEdit)
	s.put(o.status, answer.withCondition("First")).rescued()
	s.put(o.status, answer.withCondition("First")).returned("collision")
	s.put(o.status, answer.withCondition("Second")).returned("own_write_unseen")
	s.put(o.path, answer.with(finalizer)).returned("own_write_unseen")
}

// The answer lacks the caller's own label, so the update may be meant to remove that label.
func TestAnUpdateDoesNotFollowARescueOverTheCallersOwnEdit(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets)
	s.patch(o.path, y(`metadata: {labels: {ours: a}}`)).ok()
	o.editSpec()
	answer := s.put(o.status, o.created.withCondition("Ours")).rescued()
	answer = s.put(o.status, answer.withCondition("Next")).rescued()
	s.put(o.path, answer.with(finalizer)).returned("own_write_unseen")
}

func TestAPatchOfTheDifferenceAcrossARescueIsAFollowUp(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, services)
	link := rescuedOver(s.client, o, `{metadata: {finalizers: [test.dev/theirs]}, spec: {selector: {app: new}}}`).text("metadata.selfLink")
	patch := y(finalizer).set("metadata.selfLink", link)

	s.with("Content-Type", "application/strategic-merge-patch+json").send(http.MethodPatch, o.path, patch.json()).is(http.StatusConflict)
	operations := `[{"op":"add","path":"/metadata/finalizers","value":["test.dev/ours"]},{"op":"add","path":"/metadata/selfLink","value":"` + link + `"}]`
	s.with("Content-Type", "application/json-patch+json").send(http.MethodPatch, o.path, []byte(operations)).is(http.StatusConflict)
	s.patch(o.path, patch).rescued().has(t, finalizer)
	o.read().has(t, `metadata: {finalizers: [test.dev/theirs, test.dev/ours]}`)
}

func TestAMarkerIsValidOnlyForItsObjectCallerAndVersion(t *testing.T) {
	// Each takes a valid answer, and sends an update that is not a follow-up of it.
	each(t, map[string]func(sidecar, object, doc) reply{
		"another User-Agent": func(s sidecar, o object, d doc) reply { return s.with("User-Agent", "another/1.0").put(o.path, d) },
		"other credentials": func(s sidecar, o object, d doc) reply {
			return s.with("Authorization", "Bearer "+cluster.Admin().BearerToken).put(o.path, d)
		},
		"an impersonated user": func(s sidecar, o object, d doc) reply {
			return s.with("Impersonate-User", "jane").with("Impersonate-Group", "system:masters").put(o.path, d)
		},
		"another API version": func(s sidecar, o object, d doc) reply {
			return s.put(inV2(o.path), d.set("apiVersion", "proxy.test/v2"))
		},
		"another resourceVersion": func(s sidecar, o object, d doc) reply {
			newer := o.read()
			o.touch()
			return s.put(o.path, d.withVersionOf(newer))
		},
		"another object": func(s sidecar, _ object, d doc) reply {
			other := create(s.t, gadgets)
			return s.put(other.path, other.created.withVersionOf(d).set("metadata.selfLink", d.at("metadata.selfLink")))
		},
		"a made-up token": func(s sidecar, o object, d doc) reply {
			return s.put(o.path, d.set("metadata.selfLink", o.path+"?restatus=7&resourceVersion="+d.version()))
		},
		"after a restart": func(s sidecar, o object, d doc) reply {
			s.restart()
			return s.put(o.path, d)
		},
		"after larger answers took its room": func(s sidecar, o object, d doc) reply {
			large := create(s.t, widgets, "spec: {ballast: "+strings.Repeat("x", 1<<20)+"}")
			defer large.remove()
			for range 8 {
				stale := large.read()
				large.edit(`spec: {size: %s}`, unique("size"))
				s.put(large.status, stale.set("status", doc{"step": unique("step")})).rescued()
			}
			return s.put(o.path, d)
		},
	}, func(t *testing.T, update func(sidecar, object, doc) reply) {
		s, o := start(t), create(t, gadgets)
		update(s, o, rescuedOver(s.client, o, gadgets.specEdit).with(finalizer)).returned("not_enabled")
		o.read().has(t, `metadata: {finalizers: null}`)
	})
}

func TestAFollowUpDoesNotReachARecreatedObject(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets)
	answer := rescuedOver(s.client, o, widgets.specEdit).with(`metadata: {uid: null}`)
	o.remove()
	successor := create(t, widgets, "metadata: {name: "+o.name+"}")
	s.put(o.path, answer.with(finalizer)).returned("recreated")
	s.put(o.status, answer.withCondition("Next")).returned("recreated")
	equal(t, "the new object", successor.read(), successor.created)
}

// If restatus compared this write with the stored version that the answer names, it would not see
// that the write removes what the first one added.
func TestAWriteFromAForgottenAnswerIsReturned(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, services)
	o.editSpec()
	answer := s.put(o.status, o.created.withCondition("Lock").with(`metadata: {annotations: {busy: a}}`)).rescued()
	s.with("User-Agent", "another/1.0").put(o.status, answer.set("status.conditions", nil).withCondition("Done")).returned("no_base")

	done := answer.with(`metadata: {annotations: null}`).withCondition("Done")
	s.put(o.status, done.unmarked()).is(http.StatusConflict)
	s.restart()
	s.put(o.status, done).returned("no_base")
}

func TestADryRunDoesNotEndAChainOfFollowUps(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		caller, o := start(t).speaking(w.encoding), create(t, w.kind)
		tried := caller.put(o.path+"?dryRun=All", rescuedOver(caller, o, w.specEdit).with(finalizer)).rescued()
		o.read().has(t, `metadata: {finalizers: null}`)
		caller.put(o.path, tried).rescued()
		o.read().has(t, finalizer)
	})
}

// The answer's generation moves on as it would direct, so that a rollout does not look done. It stays below
// the stored one, so that the controller cannot report the other writer's spec as observed.
func TestAHiddenAnswersGenerationMovesOnlyWithTheCallersOwnChange(t *testing.T) {
	each(t, encodings, func(t *testing.T, encoding string) {
		caller, o := start(t).speaking(encoding), create(t, deployments)
		o.editStatus(`observedGeneration: 1`)
		answer := rescuedOver(caller, o, deployments.specEdit)
		o.editStatus(`observedGeneration: 2`)
		answer = caller.put(o.path, answer.with(finalizer)).rescued()
		answer.has(t, `metadata: {generation: 1}`)
		// An annotation moves a Deployment's generation.
		answer = caller.put(o.path, answer.with(`metadata: {annotations: {ours: a}}`)).rescued()
		answer.has(t, `{metadata: {generation: 2}, status: {observedGeneration: 1}}`)
		o.read().has(t, `metadata: {generation: 3}`)
	})
}

func TestTheFifthFollowUpIsReturned(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		caller, o := start(t).speaking(w.encoding), create(t, w.kind)
		held := rescuedOver(caller, o, w.specEdit)
		for range 4 {
			held = caller.put(o.status, held.withCondition(unique("Step"))).rescued()
		}
		caller.put(o.status, held.withCondition("Fifth")).returned("unseen_change")
	})
}

// A patch made from a hidden answer does not carry its marker. An answer built on the version that it names
// would lack the finalizer, and the next patch would remove that.
func TestAPatchGetsNoHiddenAnswerThatLacksTheCallersOwnWrite(t *testing.T) {
	each(t, map[string]string{"a spec edit": widgets.specEdit, "a label edit": `metadata: {labels: {a: b}}`}, func(t *testing.T, edit string) {
		s, o := start(t, everyScope), create(t, widgets)
		o.edit("%s", edit)
		held := s.put(o.path, o.created.with(finalizer)).rescued()
		if answer := s.patch(o.status, y(`status: {phase: Ready}`).withVersionOf(held)); answer.StatusCode == http.StatusOK {
			held = answer.doc()
		} else {
			answer.returned("own_write_unseen")
		}
		finalizers, _ := held.at("metadata.finalizers").([]any)
		s.patch(o.path, doc{}.set("metadata.finalizers", append(finalizers, "test.dev/second"))).ok()
		o.read().has(t, `metadata: {finalizers: [test.dev/ours, test.dev/second]}`)
	})
}

func TestAWholeObjectThatIsSentAsAnUnlockedPatchStaysUnlocked(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets)
	answer := rescuedOver(s.client, o, widgets.specEdit)
	s.patch(o.path, answer.with(`{metadata: {resourceVersion: null, generation: null}, spec: {size: 10}}`)).ok().has(t, `spec: {size: 10}`)
}

func TestAStatusThatAPatchDidNotStoreIsNotRememberedAsStored(t *testing.T) {
	t.Parallel()
	caller, o := start(t, everyScope).speaking(protobufType), create(t, services)
	o.editSpec()
	answer := caller.patch(o.path, y(finalizer).withCondition("Ours").withVersionOf(o.created)).rescued()
	equal(t, "conditions in the answer", answer.conditions(), "")
	caller.put(o.status, answer.withCondition("Ours")).rescued()
	equal(t, "conditions", o.read().conditions(), "Ours")
}

func TestAMarkerInGsonsSpellingStillLocksItsPatch(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets)
	link := rescuedOver(s.client, o, widgets.specEdit).text("metadata.selfLink")
	patch := strings.ReplaceAll(string(y(`spec: {size: 10}`).set("metadata.selfLink", link).json()), "=", `\u003d`)
	s.with("Content-Type", "application/merge-patch+json").send(http.MethodPatch, o.path, []byte(patch)).returned("collision")
}
