package proxy

import "testing"

func TestTheCallerIsNotShownAGenerationThatItHasNotRead(t *testing.T) {
	each(t, map[string]wire{
		"custom resource": {widgets, jsonType}, "JSON": {deployments, jsonType}, "protobuf": {deployments, protobufType},
	}, func(t *testing.T, w wire) {
		// The controller writes twice, and stamps what the first answer says as observed.
		stamped := func(s sidecar, size string) doc {
			caller, o := s.speaking(w.encoding), create(t, w.kind, size)
			o.edit("%s", w.specEdit)
			answer := caller.put(o.status, o.created.withCondition("Working")).rescued()
			for _, condition := range []string{"Halfway", "Done"} {
				answer = caller.put(o.status, answer.withCondition(condition).set("status.observedGeneration", answer.at("metadata.generation"))).ok()
			}
			equal(t, "the generation in a GET", caller.get(o.path).ok().text("metadata.generation"), "2")
			return o.read()
		}
		guarded, unguarded := start(t), startUnguarded(t)
		for _, size := range []string{"{}", ballast} {
			stamped(unguarded, size).has(t, `{metadata: {generation: 2}, status: {observedGeneration: 2}}`)
			stamped(guarded, size).has(t, `{metadata: {generation: 2}, status: {observedGeneration: 1}}`)
		}
	})
}

// A controller that adds its finalizer between two status writes stamps the generation of that answer.
func TestAWholeUpdateAfterARescueDoesNotShowTheNewGenerationEither(t *testing.T) {
	each(t, encodings, func(t *testing.T, encoding string) {
		caller, o := start(t).speaking(encoding), create(t, deployments)
		o.edit("%s", deployments.specEdit)
		answer := caller.put(o.status, o.created.withCondition("Working")).rescued()
		caller.put(o.path, answer.with(`metadata: {finalizers: [test.dev/ours]}`)).ok().has(t, `metadata: {generation: 1}`)
	})
}

func TestACallerThatReadsAgainSeesTheNewGeneration(t *testing.T) {
	each(t, encodings, func(t *testing.T, encoding string) {
		caller, o := start(t).speaking(encoding), create(t, deployments)
		o.edit("%s", deployments.specEdit)
		caller.put(o.status, o.created.withCondition("Working")).rescued().has(t, `metadata: {generation: 1}`)
		caller.put(o.status, caller.get(o.path).ok().withCondition("Done")).ok().has(t, `metadata: {generation: 2}`)
	})
}
