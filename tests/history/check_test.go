package history

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
)

var (
	ownLabel     = field{inLabels, "a"}
	ownCondition = field{inConditions, "a"}
	resource     = field{inStatus, resourcePrefix + "b"}
)

// script builds the history of one object by hand. Each write gets a correct answer unless a test alters it.
type script struct {
	history
	first *version
}

func newScript(content fields) *script {
	first := &version{uid: "first", resourceVersion: "1", generation: 1, fields: content}
	return &script{history{commits: map[string][]commit{"o": {{created: true, stored: first}}}}, first}
}

func (s *script) last() *commit { return &s.commits["o"][len(s.commits["o"])-1] }

func (s *script) current() *version { return s.last().stored }

// refuse adds a write that is made from the given copy and gets a 409.
func (s *script) refuse(writer string, verb Verb, from *version, changes fields) *attempt {
	sent := *from
	sent.fields = from.fields.with(changes)
	a := &attempt{
		write: &write{verb: verb, sent: &sent, known: from.fields, shown: from.fields, changes: changes},
		id:    fmt.Sprint(len(s.attempts)), writer: writer, caller: writer, code: http.StatusConflict, current: s.current(),
	}
	a.began = int64(len(s.attempts) + 1)
	a.ended = a.began
	s.attempts = append(s.attempts, a)
	return a
}

// store adds a write that is made from the given copy and is stored. It counts as rescued if the copy is stale.
func (s *script) store(writer string, verb Verb, from *version, changes fields) *attempt {
	a := s.refuse(writer, verb, from, changes)
	stored := *s.current()
	stored.resourceVersion, stored.fields = fmt.Sprint(len(s.commits["o"])+1), stored.fields.with(changes)
	answer := stored
	if from.resourceVersion != s.current().resourceVersion {
		if from.fields.swapsSpec(s.current().fields) {
			answer = *a.sent
		}
		answer.marker, a.outcome = "marker", "rescued"
	}
	a.code, a.answer = http.StatusOK, &answer
	s.commits["o"] = append(s.commits["o"], commit{attempt: a.id, stored: &stored})
	return a
}

// rescue adds a spec edit by "b", and then a status write by "a" that conflicts with it and is rescued.
func (s *script) rescue() *attempt {
	s.store("b", Update, s.current(), fields{size: "500"})
	return s.store("a", StatusUpdate, s.first, fields{ownCondition: "1"})
}

// fence adds a label edit by "b", and then a status write by "a" that gets a true answer. It returns the
// old copy with the new version.
func (s *script) fence() *version {
	s.store("b", Update, s.current(), fields{keep: present})
	s.current().managers, s.attempts[0].answer.managers = 2, 2
	old := *s.store("a", StatusUpdate, s.first, fields{ownCondition: "1"}).sent
	s.current().managers, s.attempts[1].answer.managers = 3, 3
	old.resourceVersion = s.current().resourceVersion
	return &old
}

// undo adds an update by "a" that removes the label behind the fence, after so many refusals.
func (s *script) undo(from *version, refusals int) {
	for range refusals {
		s.refuse("a", Update, from, nil).outcome = string(UnseenChange)
	}
	a := s.store("a", Update, from, nil)
	a.fenced, a.fencedPut = true, true
	delete(s.current().fields, keep)
}

func TestEachFaultIsFoundAndNothingElse(t *testing.T) {
	for name, test := range map[string]struct {
		play func(*script)
		want []Class
	}{
		"a rescue": {func(s *script) { s.rescue() }, nil},
		"a lost answer, whether stored or not": {func(s *script) {
			s.rescue().code = 0
			s.refuse("a", Update, s.current(), fields{ownLabel: "1"}).code = http.StatusBadGateway
		}, nil},
		"a stale copy is refused": {func(s *script) {
			s.rescue()
			s.refuse("a", Update, s.first, fields{ownLabel: "1"})
		}, nil},
		"a change came and went, and the stored version is handed out": {func(s *script) {
			s.store("b", Update, s.current(), fields{size: "500"})
			s.store("b", Update, s.current(), fields{size: ""})
			a := s.store("a", StatusUpdate, s.first, fields{ownCondition: "1"})
			a.answer = s.current()
		}, nil},
		"a true answer": {func(s *script) { s.fence() }, nil},
		"a true answer has no marker": {func(s *script) {
			s.fence()
			s.attempts[1].answer.marker = ""
		}, []Class{Unmarked}},
		"a true answer swaps the spec": {func(s *script) { s.rescue().answer = s.current() }, []Class{Swapped}},
		"fabric8 gets the new spec": {func(s *script) {
			a := s.rescue()
			marked := *s.current()
			marked.marker, a.answer, a.caller = "marker", &marked, fabric8
		}, nil},
		"an answer is hidden after a label edit": {func(s *script) {
			s.fence()
			s.attempts[1].answer = s.attempts[1].sent
		}, []Class{Untrue}},
		"a fifth follow-up is rescued": {func(s *script) {
			a := s.rescue()
			a.sent.marker, a.hidden = "marker", 5
		}, []Class{Endless}},
		"a copy that cannot be told passes at once":      {func(s *script) { s.undo(s.fence(), 0) }, []Class{Edit}},
		"a copy that cannot be told passes its next try": {func(s *script) { s.undo(s.fence(), 1) }, nil},
		"the server itself refuses a finalizer that outlasts a fence": {func(s *script) {
			from := s.fence()
			s.refuse("a", Update, from, fields{guard: present}).outcome = string(UnseenChange)
			a := s.refuse("a", Update, from, fields{guard: present})
			a.code, a.fenced = http.StatusUnprocessableEntity, true
		}, nil},
		"it has to refuse one that the fence let through at once": {func(s *script) {
			a := s.refuse("a", Update, s.fence(), fields{guard: present})
			a.code, a.fenced = http.StatusUnprocessableEntity, true
		}, []Class{Answer}},
		"an old copy passes after many refusals": {func(s *script) {
			old := s.fence()
			old.managers = 1
			s.undo(old, 5)
		}, []Class{Edit}},
		"a marked copy passes its second try": {func(s *script) {
			marked := s.fence()
			marked.marker = "marker"
			s.undo(marked, 1)
		}, []Class{Edit}},
		"a fence refuses the answer": {func(s *script) {
			s.fence()
			s.refuse("a", Update, s.attempts[1].answer, fields{keep: ""}).outcome = string(UnseenChange)
		}, nil},
		"a fence refuses a copy that is known to be fresh": {func(s *script) {
			s.fence()
			s.refuse("a", Update, s.current(), fields{keep: ""}).outcome = string(UnseenChange)
		}, []Class{Refusal}},
		"a fence refuses another caller": {func(s *script) {
			s.fence()
			s.refuse("b", Update, s.attempts[1].answer, fields{keep: ""}).outcome = string(UnseenChange)
		}, []Class{Refusal}},
		"a caller repeats its condition with something new": {func(s *script) {
			s.store("a", StatusUpdate, s.first, fields{conditionClaim: present})
			s.store("a", StatusUpdate, s.first, fields{conditionClaim: present, ownCondition: "1"})
		}, nil},
		"a caller repeats its condition alone": {func(s *script) {
			s.store("a", StatusUpdate, s.first, fields{conditionClaim: present})
			s.store("a", StatusUpdate, s.first, fields{conditionClaim: present})
		}, []Class{Lock}},
		"a caller repeats another's condition with something new": {func(s *script) {
			s.store("b", StatusUpdate, s.first, fields{conditionClaim: present})
			s.store("a", StatusUpdate, s.first, fields{conditionClaim: present, ownCondition: "1"})
		}, []Class{Lock}},
		"two increments become one": {func(s *script) {
			s.store("b", Update, s.first, fields{specCounter: "1"})
			s.store("a", Update, s.first, fields{specCounter: "1"})
		}, []Class{Counter}},
		"a rescue undoes an edit": {func(s *script) {
			s.rescue()
			delete(s.current().fields, size)
		}, []Class{Edit}},
		"a write lands on a re-created object": {func(s *script) {
			s.rescue().sent.uid = "earlier"
		}, []Class{Edit}},
		"a later write brings back a lock that was released by force": {func(s *script) {
			answer := s.rescue().answer
			s.store("a", StatusUpdate, answer, fields{stateLock: "a"})
			held := s.attempts[len(s.attempts)-1].answer
			s.store("b", StatusUpdate, s.current(), fields{stateLock: ""})
			s.store("a", StatusUpdate, held, fields{ownCondition: "2"})
			s.current().fields[stateLock] = "a"
		}, []Class{Lock}},
		"a resent increment lands again after a decrement": {func(s *script) {
			first := s.store("a", StatusUpdate, s.first, fields{statusCounter: "1"})
			s.store("b", StatusUpdate, s.current(), fields{statusCounter: ""})
			s.store("a", StatusUpdate, s.first, fields{statusCounter: "1"}).write = first.write
		}, []Class{Twice}},
		"a change is acknowledged and dropped": {func(s *script) {
			s.rescue()
			delete(s.current().fields, ownCondition)
		}, []Class{Dropped}},
		"a restated value is dropped for the writer's own": {func(s *script) {
			s.store("a", Update, s.first, fields{ownLabel: "1"})
			s.store("a", Update, s.first, nil)
		}, []Class{Dropped}},
		"a restated value is dropped for another writer's": {func(s *script) {
			s.store("b", Update, s.first, fields{ownLabel: "1"})
			s.store("a", Update, s.first, nil)
		}, nil},
		"the guard goes while a resource is unknown": {func(s *script) {
			s.store("b", StatusUpdate, s.first, fields{resource: "1"})
			s.store("a", Update, s.first, fields{guard: ""})
		}, []Class{Leak}},
		"a delete passes over an edit": {func(s *script) {
			s.store("b", Update, s.first, fields{keep: present})
			unearned := *s.first
			unearned.resourceVersion = s.current().resourceVersion
			s.store("a", Delete, &unearned, fields{deleting: present})
		}, []Class{Deletion}},
		"the marker is stored": {func(s *script) {
			s.rescue()
			s.current().marker = "marker"
		}, []Class{Marker}},
		"a stored write is refused": {func(s *script) { s.rescue().code = http.StatusConflict }, []Class{Answer}},
		"a rescue is not declared":  {func(s *script) { s.rescue().outcome = "" }, []Class{Answer}},
		"an acknowledged write is not stored": {func(s *script) {
			s.refuse("a", Update, s.first, fields{ownLabel: "1"}).code = http.StatusOK
		}, []Class{Answer}},
		"a version is stored by nobody": {func(s *script) {
			s.rescue()
			s.attempts = s.attempts[:1]
		}, []Class{Answer}},
		"an ordinary answer is altered": {func(s *script) {
			s.store("a", Update, s.first, fields{ownLabel: "1"}).answer.generation++
		}, []Class{Answer}},
		"a current copy is refused": {func(s *script) {
			s.refuse("a", Update, s.first, fields{ownLabel: "1"})
		}, []Class{Refusal}},
		"the answer has the stored version": {func(s *script) {
			a := s.rescue()
			a.answer.resourceVersion = s.current().resourceVersion
		}, []Class{Unearned}},
		"the answer has their spec": {func(s *script) {
			a := s.rescue()
			a.answer.fields = s.current().fields
		}, []Class{Theirs}},
		"an update's answer has the status that its caller knew, not the one that it carried": {func(s *script) {
			first := s.rescue()
			a := s.store("a", Update, first.answer, fields{ownLabel: "1"})
			a.earlier, a.shown = []fields{first.known}, a.known.with(fields{ownCondition: "2"})
		}, nil},
		"the answer has their generation": {func(s *script) { s.rescue().answer.generation++ }, []Class{Theirs}},
		"the answer has no marker":        {func(s *script) { s.rescue().answer.marker = "" }, []Class{Unmarked}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(fields{guard: present})
			test.play(s)
			if found, _ := s.check(); !slices.Equal(slices.Sorted(maps.Keys(found)), test.want) {
				t.Errorf("the checker found %q, not %q", found, test.want)
			}
		})
	}
}
