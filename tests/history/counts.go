package history

import "strings"

// Event is something that has to happen during a race for a result without violations to mean anything.
type Event string

const (
	Acknowledged  Event = "acknowledged"
	Kill          Event = "kills"
	DoubtStored   Event = "unanswered and stored"
	DoubtUnstored Event = "unanswered and not stored"
	Removal       Event = "objects removed"
	TrueAnswer    Event = "true answers"
	HiddenAnswer  Event = "hidden answers"
	UnseenChange  Event = "returned; reason=unseen_change"
)

// The design accepts these, so they are counted apart from the violations. docs/answers.md explains each.
const (
	LossAtSecondTry Event = "accepted: losses by a copy that cannot be told, after one refusal"
	LossAtThirdTry  Event = "accepted: losses by a copy with a marker, after two refusals"
	SameChange      Event = "accepted: changes that repeated the unseen change"
	NeedlessRefusal Event = "accepted: refusals of a current copy"
)

// Rescue is a rescued request that carried no marker.
func Rescue(verb Verb) Event { return Event("rescued " + verb) }

// FollowUp is a rescued PUT that carried the marker of an earlier answer.
func FollowUp(verb Verb) Event { return Event("follow-up " + verb) }

// FollowUpTo is a rescued PUT that carried the marker from the answer to a request of this verb.
func FollowUpTo(verb Verb) Event { return Event("follow-up to " + verb) }

// Counts says how often each event happened. It also has the conflicts that restatus returned, by reason.
type Counts map[Event]int64

func (h history) count(kills int64) Counts {
	counts := Counts{Kill: kills}
	stored := map[string]bool{}
	for _, commits := range h.commits {
		for _, commit := range commits {
			stored[commit.attempt] = true
			if commit.gone() {
				counts[Removal]++
			}
		}
	}
	marked := map[string]Verb{}
	for _, a := range h.attempts {
		switch {
		case a.inDoubt() && stored[a.id]:
			counts[DoubtStored]++
		case a.inDoubt():
			counts[DoubtUnstored]++
		case strings.HasPrefix(a.outcome, "returned"):
			counts[Event(a.outcome)]++
		case a.rescued() && a.sent.marker != "":
			counts[FollowUp(a.verb)]++
			counts[FollowUpTo(marked[a.sent.marker])]++
		case a.rescued():
			counts[Rescue(a.verb)]++
		}
		if a.hasHiddenAnswer() {
			counts[HiddenAnswer]++
		} else if a.rescued() {
			counts[TrueAnswer]++
		}
		if a.acknowledged() {
			counts[Acknowledged]++
		}
		// Each writer's attempts are in order, so an answer comes before its follow-ups.
		if a.answer != nil && a.answer.marker != "" {
			marked[a.answer.marker] = a.verb
		}
	}
	return counts
}
