package proxy

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"restatus.dev/tests/rig"
)

// Each small controller here does with an answer what a real operator does. Someone edits its object between
// its first read and its first write. It runs direct, through restatus, and behind a fault that it must notice.

const fabric8 = "fabric8-kubernetes-client/7.3.1"

// stage is what one small controller works with.
type stage struct {
	client
	config *rest.Config
	o      object
	// edit is the other writer's merge patch.
	edit string
	// theirs is what that edit stored, once it is made.
	theirs doc
	fault  fault
}

// fault is a way of answering that restatus must not have.
type fault struct {
	// edit names the edit after which it does harm.
	edit  string
	agent string
	flags []string
	// answer replaces the answer to a rescued write.
	answer  func(sent, answer doc) doc
	noEcho  bool
	noFence bool
}

var (
	oldVersion = fault{edit: "label", answer: func(sent, _ doc) doc { return sent }}
	newSpec    = fault{edit: "spec", agent: fabric8}
)

// operator is a habit. Its run says what harm was done, or "".
type operator struct {
	wire
	agent string
	flags []string
	// noBase denies restatus the read of an earlier version.
	noBase bool
	// afterSpecEdit is "returned" if a spec edit is not to be rescued, and "remains" if docs/answers.md allows harm then.
	afterSpecEdit string
	fault         fault
	run           func(*stage) string
}

var (
	widgetsInJSON  = wire{widgets, jsonType}
	servicesInJSON = wire{services, jsonType}
)

var operators = map[string]operator{
	"Flink copies the version and writes the same status again": {wire: widgetsInJSON, agent: fabric8, fault: oldVersion, run: func(s *stage) string {
		sent, answer := s.write(s.o.status, func(read doc) doc { return read.with(`status: {savepoint: taken}`) })
		if s.put(s.o.status, sent.withVersionOf(answer)).StatusCode != http.StatusOK {
			return "it took the upgrade for failed, and erased the savepoint"
		}
		return ""
	}},
	"the Java Operator SDK trusts a cache that has reached the answer": {wire: servicesInJSON, agent: fabric8, fault: oldVersion, run: trustTheCache},
	"controller-runtime trusts a cache that has reached the answer": {
		wire: wire{services, protobufType}, afterSpecEdit: "remains", fault: oldVersion, run: trustTheCache,
	},
	"Argo Rollouts stores the answer in its informer": {wire: servicesInJSON, fault: fault{edit: "spec", noEcho: true}, run: storeTheAnswer(0)},
	"Argo Rollouts stores it after a reconcile of 1.5 s": {
		wire: servicesInJSON, fault: fault{edit: "spec", noEcho: true}, run: storeTheAnswer(1500 * time.Millisecond),
	},
	"Argo Rollouts stores it after 1.5 s, in protobuf": {
		wire: wire{services, protobufType}, fault: fault{edit: "spec", noEcho: true}, run: storeTheAnswer(1500 * time.Millisecond),
	},
	"Volcano fails on an answer that is older than its cache": {
		wire: wire{volcanoJobs, jsonType}, afterSpecEdit: "returned", fault: fault{edit: "spec", flags: []string{"--rule=jobs=safe"}},
		run: func(s *stage) string {
			if _, answer := s.write(s.o.status, ready); s.number(answer.version()) < s.number(s.theirs.version()) {
				return "it failed a write that had landed"
			}
			return ""
		},
	},
	"MongoDB's operator records the answer's spec as done": {wire: widgetsInJSON, fault: newSpec, run: func(s *stage) string {
		applied := ""
		for stored := s.o.read(); stored.text("metadata.annotations.done") != stored.text("spec"); stored = s.o.read() {
			sent, answer := s.write(s.o.status, ready)
			applied = sent.text("spec")
			s.patch(s.o.path, doc{}.set("metadata.annotations.done", answer.text("spec"))).ok()
		}
		if applied != s.o.read().text("spec") {
			return "it never applied the edit"
		}
		return ""
	}},
	"CloudNativePG validates the spec, writes, and uses the answer's spec": {wire: widgetsInJSON, fault: newSpec, run: func(s *stage) string {
		if validated, answer := s.write(s.o.status, ready); answer.text("spec") != validated.text("spec") {
			return "it acted on a spec that it had not checked"
		}
		return ""
	}},
	"KubeVirt puts its old status on the answer to an update": {
		wire: widgetsInJSON, flags: []string{everyScope}, fault: fault{edit: "label", noFence: true},
		run: func(s *stage) string {
			for {
				sent, answer := s.write(s.o.path, func(read doc) doc {
					if s.theirs == nil {
						s.o.addCondition("Theirs")
					}
					return read.with(finalizer)
				})
				caller := s.client
				if s.fault.noFence {
					caller = s.with("User-Agent", "another/1.0")
				}
				if caller.put(s.o.status, answer.set("status", sent["status"]).withCondition("Ours")).StatusCode == http.StatusOK {
					break
				}
			}
			if s.o.read().conditions() != "Theirs,Ours" {
				return "it undid the other writer's status"
			}
			return ""
		},
	},
	"MinIO sends a blank spec with its status, and carries on with the answer": {
		wire: widgetsInJSON, flags: []string{"--strategy=overwrite"}, noBase: true, fault: oldVersion,
		run: func(s *stage) string {
			if _, answer := s.write(s.o.status, func(read doc) doc { return ready(read).set("spec", doc{}) }); answer.text("spec.size") == "" {
				return "it reconciled an empty spec"
			}
			return ""
		},
	},
	"an operator asks the answer whether a rollout is done": {
		wire: wire{deployments, protobufType}, flags: []string{everyScope, "--strategy=disjoint"}, fault: oldVersion,
		run: func(s *stage) string {
			s.o.editStatus(`observedGeneration: 1`)
			_, answer := s.write(s.o.path, func(read doc) doc {
				return read.with(`spec: {template: {spec: {containers: [{name: a, image: new}]}}}`)
			})
			if s.number(answer.text("status.observedGeneration")) >= s.number(answer.text("metadata.generation")) {
				return "it heard that the rollout was done"
			}
			return ""
		},
	},
	"a worker writes progress from each answer, and reads only after a 409": {
		wire: widgetsInJSON, fault: fault{edit: "label", answer: doc.withVersionOf},
		run: func(s *stage) string {
			held := s.get(s.o.path).ok()
			s.disturb()
			// The edit is the cancellation. Direct, the first write ends the work. A hidden answer allows four follow-ups.
			for progress := range 6 {
				answer, isStored := s.attemptWrite(s.o.status, held.set("status.progress", progress))
				if held = answer; !isStored {
					held = s.get(s.o.path).ok()
				}
				if held.text("spec")+held.text("metadata.labels") == s.theirs.text("spec")+s.theirs.text("metadata.labels") {
					return ""
				}
			}
			return "it did not see the cancellation"
		},
	},
}

func ready(read doc) doc { return read.set("status.conditions", nil).withCondition("Ready") }

// trustTheCache allocates an ID, waits for its informer to reach the answer's version, and reads from that.
func trustTheCache(s *stage) string {
	// The delay is in the controller's own process, where the cache wait cannot see it.
	store := s.informer(200 * time.Millisecond)
	_, answer := s.write(s.o.status, ready)
	var read doc
	eventually(s.t, "the cache has reached the answer", true, func() bool {
		read = s.cached(store)
		return s.number(read.version()) >= s.number(answer.version())
	})
	if read.conditions() == "" {
		return "it did not find its own write, and allocated a second ID"
	}
	return ""
}

// storeTheAnswer writes a status, and puts the answer into its informer when the reconcile ends.
func storeTheAnswer(reconcile time.Duration) func(*stage) string {
	return func(s *stage) string {
		store := s.informer(0)
		_, answer := s.write(s.o.status, ready)
		stored := s.o.read()
		// It is worst if the informer has had every event by then.
		eventually(s.t, "the cached version", stored.version(), func() string { return s.cached(store).version() })
		time.Sleep(reconcile)
		var typed corev1.Service
		must(s.t, json.Unmarshal(answer.json(), &typed))
		must(s.t, store.Update(&typed))

		patience := rig.Patience
		if s.fault.noEcho {
			patience = 5 * time.Second
		}
		ctx, cancel := context.WithTimeout(s.t.Context(), patience)
		defer cancel()
		for s.cached(store).version() != stored.version() {
			if time.Sleep(10 * time.Millisecond); ctx.Err() != nil {
				return "its informer keeps the object from before the edit"
			}
		}
		return ""
	}
}

func TestNoOperatorDoesWorseThanDirect(t *testing.T) {
	each(t, operators, func(t *testing.T, op operator) {
		for _, edit := range []string{"label", "spec"} {
			t.Run("after a "+edit+" edit", func(t *testing.T) {
				direct, _ := op.play(t, edit, false, fault{})
				equal(t, "the harm direct", direct, "")
				through, rescued := op.play(t, edit, true, fault{})
				equal(t, "a write was rescued", rescued, edit == "label" || op.afterSpecEdit != "returned")
				if edit == "label" || op.afterSpecEdit != "remains" {
					equal(t, "the harm through restatus", through, "")
				}
			})
		}
		if harm, _ := op.play(t, op.fault.edit, true, op.fault); harm == "" {
			t.Error("the controller comes to no harm behind the fault either, so it proves nothing")
		}
	})
}

// play runs the controller once, and says what harm was done and whether a write was rescued.
func (op operator) play(t *testing.T, edit string, isProxied bool, f fault) (string, bool) {
	t.Helper()
	s := &stage{config: cluster.Admin(), o: admin(t).create(newNamespace(t), op.kind), edit: op.specEdit, fault: f}
	if edit == "label" {
		s.edit = `metadata: {labels: {edited: a}, annotations: {edited: a}}`
	}
	rescued := func() bool { return false }
	if isProxied {
		proxy, tap := startTapped(t, slices.Concat(op.flags, f.flags)...)
		if op.noBase {
			tap.on(readBase, func(e exchange) { e.fail(http.StatusForbidden) })
		}
		s.config, rescued = proxy.Config(), func() bool { return proxy.metric("restatus_rescue_attempts_count") > 0 }
	}
	s.config.UserAgent, s.config.ContentType = cmp.Or(f.agent, op.agent, "controller/1.0"), op.encoding
	s.client = connect(t, s.config).speaking(op.encoding).with("User-Agent", s.config.UserAgent)
	return op.run(s), rescued()
}

// disturb makes the other writer's edit, the first time that it is called.
func (s *stage) disturb() {
	if s.theirs == nil {
		s.theirs = s.o.edit("%s", s.edit)
	}
}

// write reads, decides and writes, and starts again after a 409.
func (s *stage) write(path string, decide func(read doc) doc) (sent, answer doc) {
	for isStored := false; !isStored; {
		sent = decide(s.get(s.o.path).ok())
		s.disturb()
		answer, isStored = s.attemptWrite(path, sent)
	}
	return sent, answer
}

func (s *stage) attemptWrite(path string, sent doc) (answer doc, isStored bool) {
	got := s.put(path, sent)
	if got.StatusCode == http.StatusConflict {
		return nil, false
	}
	answer = got.is(http.StatusOK).doc()
	if s.fault.answer != nil {
		answer = s.fault.answer(sent, answer)
	}
	return answer, true
}

func (s *stage) number(text string) int { return try(strconv.Atoi(text))(s.t) }

// informer runs a real informer on Services that takes this long for each event.
func (s *stage) informer(delay time.Duration) cache.Store {
	config := rest.CopyConfig(s.config)
	config.UserAgent += "/informers"
	if s.fault.noEcho {
		config = cluster.Admin()
	}
	factory := informers.NewSharedInformerFactoryWithOptions(kubernetes.NewForConfigOrDie(config), 0,
		informers.WithNamespace(s.o.created.text("metadata.namespace")),
		informers.WithTransform(func(object any) (any, error) {
			time.Sleep(delay)
			return object, nil
		}))
	informer := factory.Core().V1().Services().Informer()
	factory.Start(s.t.Context().Done())
	s.t.Cleanup(factory.Shutdown)
	eventually(s.t, "the informer's sync", true, informer.HasSynced)
	return informer.GetStore()
}

func (s *stage) cached(store cache.Store) doc {
	return try(runtime.DefaultUnstructuredConverter.ToUnstructured(store.List()[0]))(s.t)
}
