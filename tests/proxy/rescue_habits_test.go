package proxy

import (
	"net/http"
	"testing"
)

// Each habit here is correct against a plain API server, where a status write that succeeds proves
// that nobody else has touched the object. Each starts with a read, another writer's edit, and a
// status write that is rescued.

// afterRescue is what a controller holds once its status write has succeeded.
type afterRescue struct {
	client
	o            object
	w            wire
	sent, answer doc
	// restart restarts restatus, if there is one.
	restart func()
}

// oldCopy is the controller's own body with only the answer's resourceVersion.
func (a afterRescue) oldCopy() doc { return a.sent.withVersionOf(a.answer) }

// insist sends a write twice, as a controller does that resends after any error.
func (a afterRescue) insist(path string, body doc) {
	if a.put(path, body).StatusCode != http.StatusOK {
		a.put(path, body)
	}
}

// otherSpec is a value for the field that specEdit changes, which is neither the old nor the new.
var otherSpec = map[string]string{
	"widgets": `spec: {size: 10}`, "deployments": `spec: {replicas: 10}`, "services": `spec: {selector: {app: default}}`,
}

var habits = map[string]func(afterRescue){
	"takes the whole answer and applies a default that it had decided on": func(a afterRescue) {
		a.put(a.o.path, a.answer.with("%s", otherSpec[a.w.resource]))
	},
	"deletes with the answer's version as its precondition": func(a afterRescue) {
		options := y(`{apiVersion: v1, kind: DeleteOptions, preconditions: {resourceVersion: %q}}`, a.answer.version())
		a.speaking(jsonType).send(http.MethodDelete, a.o.path, options.json())
	},
	"copies only the version, updates, and resends": func(a afterRescue) { a.insist(a.o.path, a.oldCopy()) },
	"updates after a restart": func(a afterRescue) {
		a.restart()
		a.insist(a.o.path, a.oldCopy())
	},
	"updates with a null label": func(a afterRescue) {
		a.speaking(jsonType).put(a.o.path, a.oldCopy().set("metadata.labels.unset", nil))
	},
	"updates in YAML": func(a afterRescue) { a.speaking(yamlType).put(a.o.path, a.oldCopy()) },
	"resends its status and then updates": func(a afterRescue) {
		held := a.oldCopy().withCondition("Next")
		for range 2 {
			if answer := a.put(a.o.status, held); answer.StatusCode == http.StatusOK {
				held = held.withVersionOf(answer.doc())
				break
			}
		}
		a.put(a.o.path, held)
	},
	"locks a patch on the answer's version": func(a afterRescue) {
		a.patch(a.o.path, y("%s", otherSpec[a.w.resource]).withVersionOf(a.answer))
	},
	// controller-runtime's MergeFrom does this if the copy was taken before the status write.
	"patches the difference between its first copy and the answer": func(a afterRescue) {
		patch := y("%s", otherSpec[a.w.resource])
		for _, field := range []string{"metadata.resourceVersion", "metadata.selfLink"} {
			if a.answer.text(field) != a.sent.text(field) {
				patch = patch.set(field, a.answer.text(field))
			}
		}
		a.patch(a.o.path, patch)
	},
}

// theirEditSurvives plays one habit. With no proxy, the status write is retried plainly instead.
func theirEditSurvives(t *testing.T, s *sidecar, w wire, habit func(afterRescue)) bool {
	t.Helper()
	o := create(t, w.kind)
	o.edit("%s", w.specEdit)
	o.edit(`metadata: {annotations: {keep: "true"}}`)
	theirs := o.addCondition("Theirs")
	a := afterRescue{o: o, w: w, sent: o.created.withCondition("Ours"), restart: func() {}}
	if s == nil {
		a.client = connect(t, cluster.Admin()).speaking(w.encoding)
		a.answer = a.put(o.status, theirs.withCondition("Ours")).ok()
	} else {
		a.client, a.restart = s.speaking(w.encoding), s.restart
		a.answer = a.put(o.status, a.sent).rescued()
	}
	habit(a)

	stored := o.rival.get(o.path)
	if stored.StatusCode == http.StatusNotFound {
		return false
	}
	now := stored.ok()
	return now.text("spec") == theirs.text("spec") && now.text("metadata.annotations.keep") == "true" &&
		now.list("status.conditions")[0].text("type") == "Theirs"
}

func TestNoHabitUndoesWhatARescueSteppedOver(t *testing.T) {
	each(t, habits, func(t *testing.T, habit func(afterRescue)) {
		for _, s := range []sidecar{start(t), start(t, everyScope, "--strategy=disjoint")} {
			for name, w := range wires {
				equal(t, name+": their edit survives", theirEditSurvives(t, &s, w, habit), true)
			}
		}
		for name, w := range wires {
			equal(t, name+": their edit survives a plain retry", theirEditSurvives(t, nil, w, habit), false)
		}
	})
}

func TestScalingIsRefusedOnTheAnswersVersion(t *testing.T) {
	t.Parallel()
	s, o := start(t, everyScope), create(t, deployments)
	o.edit("%s", deployments.specEdit)
	answer := s.put(o.status, o.created.withCondition("Ours")).rescued()
	s.put(o.path+"/scale", s.get(o.path+"/scale").ok().with(`spec: {replicas: 10}`).withVersionOf(answer)).is(http.StatusConflict)
	o.read().has(t, "%s", deployments.specEdit)
}

func TestAFreshReadIsNeverRefused(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		caller, o := start(t).speaking(w.encoding), create(t, w.kind)
		o.edit(`metadata: {annotations: {run-now: "true"}}`)
		caller.put(o.status, o.created.withCondition("Ours")).rescued()

		// Removing the annotation makes this update look like one from the stale copy.
		fresh := caller.get(o.path).ok()
		fresh.has(t, `metadata: {annotations: {run-now: "true"}}`)
		caller.put(o.path, fresh.with(`metadata: {annotations: {run-now: null}}`)).ok()
		o.read().has(t, `metadata: {annotations: null}`)
	})
}

func TestAConditionIsNotClaimedTwiceFromOneCopy(t *testing.T) {
	type second struct{ agent, more string }
	each(t, map[string]second{
		"by one controller":                      {"controller/1.0", ""},
		"by another":                             {"another/1.0", ""},
		"by another, with a condition beside it": {"another/1.0", "More"},
	}, func(t *testing.T, c second) {
		for strategy, code := range map[string]int{"safe": http.StatusConflict, "disjoint": http.StatusConflict, "merge": http.StatusOK} {
			s, o := start(t, "--strategy", strategy), create(t, widgets)
			claim := o.created.withCondition("Claimed")
			s.put(o.status, claim).ok()
			if c.more != "" {
				claim = claim.withCondition(c.more)
			}
			s.with("User-Agent", c.agent).put(o.status, claim).is(code)
		}
	})
}

// The caller did write after base, but it was not the caller that made the claim.
func TestAnOwnWriteDoesNotExcuseARepeatOfSomeoneElsesClaim(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets)
	s.put(o.status, o.addCondition("Claimed").withCondition("Progress")).ok()
	s.put(o.status, o.created.withCondition("Claimed").withCondition("Progress").withCondition("More")).returned("collision")
}

func TestAnOldCopyDoesNotBringBackWhatWasTakenBack(t *testing.T) {
	type takenBack struct{ subresource, set, unset string }
	each(t, map[string]takenBack{
		"a lock in the status": {"/status", `status: {holder: ours}`, `status: null`},
		"an annotation":        {"", `metadata: {annotations: {run-now: "true"}}`, `metadata: {annotations: null}`},
	}, func(t *testing.T, c takenBack) {
		s := start(t, everyScope)
		for _, taker := range []client{admin(t), s.client} {
			o := create(t, widgets)
			held := o.created.with("%s", c.set)
			s.put(o.path+c.subresource, held).ok()
			theirs := taker.patch(o.path+c.subresource, y("%s", c.unset)).ok()

			// The current object has the base's content again, and only the versions in between show what happened.
			s.put(o.path+c.subresource, held).returned("own_write_unseen")
			equal(t, "the stored object", o.read(), theirs)
		}
	})
}

func TestAStatusWriteDoesNotEarnAVersionForAnUpdateThatWasTakenBack(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets)
	held := o.created.with(`metadata: {labels: {ours: a}}`)
	s.put(o.path, held).ok()
	o.edit(`metadata: {labels: null}`)
	answer := s.put(o.status, o.created.withCondition("Ours")).rescued()
	s.put(o.path, bare(held).withVersionOf(answer)).returned("unseen_change")
	answer = s.put(o.status, answer.withCondition("Next")).ok()
	s.put(o.path, held.withVersionOf(answer)).returned("unseen_change")
}
