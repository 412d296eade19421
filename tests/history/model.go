// Package history checks that nobody's write is lost. Several writers race on a few objects, some through
// restatus and some direct. Afterwards every version that the server stored must equal the one before
// it, changed by exactly the write that was acknowledged with that version.
package history

import (
	"fmt"
	"maps"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// object is a Tally. Every writer has a label, a spec field and a condition of its own.
// The counter and the lock are shared.
type object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   map[string]string `json:"spec"`
	Status struct {
		Counter    int         `json:"counter,omitempty"`
		Lock       string      `json:"lock,omitempty"`
		Conditions []condition `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

type condition struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

const (
	counterField = "counter"
	lockField    = "lock"
)

// fields is an object's content, flattened. A missing field is "".
type fields map[string]string

func (o *object) fields() fields {
	flat := fields{lockField: o.Status.Lock}
	if o.Status.Counter > 0 {
		flat[counterField] = strconv.Itoa(o.Status.Counter)
	}
	for writer, value := range o.Labels {
		flat["label "+writer] = value
	}
	for writer, value := range o.Spec {
		flat["spec "+writer] = value
	}
	for _, condition := range o.Status.Conditions {
		flat["condition "+condition.Type] = condition.Message
	}
	return flat
}

// versionID names one stored version of one object.
type versionID struct {
	uid             types.UID
	resourceVersion string
}

func (o *object) version() versionID { return versionID{o.UID, o.ResourceVersion} }

// version is what the server's own watch showed.
type version struct {
	id      versionID
	created bool
	fields  fields
}

// write is a change to one field that its writer was told had succeeded.
type write struct {
	writer, field string
	// from is the value in the writer's copy, and to is the value that it wrote.
	from, to string
	// read is the version of the writer's copy, and stored is the version in the answer.
	read, stored versionID
}

// Class is a kind of violation.
type Class string

const (
	Counter Class = "the counter is not the number of acknowledged increments"
	Lock    Class = "the lock does not have exactly its one holder"
	Edit    Class = "an acknowledged edit disappeared"
	Answer  Class = "an answer does not match what the server stored"
)

// Violations has a line for each fault found.
type Violations map[Class][]string

func (v Violations) add(class Class, at versionID, format string, args ...any) {
	v[class] = append(v[class], fmt.Sprintf("%s at %s: ", at.uid, at.resourceVersion)+fmt.Sprintf(format, args...))
}

func classOf(field string) Class {
	switch field {
	case counterField:
		return Counter
	case lockField:
		return Lock
	}
	return Edit
}

// check replays the acknowledged writes in the server's order.
func check(versions []version, writes []write) Violations {
	found := Violations{}
	acknowledged := map[versionID][]write{}
	for _, w := range writes {
		acknowledged[w.stored] = append(acknowledged[w.stored], w)
		if w.read.uid != w.stored.uid {
			found.add(Answer, w.stored, "%s wrote to a re-created object", w.writer)
		}
	}
	previous := map[types.UID]fields{}
	for _, stored := range versions {
		want := fields{}
		maps.Copy(want, previous[stored.id.uid])
		causes := acknowledged[stored.id]
		if len(causes) == 0 && !stored.created {
			found.add(Answer, stored.id, "nobody was told of this write")
		}
		for _, w := range causes {
			// A shared field is read, changed and written: the write is valid only on the value that was read.
			if class := classOf(w.field); class != Edit && want[w.field] != w.from {
				found.add(class, stored.id, "%s changed the %s from %q to %q, but it was %q", w.writer, w.field, w.from, w.to, want[w.field])
			}
			want[w.field] = w.to
		}
		either := maps.Clone(want)
		maps.Copy(either, stored.fields)
		for field := range either {
			if stored.fields[field] != want[field] {
				found.add(classOf(field), stored.id, "%s is %q, not %q, after %+v", field, stored.fields[field], want[field], causes)
			}
		}
		previous[stored.id.uid] = stored.fields
		delete(acknowledged, stored.id)
	}
	for id, phantoms := range acknowledged {
		found.add(Answer, id, "the server never stored %+v", phantoms)
	}
	return found
}
