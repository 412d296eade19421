package history

import (
	"maps"
	"net/http"
	"slices"
)

// workingCopy is an object as one writer holds it. It is never modified, so a writer can keep an old one.
type workingCopy struct {
	body object
	// known is the content as the writer knows it: what it read, and its own acknowledged changes since.
	// Most habits decide from this and never read an answer, since without a proxy an answer holds nothing new.
	known fields
	// generation is the newest that the writer has been shown.
	generation int64
	// earlier has what the writer knew before each of its writes that left the resourceVersion as it was.
	earlier []fields
	lineage
}

// lineage is what rescues a copy has been through since it was read.
type lineage struct {
	// fenced says that a true answer is among them, and fencedPut that such an answer was to a PUT.
	fenced, fencedPut bool
	// since is the time at which the write began that gave the copy its resourceVersion.
	since int64
	// hidden is the number of hidden answers in a row that the copy is the last of.
	hidden int
}

func copyOf(read object) *workingCopy {
	return &workingCopy{body: read, known: read.fields(), generation: read.meta().GetGeneration()}
}

// withAnswer is the copy of a writer that takes the whole answer to its write.
func (a *attempt) withAnswer() *workingCopy { return a.next(a.answerBody) }

// withAnswerRead is the copy of a writer that takes the whole answer, and decides from what that shows.
func (a *attempt) withAnswerRead() *workingCopy {
	next := a.withAnswer()
	if !a.hasHiddenAnswer() {
		next.known = a.answer.fields
	}
	return next
}

// withVersionOnly is the copy of a writer that takes only the answer's resourceVersion.
func (a *attempt) withVersionOnly() *workingCopy {
	body := a.from.changed(a.changes)
	body.meta().SetResourceVersion(a.answer.resourceVersion)
	return a.next(body)
}

func (a *attempt) next(body object) *workingCopy {
	next := &workingCopy{body: body, known: a.known.with(a.changes), generation: a.answer.generation, lineage: a.lineage}
	if a.hasHiddenAnswer() {
		if next.hidden++; body.meta().GetSelfLink() != a.answer.marker {
			next.hidden = a.hidden
		}
	} else {
		next.since, next.hidden = a.began, 0
		next.fenced = a.fenced || a.rescued()
		next.fencedPut = a.fencedPut || a.rescued() && a.verb.method() == http.MethodPut && a.answer.marker != ""
	}
	if a.answer.resourceVersion == a.sent.resourceVersion {
		next.earlier = append(slices.Clone(a.earlier), a.known)
	}
	return next
}

// edited returns a copy whose body is changed, but whose known fields are not.
func (c *workingCopy) edited(edit func(object)) *workingCopy {
	edited := *c
	edited.body = c.body.clone()
	edit(edited.body)
	return &edited
}

// changed returns the body with changes made.
func (c *workingCopy) changed(changes fields) object {
	body := c.body.clone()
	for _, f := range changes.sorted() {
		body.set(f, changes[f])
	}
	return body
}

// put is a PUT of the whole copy with changes, to /status or to the object.
func (c *workingCopy) put(status bool, changes fields) *write {
	body := c.changed(changes)
	w := c.write(Update, changes, body)
	if status {
		w.verb = StatusUpdate
	}
	w.sent.fields = body.fields()
	return w
}

// patch is a merge patch that is locked on the copy's resourceVersion. It has to send a list whole.
func (c *workingCopy) patch(status bool, changes fields) *write {
	changed, body := c.changed(changes), object{}
	body.meta().SetResourceVersion(c.body.meta().GetResourceVersion())
	for f, value := range changes {
		if f.place.isList() {
			body.put(f.place, changed.at(f.place))
		} else {
			body.mapAt(paths[f.place]...)[f.name] = jsonValue(f, value)
		}
	}
	w := c.write(Patch, changes, body)
	if status {
		w.verb = StatusPatch
	}
	w.sent.fields = body.fields()
	return w
}

// delete has the copy's resourceVersion as its precondition.
func (c *workingCopy) delete() *write {
	return c.write(Delete, fields{deleting: present}, object{
		"apiVersion": "v1", "kind": "DeleteOptions",
		"preconditions": map[string]any{"resourceVersion": c.body.meta().GetResourceVersion()},
	})
}

func (c *workingCopy) write(verb Verb, changes fields, body object) *write {
	sent := c.body.version()
	shown := sent.fields
	sent.generation, sent.fields = c.generation, nil
	if verb.method() != http.MethodPut {
		// Only a whole object shows which copy it was made from.
		sent.marker, sent.managers = "", 0
	}
	if maps.Equal(shown, c.known) {
		shown = c.known // A long run cannot keep both.
	}
	return &write{
		verb: verb, sent: sent, known: c.known, shown: shown, earlier: c.earlier, lineage: c.lineage, changes: changes, from: c, body: body,
	}
}
