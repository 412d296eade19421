package history

// Class is a kind of violation.
type Class string

// These are faults in what was stored.
const (
	Counter  Class = "a counter lost or gained a step"
	Lock     Class = "a lock was granted twice, or changed hands unasked"
	Edit     Class = "an acknowledged edit was undone"
	Leak     Class = "a finalizer or the resource that it guards was lost"
	Deletion Class = "an object was deleted with changes that the deleter had not seen"
	Dropped  Class = "a write was acknowledged, but a value that it stated was dropped"
	Twice    Class = "one write took effect twice"
	Marker   Class = "a marker was stored"
)

// These are faults in what a writer was told.
const (
	Answer   Class = "an answer does not match what the server did"
	Refusal  Class = "a write from a current copy was refused"
	Unearned Class = "an answer has the stored resourceVersion, but not the stored content"
	Swapped  Class = "a true answer swapped the spec under its caller"
	Untrue   Class = "an answer was hidden without need"
	Theirs   Class = "a hidden answer is not the caller's own copy"
	Endless  Class = "a fifth follow-up write was rescued"
	Unmarked Class = "a rescued answer has no marker"
)

// Violations has a description of each fault found.
type Violations map[Class][]string

// classOf says what it means if this field has a wrong value.
func classOf(f field) Class {
	switch {
	case f == statusCounter || f == specCounter || f == annotationCounter:
		return Counter
	case f == stateLock || f == conditionLock || f == conditionClaim || f == annotationClaim:
		return Lock
	case f.place == inFinalizers || f.isResource():
		return Leak
	}
	return Edit
}
