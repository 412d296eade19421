package history

import (
	"fmt"
	"net/http"
)

// Verb is the method and subresource of a request that is locked on a resourceVersion.
type Verb string

const (
	StatusUpdate Verb = "PUT /status"
	Update       Verb = "PUT"
	StatusPatch  Verb = "PATCH /status"
	Patch        Verb = "PATCH"
	Delete       Verb = "DELETE"
)

func (v Verb) ofStatus() bool { return v == StatusUpdate || v == StatusPatch }

func (v Verb) method() string {
	switch v {
	case Patch, StatusPatch:
		return http.MethodPatch
	case Delete:
		return http.MethodDelete
	}
	return http.MethodPut
}

// write is one decision of a writer. It may be sent several times, and must take effect at most once.
type write struct {
	verb Verb
	// sent has the copy's identity, and the fields that the request's body holds.
	sent *version
	// known and earlier are those of the copy, and changes is what the writer decided from known.
	known   fields
	earlier []fields
	changes fields
	// shown is the content of the copy's body, which has more than known if the writer did not read an answer.
	shown fields
	lineage

	// These are for the writer alone. The history drops them, since a long run cannot keep every body.
	from *workingCopy
	body object
}

// states says whether the request sets the field. Leaving a field out of a PUT, or out of a patched list, sets it too.
func (w *write) states(f field) bool {
	switch w.verb {
	case StatusUpdate, Update:
		return f.ofStatus() == w.verb.ofStatus() && f != deleting
	case StatusPatch, Patch:
		for changed := range w.changes {
			if changed == f || changed.place == f.place && f.place.isList() {
				return true
			}
		}
	}
	return false
}

// attempt is one sending of a write, and what its writer was told.
type attempt struct {
	*write
	// id travels in a header, so that the recorder can tell which attempt stored a version.
	id string
	// caller is the User-Agent, which several writers may share.
	writer, caller string
	// object is the name of the object.
	object string
	// began and ended are times on a clock that all writers share.
	began, ended int64
	// kills is how often restatus had been killed before.
	kills int64

	// code is 0 if the answer was lost.
	code int
	// outcome is the Restatus-Outcome header.
	outcome string
	// answer is nil unless the answer was an object.
	answer     *version
	answerBody object
	// current is the version that was stored just after a refusal, if the object existed.
	current *version
}

func (a *attempt) acknowledged() bool { return a.code == http.StatusOK }

// inDoubt says that the write may or may not have been stored.
func (a *attempt) inDoubt() bool { return a.code == 0 || a.code >= http.StatusInternalServerError }

func (a *attempt) rescued() bool { return a.acknowledged() && a.outcome == "rescued" }

func (a *attempt) hasHiddenAnswer() bool {
	return a.rescued() && a.answer != nil && a.answer.resourceVersion == a.sent.resourceVersion
}

func (a *attempt) metUnseenChange() bool { return a.outcome == string(UnseenChange) }

func (a *attempt) String() string {
	copy := "copy " + a.sent.resourceVersion
	if a.sent.marker != "" {
		copy += " with marker"
	}
	told := fmt.Sprint(a.code, " ", a.outcome)
	if a.answer != nil {
		told += " as " + a.answer.resourceVersion
	}
	return fmt.Sprintf("%s of %s: %s %s from %s, after %d kills -> %s", a.writer, a.caller, a.verb, a.changes, copy, a.kills, told)
}
