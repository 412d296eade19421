package history

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"

	"restatus.dev/tests/rig"
)

// writer behaves like one loop of a controller: correct against an API server, but not careful beyond that.
type writer struct {
	name string
	api  *client
	race *race
	// ctx ends when the race has failed. Habits then run to their end without sending anything.
	ctx    context.Context
	random *rand.Rand
	// rival writes to the same objects without going through restatus. It is nil in a writer that is itself a rival.
	rival *writer

	// at is the index of the object that the writer is working on, in mixes and in the maps below.
	at int
	// held has the copy that the next habit may start from, and oldest a copy that is kept for ever.
	held, oldest map[int]*workingCopy
	// last is the latest write that was acknowledged.
	last map[int]*write

	serial   int
	attempts []*attempt
	// kept is the history's record of the write that was sent last. A resend shares it, which shows
	// the checker that the two attempts are one decision.
	kept struct{ of, record *write }
}

// run follows one habit after another until the race is over.
func (w *writer) run() {
	for w.ctx.Err() == nil && !w.race.over() {
		w.at = w.random.IntN(len(mixes))
		w.rival.at = w.at
		// A copy that is kept is as old as this writer's last visit, like one from a lagging cache.
		held := w.held[w.at]
		if held == nil || !w.oneIn(3) {
			if held = w.read(); held == nil {
				return
			}
			if w.oneIn(2) {
				w.nudge(held)
			}
		}
		w.held[w.at] = pick(w, habits)(w, held)
	}
}

// read gets the current object, and creates it if it is gone. It returns nil only if the race has failed.
func (w *writer) read() *workingCopy {
	var current object
	err := rig.Until(w.ctx, func(ctx context.Context) error {
		got, err := w.api.get(ctx, objectName(w.at))
		if err == nil && got.code == http.StatusNotFound {
			got, err = w.api.create(ctx, objectName(w.at))
		}
		if err != nil {
			if crash := w.race.victim.crash(); crash != nil {
				w.race.fail(crash)
			}
			return err
		}
		if got.code != http.StatusOK && got.code != http.StatusCreated {
			return fmt.Errorf("%d %s", got.code, got.body)
		}
		current, err = decode(got.body)
		return err
	})
	if err != nil {
		w.race.fail(fmt.Errorf("%s reading %s: %w", w.name, objectName(w.at), err))
		return nil
	}
	if w.api.caller == stripper {
		current.meta().SetManagedFields(nil)
	}
	return copyOf(current)
}

// send makes one attempt at a write, and notes it for the checker.
func (w *writer) send(write *write) *attempt {
	if w.rival != nil {
		w.interfere()
		w.maybeKill(1)
	}
	name := objectName(w.at)
	a := &attempt{write: write, writer: w.name, caller: w.api.caller, object: name, began: w.race.clock.Add(1), kills: w.race.kills.Load()}
	a.id = fmt.Sprint(a.began)
	if got, err := w.api.write(w.ctx, name, a); err == nil {
		a.code, a.outcome = got.code, got.outcome
		if a.acknowledged() {
			a.answerBody, err = decode(got.body)
			if err != nil {
				w.race.fail(fmt.Errorf("the answer to %s: %w", a, err))
				a.code = 0
			}
		}
	}
	a.ended = w.race.clock.Add(1)
	switch {
	case a.acknowledged():
		if a.answerBody != nil {
			a.answer = a.answerBody.version()
		}
		w.last[w.at] = write
		w.race.acknowledged.Add(1)
	case a.inDoubt():
		// The read returns once restatus is back, so that the habit goes on with the new process.
		w.read()
	default:
		a.current = w.race.recorder.current(name)
	}
	w.note(a)
	return a
}

// note keeps an attempt without its bodies.
func (w *writer) note(a *attempt) {
	if w.kept.of != a.write {
		record := *a.write
		record.from, record.body = nil, nil
		w.kept.of, w.kept.record = a.write, &record
	}
	noted := *a
	noted.write, noted.answerBody = w.kept.record, nil
	w.attempts = append(w.attempts, &noted)
}

// newValue is a value that this writer has never written.
func (w *writer) newValue() string {
	w.serial++
	return strconv.Itoa(100 + w.serial)
}

func (w *writer) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func pick[T any](w *writer, from []T) T { return from[w.random.IntN(len(from))] }
