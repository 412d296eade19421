package proxy

import "testing"

func TestMetadataOfABuiltInKindMergesThreeWays(t *testing.T) {
	// Each field is a merge patch of the metadata. An empty want means that the 409 is returned.
	type edits struct{ base, ours, theirs, want string }
	owner := func(uid, name string) string {
		return "{apiVersion: v1, kind: ConfigMap, name: " + name + ", uid: " + uid + "}"
	}
	a, b, c := owner("a", "one"), owner("b", "one"), owner("c", "one")
	each(t, map[string]edits{
		"what they added stays": {
			``, ``,
			`annotations: {theirs: a}, labels: {theirs: a}, finalizers: [test.dev/theirs], ownerReferences: [` + a + `]`,
			`annotations: {theirs: a}, labels: {theirs: a}, finalizers: [test.dev/theirs], ownerReferences: [` + a + `]`,
		},
		"what they removed stays removed": {
			`annotations: {old: a}, labels: {old: a}, finalizers: [test.dev/old], ownerReferences: [` + a + `]`, ``,
			`annotations: null, labels: null, finalizers: null, ownerReferences: null`,
			`annotations: null, labels: null, finalizers: null, ownerReferences: null`,
		},
		"both add": {
			``,
			`annotations: {ours: "é\n"}, labels: {ours: ""}, finalizers: [test.dev/ours], ownerReferences: [` + a + `]`,
			`annotations: {theirs: a}, labels: {theirs: a}, finalizers: [test.dev/theirs], ownerReferences: [` + b + `]`,
			`annotations: {ours: "é\n", theirs: a}, labels: {ours: "", theirs: a}, finalizers: [test.dev/theirs, test.dev/ours], ownerReferences: [` + b + `,` + a + `]`,
		},
		"we remove while they add": {
			`annotations: {old: a}, labels: {old: a}, finalizers: [test.dev/old], ownerReferences: [` + a + `]`,
			`annotations: null, labels: null, finalizers: null, ownerReferences: null`,
			`annotations: {theirs: a}, finalizers: [test.dev/old, test.dev/theirs], ownerReferences: [` + a + `,` + c + `]`,
			`annotations: {old: null, theirs: a}, labels: null, finalizers: [test.dev/theirs], ownerReferences: [` + c + `]`,
		},
		"we take control of an owner reference": {
			`ownerReferences: [` + a + `]`,
			`ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: one, uid: a, controller: true, blockOwnerDeletion: false}]`,
			`labels: {theirs: a}`,
			`ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: one, uid: a, controller: true, blockOwnerDeletion: false}]`,
		},
		"both make the same change":      {`labels: {k: old}`, `labels: {k: new}`, `labels: {k: new}`, ``},
		"we drop what they changed":      {`labels: {k: old}`, `labels: null`, `labels: {k: theirs}`, `labels: {k: theirs}`},
		"we change what they dropped":    {`labels: {k: old}`, `labels: {k: ours}`, `labels: null`, ``},
		"both change a label":            {`labels: {k: old}`, `labels: {k: ours}`, `labels: {k: theirs}`, ``},
		"both add an annotation":         {``, `annotations: {k: ours}`, `annotations: {k: theirs}`, ``},
		"both change an owner reference": {`ownerReferences: [` + a + `]`, `ownerReferences: [` + owner("a", "ours") + `]`, `ownerReferences: [` + owner("a", "theirs") + `]`, ``},
	}, func(t *testing.T, e edits) {
		s := start(t)
		for _, encoding := range encodings {
			o := create(t, services, "metadata: {"+e.base+"}")
			theirs := o.edit(`metadata: {%s}`, e.theirs)
			answer := s.speaking(encoding).put(o.status, o.created.with(`metadata: {%s}`, e.ours).withCondition("Ours"))
			if e.want == "" {
				answer.returned("collision")
				equal(t, "the stored object", o.read(), theirs)
				continue
			}
			equal(t, "conditions", answer.rescued().conditions(), "Ours")
			o.read().has(t, `metadata: {%s}`, e.want)
		}
	})
}

// This is why a rescue starts from the current object.
func TestAStaleBodyUnderANewVersionWouldDeleteTheirMetadata(t *testing.T) {
	t.Parallel()
	o := create(t, services)
	theirs := o.edit(`metadata: {annotations: {theirs: a}, finalizers: [test.dev/theirs]}`)
	o.rival.put(o.status, o.created.withCondition("Ours").withVersionOf(theirs)).ok()
	o.read().has(t, `metadata: {annotations: null, finalizers: null}`)
}

func TestAnObjectThatIsBeingDeletedStaysSo(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		o := create(t, w.kind, `metadata: {finalizers: [test.dev/hold]}`)
		o.remove()
		deleting := o.read()
		start(t).speaking(w.encoding).put(o.status, o.created.withCondition("Ours")).rescued()
		o.read().has(t, `metadata: {finalizers: [test.dev/hold], deletionTimestamp: %q}`, deleting.text("metadata.deletionTimestamp"))
	})
}
