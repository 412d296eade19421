package history

// interfere lets this writer's rival work on the same object, just before the writer's next request.
// Writers that only raced would seldom hit the moment between two requests of one habit.
func (w *writer) interfere() {
	rival := w.rival
	for w.oneIn(4) {
		fresh := rival.read()
		if fresh == nil {
			return
		}
		var next *write
		switch choice := rival.random.IntN(12); {
		case choice < 5:
			next = takeBack(w.last[w.at], fresh)
		case choice < 7:
			// A change that comes and goes leaves the old content under a new resourceVersion.
			next = takeBack(rival.last[w.at], fresh)
		case choice == 7 && rival.mayDelete(fresh):
			next = fresh.delete()
		}
		if next == nil {
			status := rival.oneIn(3)
			next = fresh.put(status, rival.decide(fresh.known, status))
		}
		rival.send(next)
	}
}

// nudge makes a copy stale by changing a label, or for a hidden answer the spec. Nearly every write can be rescued after that, so habits often
// start with a rescue. Half of the time the change is undone, since strict rescues an update only then.
func (w *writer) nudge(fresh *workingCopy) {
	rival := w.rival
	nudged := rival.send(fresh.put(false, setOwn(pick(rival, []place{inLabels, inLabels, inSpec}))(rival, fresh.known)))
	if nudged.acknowledged() && rival.oneIn(2) {
		if back := takeBack(nudged.write, nudged.withAnswer()); back != nil {
			rival.send(back)
		}
	}
}

// maybeRevoke has the rival take back this writer's last write, half of the time. The object then looks
// as it did before that write, and a request that still carries the write would bring it back.
func (w *writer) maybeRevoke() {
	rival := w.rival
	if !rival.oneIn(2) {
		return
	}
	if fresh := rival.read(); fresh != nil {
		if back := takeBack(w.last[w.at], fresh); back != nil {
			rival.send(back)
		}
	}
}

// takeBack undoes what is left of a write: it decrements, releases or removes. It returns nil if nothing is left.
func takeBack(done *write, fresh *workingCopy) *write {
	// The server refuses a finalizer that comes back during deletion, and nothing takes a deletion back.
	if done == nil || done.verb == Delete || fresh.known[deleting] != "" {
		return nil
	}
	changes := fields{}
	for f, value := range done.changes {
		if fresh.known[f] == value && done.known[f] != value {
			changes[f] = done.known[f]
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return fresh.put(done.verb.ofStatus(), changes)
}
