package history

// interfere lets this writer's rival work on the same object, just before the writer's next request.
// Writers that only raced would seldom hit the moment between two requests of one habit.
func (w *writer) interfere() {
	rival := w.rival
	rival.at = w.at
	for w.oneIn(3) {
		fresh := rival.read()
		if fresh == nil {
			return
		}
		var next *write
		switch choice := rival.random.IntN(12); {
		case choice < 3:
			next = takeBack(w.last[w.at], fresh)
		case choice < 6:
			// A change that comes and goes leaves the old content under a new resourceVersion.
			next = takeBack(rival.last[w.at], fresh)
		case choice == 6 && rival.mayDelete(fresh):
			next = fresh.delete()
		}
		if next == nil {
			status := rival.oneIn(3)
			next = fresh.put(status, rival.decide(fresh.known, status))
		}
		rival.send(next)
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
