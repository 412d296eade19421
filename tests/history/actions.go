package history

import (
	"fmt"
	"strconv"
	"strings"
)

// The fields that all writers share. Each writer also has a label, a spec field, a status field,
// a condition, a finalizer and a resource of its own.
var (
	statusCounter     = field{inStatus, "counter"}
	specCounter       = field{inSpec, "counter"}
	annotationCounter = field{inAnnotations, "counter"}

	// These two locks name their holder.
	stateLock     = field{inStatus, "lock"}
	conditionLock = field{inConditions, "Locked"}
	// These two do not name their holder, so claims by different writers have the same value.
	conditionClaim  = field{inConditions, "Claimed"}
	annotationClaim = field{inAnnotations, "claimed"}

	size   = field{inSpec, "size"}
	keep   = field{inAnnotations, "keep"}
	runNow = field{inAnnotations, "run-now"}

	// guard is a finalizer. Before a writer removes it, it cleans up the external resources that its copy's status lists.
	guard    = field{inFinalizers, group + "/guard"}
	deleting = field{inMetadata, "deletionTimestamp"}
)

const resourcePrefix = "resource-"

func (f field) isResource() bool {
	return f.place == inStatus && strings.HasPrefix(f.name, resourcePrefix)
}

// action decides on a change from what a writer knows of the object. It returns nil if there is nothing to do.
type action func(w *writer, known fields) fields

// mix lists the actions on one object. An action that is listed twice is chosen twice as often.
type mix struct {
	status, object []action
	// mortal objects get deleted and created again.
	mortal bool
}

// mixes has an entry for each object. If an object gets every action, nearly every conflict is a collision
// and is returned. So most mixes have few actions, which leaves more conflicts to rescue.
var mixes = []mix{
	{
		status: []action{setOwn(inConditions), setOwn(inStatus), count(statusCounter), lock(stateLock), claim(conditionClaim)},
		object: []action{setOwn(inLabels), setOwn(inSpec), count(specCounter), count(annotationCounter), useOwnFinalizer, request(runNow)},
		mortal: true,
	},
	{
		status: []action{count(statusCounter), lock(stateLock), setOwn(inStatus)},
		object: []action{setOwn(inLabels), request(runNow)},
	},
	{
		status: []action{setOwn(inConditions), lock(conditionLock), claim(conditionClaim)},
		object: []action{setOwn(inLabels), claim(annotationClaim)},
	},
	{
		status: []action{setOwn(inConditions)},
		object: []action{applyDefault, resize, setOwn(inSpec), count(specCounter), count(annotationCounter)},
	},
	{
		status: []action{setOwn(inConditions), createResource, createResource},
		object: []action{useGuard, useGuard, useOwnFinalizer, setOwn(inLabels)},
		mortal: true,
	},
	{
		status: []action{setOwn(inConditions)},
		object: []action{claim(keep), request(runNow), setOwn(inLabels)},
		mortal: true,
	},
}

func objectName(i int) string { return fmt.Sprint("tally-", i) }

// decide picks a change for /status or for the object itself.
func (w *writer) decide(known fields, status bool) fields {
	actions := mixes[w.at].object
	if status {
		actions = mixes[w.at].status
	} else if known[deleting] != "" {
		actions = []action{finalize}
	}
	// Each mix has an action that always finds something to do, so this ends.
	for {
		if changes := pick(w, actions)(w, known); changes != nil {
			return changes
		}
	}
}

func (w *writer) mayDelete(held *workingCopy) bool {
	return mixes[w.at].mortal && held.known[keep] == "" && held.known[deleting] == ""
}

func setOwn(p place) action {
	return func(w *writer, _ fields) fields { return fields{{p, w.name}: w.newValue()} }
}

func count(counter field) action {
	return func(w *writer, known fields) fields {
		n, _ := strconv.Atoi(known[counter]) // a missing counter is 0
		if n > 1 && w.oneIn(4) {
			return fields{counter: strconv.Itoa(n - 1)}
		}
		return fields{counter: strconv.Itoa(n + 1)}
	}
}

func lock(f field) action {
	return func(w *writer, known fields) fields {
		switch {
		case known[f] == "":
			return fields{f: w.name}
		// Another writer's lock is sometimes released by force, as if its holder had timed out.
		case known[f] == w.name || w.oneIn(2):
			return fields{f: ""}
		}
		return nil
	}
}

func claim(f field) action {
	return func(_ *writer, known fields) fields { return toggle(f, known) }
}

func request(f field) action {
	return func(w *writer, known fields) fields {
		if known[f] != "" {
			return nil
		}
		return fields{f: w.newValue()}
	}
}

func applyDefault(_ *writer, known fields) fields {
	if known[size] != "" {
		return nil
	}
	return fields{size: "10"}
}

func resize(w *writer, known fields) fields {
	if known[size] != "" {
		return fields{size: ""}
	}
	return fields{size: w.newValue()}
}

func useOwnFinalizer(w *writer, known fields) fields {
	return toggle(field{inFinalizers, group + "/" + w.name}, known)
}

func useGuard(_ *writer, known fields) fields { return toggle(guard, known) }

func createResource(w *writer, known fields) fields {
	if known[guard] == "" || known[deleting] != "" {
		return nil
	}
	return fields{{inStatus, resourcePrefix + w.name}: w.newValue()}
}

// finalize removes one finalizer of an object that is being deleted. Such an object always has one,
// except in the answer to the write that removed the last.
func finalize(w *writer, known fields) fields {
	var finalizers []field
	for _, f := range known.sorted() {
		if f.place == inFinalizers {
			finalizers = append(finalizers, f)
		}
	}
	if finalizers == nil {
		return setOwn(inLabels)(w, known)
	}
	return fields{pick(w, finalizers): ""}
}

func toggle(f field, known fields) fields {
	if known[f] != "" {
		return fields{f: ""}
	}
	return fields{f: present}
}
