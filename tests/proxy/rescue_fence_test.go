package proxy

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"
)

const keep = `metadata: {annotations: {keep: "true"}}`

// fenced is what a controller holds after a true answer. The unseen change is an annotation and the condition Theirs.
type fenced struct {
	client
	o            object
	sent, answer doc
}

func behindAFence(caller client, k kind) fenced {
	caller.t.Helper()
	o := create(caller.t, k, finalizer)
	o.rival.with("User-Agent", "annotator/1.0").patch(o.path, y(keep)).ok()
	o.addCondition("Theirs")
	sent := o.created.withCondition("Ours")
	return fenced{caller, o, sent, caller.put(o.status, sent).rescued()}
}

func (f fenced) oldCopy() doc { return f.sent.withVersionOf(f.answer) }

// bare is a copy without what would tell where it came from.
func bare(d doc) doc {
	return d.with(`metadata: {managedFields: null, generation: null, selfLink: null}`)
}

func (f fenced) patchAs(mediaType, path string, body []byte) reply {
	return f.with("Content-Type", mediaType).send(http.MethodPatch, path, body)
}

// always stands for as many refusals as a test tries for.
const always = 5

// refusals sends a write until it is taken, and counts the fence's refusals. `between` runs after each.
func refusals(send func() reply, between func()) (n int) {
	for ; n < always; n++ {
		answer := send()
		if answer.StatusCode == http.StatusOK {
			break
		}
		answer.returned("unseen_change").isStatus()
		between()
	}
	return n
}

// crossing is a write that is locked on a fenced version.
type crossing struct {
	refused int
	send    func(fenced) reply
}

const unkeep = `metadata: {annotations: {keep: null}}`

var crossings = map[string]crossing{
	"the answer, without the annotation": {2, func(f fenced) reply { return f.put(f.o.path, f.answer.with(unkeep)) }},
	"the answer, with the old status":    {2, func(f fenced) reply { return f.put(f.o.status, f.answer.set("status", f.sent["status"])) }},
	"the answer, without a finalizer":    {2, func(f fenced) reply { return f.put(f.o.path, f.answer.with(`metadata: {finalizers: null}`)) }},
	"the answer, with a new label":       {0, func(f fenced) reply { return f.put(f.o.path, f.answer.with(`metadata: {labels: {a: b}}`)) }},
	"the answer, with a new condition":   {0, func(f fenced) reply { return f.put(f.o.status, f.answer.withCondition("Next")) }},
	"an update from the answer, with a status that is ignored": {0, func(f fenced) reply {
		return f.put(f.o.path, f.answer.set("status", nil).with(`metadata: {labels: {a: b}}`))
	}},
	"an old copy":          {always, func(f fenced) reply { return f.put(f.o.path, f.oldCopy()) }},
	"an old copy's status": {always, func(f fenced) reply { return f.put(f.o.status, f.oldCopy()) }},
	"an old copy that makes the same change": {always, func(f fenced) reply {
		return f.put(f.o.status, f.oldCopy().with(keep).withCondition("Theirs"))
	}},
	"an old copy in YAML": {always, func(f fenced) reply {
		return f.speaking(yamlType).send(http.MethodPut, f.o.path, try(yaml.Marshal(f.oldCopy()))(f.t))
	}},
	"a fresh copy":               {0, func(f fenced) reply { return f.put(f.o.path, f.get(f.o.path).ok().with(unkeep)) }},
	"a copy that cannot be told": {1, func(f fenced) reply { return f.put(f.o.path, bare(f.oldCopy())) }},
	"another caller":             {0, func(f fenced) reply { return f.with("User-Agent", "another/1.0").put(f.o.path, f.oldCopy()) }},
	"a dry run":                  {0, func(f fenced) reply { return f.put(f.o.path+"?dryRun=All", f.oldCopy()) }},
	"an unlocked patch":          {0, func(f fenced) reply { return f.patch(f.o.path, y(unkeep)) }},
	"a merge patch":              {1, func(f fenced) reply { return f.patch(f.o.path, y(unkeep).withVersionOf(f.answer)) }},
	"a merge patch of all annotations": {1, func(f fenced) reply {
		return f.patch(f.o.path, y(`metadata: {annotations: null}`).withVersionOf(f.answer))
	}},
	"a merge patch that makes the same change": {1, func(f fenced) reply { return f.patch(f.o.path, y(keep).withVersionOf(f.answer)) }},
	"a merge patch of something else": {0, func(f fenced) reply {
		return f.patch(f.o.path, y(`metadata: {annotations: {other: a}}`).withVersionOf(f.answer))
	}},
	"the difference across the rescue, as a patch": {0, func(f fenced) reply {
		return f.patch(f.o.path, y(keep).withVersionOf(f.answer).set("metadata.selfLink", f.answer.at("metadata.selfLink")))
	}},
	"a JSON patch": {1, func(f fenced) reply {
		return f.patchAs("application/json-patch+json", f.o.path,
			[]byte(`[{"op":"test","path":"/metadata/resourceVersion","value":"`+f.answer.version()+`"},{"op":"add","path":"/metadata/annotations","value":{"a":"b"}}]`))
	}},
	"a JSON patch of something else": {0, func(f fenced) reply {
		return f.patchAs("application/json-patch+json", f.o.path,
			[]byte(`[{"op":"replace","path":"/metadata/resourceVersion","value":"`+f.answer.version()+`"},{"op":"add","path":"/metadata/annotations/a","value":"b"}]`))
	}},
	"an apply": {1, func(f fenced) reply {
		applied := f.o.kind.manifest().set("metadata.name", f.o.name).set("metadata.annotations.keep", "false").withVersionOf(f.answer)
		return f.patchAs("application/apply-patch+yaml", f.o.path+"?fieldManager=ours&force=true", try(yaml.Marshal(applied))(f.t))
	}},
	"a delete": {1, func(f fenced) reply {
		return f.send(http.MethodDelete, f.o.path, f.encode(y(`{apiVersion: v1, kind: DeleteOptions, preconditions: {resourceVersion: %q}}`, f.answer.version())))
	}},
	"an old copy, after a harmless write has moved the fence": {always, func(f fenced) reply {
		moved := f.patch(f.o.path, y(`metadata: {labels: {a: %s}}`, unique("a")).withVersionOf(f.o.read())).ok()
		return f.put(f.o.path, f.sent.withVersionOf(moved))
	}},
	"an old copy, after its version was replaced": {always, func(f fenced) reply {
		f.o.touch()
		return f.put(f.o.path, f.oldCopy())
	}},
}

func TestAFenceRefusesAWriteAsOftenAsItsCopyCallsFor(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		s, total := start(t, everyScope), 0
		for name, c := range crossings {
			f := behindAFence(s.speaking(w.encoding), w.kind)
			equal(t, "refusals of "+name, refusals(func() reply { return c.send(f) }, func() { f.o.read().has(t, keep) }), c.refused)
			total += c.refused
		}
		s.counts(total, "restatus_stale_writes_refused_total", "resource="+w.resource)
	})
}

func TestAFenceAndItsCountOutlastAKill(t *testing.T) {
	each(t, crossings, func(t *testing.T, c crossing) {
		s := start(t, everyScope)
		f := behindAFence(s.client, widgets)
		s.restart()
		equal(t, "refusals", refusals(func() reply { return c.send(f) }, s.restart), c.refused)
	})
}

func TestASecondRescuesFenceHoldsBothChanges(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		f := behindAFence(start(t).speaking(w.encoding), w.kind)
		f.o.touch()
		second := f.put(f.o.status, f.answer.withCondition("Next")).rescued()
		f.put(f.o.path, second.with(unkeep)).returned("unseen_change")
		f.put(f.o.path, second.with(`metadata: {labels: null}`)).returned("unseen_change")
	})
}

func TestARefusalIsInTheServersOwnWordsAndIsNotSent(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		s, tap := startTapped(t)
		f := behindAFence(s.speaking(w.encoding), w.kind)
		before := len(tap.requests())
		equal(t, "the 409", f.put(f.o.path, f.oldCopy()).returned("unseen_change").doc(), f.o.rival.put(f.o.path, f.sent).doc())
		equal(t, "requests sent", len(tap.requests()), before)
	})
}

func TestAFenceGuardsASpecAndADeletionThatFabric8WasShown(t *testing.T) {
	t.Parallel()
	caller := start(t).with("User-Agent", fabric8)
	for want, c := range map[int]struct {
		edit  func(object)
		write func(answer doc) doc
	}{
		2: {object.remove, func(answer doc) doc { return answer.with(`metadata: {labels: {a: b}}`) }},
		1: {func(o object) { o.editSpec() }, func(answer doc) doc { return bare(answer).with(`spec: {size: 1}`) }},
		0: {func(o object) { o.editSpec() }, func(answer doc) doc { return answer.with(`spec: {colour: red}`) }},
	} {
		o := create(t, widgets, finalizer)
		c.edit(o)
		answer := caller.put(o.status, o.created.withCondition("Ours")).rescued()
		equal(t, "refusals", refusals(func() reply { return caller.put(o.path, c.write(answer)) }, func() {}), want)
	}
}

func TestAnAnswerThatPassedAFenceIsMarkedToo(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		f := behindAFence(start(t).speaking(w.encoding), w.kind)
		// The server would compress this answer.
		next := f.put(f.o.path, f.answer.with("%s", ballast)).ok()
		next.isTrue(f.o)
		next = f.with("Accept", yamlType+","+jsonType).put(f.o.path, next.with(`metadata: {labels: {a: b}}`)).ok()
		next.isTrue(f.o)
		f.put(f.o.status, next.set("status", f.sent["status"])).returned("unseen_change")
		lacks(t, string(f.put(f.o.status, f.get(f.o.path).ok().withCondition("Next")).body), "restatus=")
	})
}

func TestWithoutAFileForItsFenceAConflictIsReturned(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets)
	// Nothing can be renamed over a folder.
	obstacle := filepath.Join(s.StateDir, "fences.jsonl")
	must(t, os.Mkdir(obstacle, 0o700))
	s.put(o.status, o.staleWrite()).returned("overloaded")
	equal(t, "conditions", o.read().conditions(), "")
	contains(t, s.warning(), "fences.jsonl")

	must(t, os.Remove(obstacle))
	eventually(t, "the outcome", "rescued", func() string { return s.put(o.status, o.staleWrite()).outcome() })
}

func TestAnUpdateFromATrueAnswerIsRescuedOverAFurtherEditWithNoFlag(t *testing.T) {
	t.Parallel()
	const second = `metadata: {finalizers: [example.com/second]}`
	s, o := start(t), create(t, widgets)
	o.edit("%s", keep)
	answer := s.put(o.status, o.created.withCondition("Ours")).rescued()
	read := o.read()
	o.edit(`metadata: {labels: {later: "true"}}`)

	s.put(o.path, read.with(second)).returned("not_enabled")
	s.put(o.path, answer.with(second)).rescued()
	o.read().has(t, `metadata: {finalizers: [example.com/second], labels: {later: "true"}, annotations: {keep: "true"}}`)
}
