package history

import (
	"maps"
	"net/http"
)

// habit is a few requests that some real controller makes in a row. Each one is correct against a plain
// API server. It starts from a copy, and returns the copy to start from next time, or nil to read afresh.
type habit func(w *writer, held *workingCopy) *workingCopy

// habits lists some habits several times, which gives them better odds.
var habits = []habit{
	writeOnce,
	writeOnFromEachAnswer,
	writeOnFromEachAnswer,
	writeOnFromEachAnswer,
	writeOnFromEachAnswer,
	writeTwiceFromOneAnswer,
	applyAnEarlierDecisionToTheAnswer,
	putASavedStatusBack,
	copyOnlyTheVersion,
	copyOnlyTheVersion,
	resendTheSameBody,
	resendTheSameBody,
	writeFromTheOldestCopy,
	restateOwnField,
	deleteOnTheAnswer,
	deleteOnTheAnswer,
	consumeRunNow,
	copyTheVersionAndWriteTheSameStatus,
	storeTheAnswer,
	sendAStatusWithABlankSpec,
	reportProgress,
	insistOnAnEarlierDecision,
}

// forgetfulOdds makes a kill more likely at the points where restatus must remember the writer's last write to be safe.
const forgetfulOdds = 20

func writeOnce(w *writer, held *workingCopy) *workingCopy {
	written := w.send(w.anyWrite(held))
	switch {
	case !written.acknowledged():
		return nil
	case w.oneIn(2):
		// The writer keeps its old copy, as if its cache had not seen the write yet.
		return held
	}
	return written.withAnswer()
}

func writeOnFromEachAnswer(w *writer, held *workingCopy) *workingCopy {
	for i := range 4 {
		// Only a PUT carries the marker of the answer before it.
		status, request := w.oneIn(2), held.put
		if i == 0 && w.oneIn(2) {
			request = held.patch
		}
		written := w.send(request(status, w.decide(held.known, status)))
		if !written.acknowledged() {
			return nil
		}
		held = written.withAnswer()
	}
	return held
}

func writeTwiceFromOneAnswer(w *writer, held *workingCopy) *workingCopy {
	if first := w.send(w.anyWrite(held)); first.acknowledged() {
		w.send(w.anyWrite(first.withAnswer()))
		w.send(w.anyWrite(first.withAnswer()))
	}
	return nil
}

func applyAnEarlierDecisionToTheAnswer(w *writer, held *workingCopy) *workingCopy {
	decided := w.decide(held.known, false)
	if first := w.send(held.put(true, w.decide(held.known, true))); first.acknowledged() {
		w.send(w.putOrPatch(first.withAnswer(), false, decided))
	}
	return nil
}

// An update ignores the status that it carries, and its answer has the stored one. So controllers save
// their status before an update, and put it back afterwards.
func putASavedStatusBack(w *writer, held *workingCopy) *workingCopy {
	decided := w.decide(held.known, true)
	saved := held.changed(decided)["status"]
	restore := func(body object) { body["status"] = saved }
	if first := w.send(held.edited(restore).put(false, w.decide(held.known, false))); first.acknowledged() {
		w.send(first.withAnswer().edited(restore).put(true, decided))
	}
	return nil
}

// After a 409 this writer resends, and then goes on from the copy that it has.
func copyOnlyTheVersion(w *writer, held *workingCopy) *workingCopy {
	for _, status := range []bool{!w.oneIn(4), w.oneIn(2), false} {
		from := held
		if !status && w.oneIn(8) {
			// Some client libraries send null for a label that they have unset.
			from = held.edited(func(body object) { body.mapAt(paths[inLabels]...)["unset"] = nil })
		}
		next := w.putOrPatch(from, status, w.decide(held.known, status))
		written := w.send(next)
		if written.code == http.StatusConflict {
			written = w.send(next)
		}
		if written.acknowledged() {
			held = written.withVersionOnly()
			w.maybeRevoke()
		}
	}
	return nil
}

// The resourceVersion in the body makes it safe to repeat a request, whether or not the first one was stored.
func resendTheSameBody(w *writer, held *workingCopy) *workingCopy {
	same := w.anyWrite(held)
	w.send(same)
	w.maybeRevoke()
	w.maybeKill(forgetfulOdds)
	w.send(same)
	return nil
}

func writeFromTheOldestCopy(w *writer, held *workingCopy) *workingCopy {
	if oldest := w.oldest[w.at]; oldest == nil || oldest.body.meta().GetUID() != held.body.meta().GetUID() && w.oneIn(2) {
		w.oldest[w.at] = held
	}
	w.send(w.anyWrite(w.oldest[w.at]))
	return held
}

// The writer changes a field, and then wants the old value again, which its stale copy still has.
func restateOwnField(w *writer, held *workingCopy) *workingCopy {
	own, value := field{pick(w, []place{inConditions, inConditions, inStatus, inLabels, inSpec}), w.name}, w.newValue()
	// A removal leaves no trace in managedFields.
	if held.known[own] != "" && w.oneIn(2) {
		value = ""
	}
	if !w.send(held.put(own.ofStatus(), fields{own: value})).acknowledged() {
		return nil
	}
	w.maybeKill(forgetfulOdds)
	if w.oneIn(3) {
		// Another write comes between, and the writer goes on from its answer.
		if between := w.send(w.anyWrite(held)); between.acknowledged() {
			held = between.withAnswer()
		}
	}
	switch w.random.IntN(3) {
	case 0:
		w.send(held.put(own.ofStatus(), nil))
	case 1:
		w.send(held.put(own.ofStatus(), w.decide(held.known, own.ofStatus())))
	default:
		if own.place.isList() {
			w.send(held.patch(true, w.decide(held.known, true)))
		} else {
			w.send(held.patch(own.ofStatus(), fields{own: held.known[own]}))
		}
	}
	return nil
}

func deleteOnTheAnswer(w *writer, held *workingCopy) *workingCopy {
	if !w.mayDelete(held) {
		return held
	}
	if first := w.send(held.put(true, w.decide(held.known, true))); first.acknowledged() {
		w.send(first.withAnswer().delete())
	}
	return nil
}

// Removing the annotation from a fresh copy looks just like a stale copy that never had it.
func consumeRunNow(w *writer, held *workingCopy) *workingCopy {
	w.send(held.put(true, w.decide(held.known, true)))
	if fresh := w.read(); fresh != nil && fresh.known[runNow] != "" {
		w.send(fresh.put(false, fields{runNow: ""}))
	}
	return nil
}

// The Flink operator does this.
func copyTheVersionAndWriteTheSameStatus(w *writer, held *workingCopy) *workingCopy {
	if first := w.send(held.put(true, w.decide(held.known, true))); first.acknowledged() {
		w.maybeKill(forgetfulOdds)
		w.send(first.withVersionOnly().put(true, nil))
	}
	return nil
}

// Argo Rollouts puts the answer into its informer, so its next reconcile starts from that.
func storeTheAnswer(w *writer, held *workingCopy) *workingCopy {
	if written := w.send(w.anyWrite(held)); written.acknowledged() {
		return written.withAnswerRead()
	}
	return nil
}

// The MinIO operator does this, and carries on with the answer.
func sendAStatusWithABlankSpec(w *writer, held *workingCopy) *workingCopy {
	blank := held.put(true, w.decide(held.known, true))
	blank.body["spec"] = map[string]any{}
	if written := w.send(blank); written.acknowledged() {
		w.send(w.anyWrite(written.withAnswerRead()))
	}
	return nil
}

// A worker writes its progress from each answer, and reads only after a 409.
func reportProgress(w *writer, held *workingCopy) *workingCopy {
	for range maxFollowUps + 3 {
		written := w.send(held.put(true, setOwn(inConditions)(w, held.known)))
		if !written.acknowledged() {
			return nil
		}
		held = written.withAnswerRead()
	}
	return held
}

// This writer resends until its write is taken, and so outlasts a fence.
func insistOnAnEarlierDecision(w *writer, held *workingCopy) *workingCopy {
	decided := w.decide(held.known, false)
	if first := w.send(held.put(true, w.decide(held.known, true))); first.acknowledged() {
		same := first.withAnswer().put(false, decided)
		for try := 0; try < 3 && w.send(same).metUnseenChange(); try++ {
			w.maybeKill(forgetfulOdds)
		}
	}
	return nil
}

// anyWrite decides on one change, or sometimes two, and puts them in a request.
func (w *writer) anyWrite(held *workingCopy) *write {
	status := !w.oneIn(3)
	changes := w.decide(held.known, status)
	if w.oneIn(5) {
		maps.Copy(changes, w.decide(held.known, status))
	}
	return w.putOrPatch(held, status, changes)
}

func (w *writer) putOrPatch(held *workingCopy, status bool, changes fields) *write {
	if w.oneIn(4) {
		return held.patch(status, changes)
	}
	return held.put(status, changes)
}
