package proxy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

// webhook is a real admission webhook for the updates of one Deployment, its status included.
type webhook struct {
	mu sync.Mutex
	// calls has "dry" or "real" for each update from the controller.
	calls []string
}

const controllerName = "controller"

// admitted creates a Deployment behind a mutating webhook. The webhook admits the other writer's updates unchanged,
// and applies the JSON patch that decide returns to each of the controller's.
func admitted(t *testing.T, decide func(doc) []doc) (object, *webhook) {
	t.Helper()
	hook, name, isLive := &webhook{}, unique("webhook"), make(chan struct{}, 1)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if review.Request.UserInfo.Username == controllerName {
			hook.note(*review.Request.DryRun)
			if patch := decide(try(parse(review.Request.Object.Raw))(t)); patch != nil {
				review.Response.Patch, review.Response.PatchType = try(json.Marshal(patch))(t), new(admissionv1.PatchTypeJSONPatch)
			}
		}
		select {
		case isLive <- struct{}{}:
		default:
		}
		_ = json.NewEncoder(w).Encode(review)
	})
	const configurations = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
	entry := y(`{name: test.restatus.dev, sideEffects: None, admissionReviewVersions: [v1], objectSelector: {matchLabels: {webhook: %s}},
      rules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments, deployments/status]}]}`, name)
	entry = entry.set("clientConfig", doc{"url": server.Host, "caBundle": cluster.CA.Cert})
	admin(t).post(configurations, y(`metadata: {name: %s}`, name).set("webhooks", []doc{entry})).is(http.StatusCreated)

	o := create(t, deployments, fmt.Sprintf(`metadata: {labels: {webhook: %s}}`, name))
	eventually(t, "the webhook is called", true, func() bool {
		o.created = o.touch()
		return len(isLive) > 0
	})
	return o, hook
}

func (h *webhook) note(isDryRun bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, map[bool]string{true: "dry", false: "real"}[isDryRun])
}

func (h *webhook) dryRuns() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Count(strings.Join(h.calls, ","), "dry")
}

func asController(c client) client {
	return c.with("Impersonate-User", controllerName).with("Impersonate-Group", "system:masters").
		with("Content-Type", protobufType).with("Accept", protobufType+", */*")
}

func TestAProtobufConflictTakesADryRunOnlyIfBothSidesChangedTheSamePart(t *testing.T) {
	type conflict struct {
		strategy     string
		theirs       func(object)
		ours         string // a merge patch; with a status it goes to /status
		outcome      string
		stored       string
		dryRuns      int
		timesMutated int
	}
	const ourStatus, ourSpec = `status: {replicas: 7}`, `spec: {minReadySeconds: 7}`
	label := func(o object) { o.edit(`metadata: {labels: {theirs: "yes"}}`) }
	spec := func(o object) { o.edit(`spec: {replicas: 2}`) }
	status := func(o object) { o.editStatus(`conditions: [{type: Theirs, status: "True"}]`) }
	each(t, map[string]conflict{
		"a status over a label":    {"safe", label, ourStatus, "rescued", `{metadata: {labels: {theirs: "yes"}}, status: {replicas: 7}}`, 0, 1},
		"a status over a spec":     {"safe", spec, ourStatus, "rescued", `{spec: {replicas: 2}, status: {replicas: 7}}`, 0, 1},
		"a spec over a label":      {"safe", label, ourSpec, "rescued", `{metadata: {labels: {theirs: "yes"}}, spec: {minReadySeconds: 7}}`, 0, 1},
		"a spec over a status":     {"safe", status, ourSpec, "rescued", `{spec: {minReadySeconds: 7}, status: {conditions: [{type: Theirs, status: "True"}]}}`, 0, 1},
		"a label over a spec":      {"safe", spec, `metadata: {labels: {ours: "yes"}}`, "rescued", `{metadata: {labels: {ours: "yes"}}, spec: {replicas: 2}}`, 0, 1},
		"a status over a status":   {"safe", status, ourStatus, "rescued", `status: {replicas: 7, conditions: [{type: Theirs, status: "True"}]}`, 1, 1},
		"a spec over a spec":       {"disjoint", spec, ourSpec, "rescued", `spec: {minReadySeconds: 7, replicas: 2}`, 1, 1},
		"the same under strict":    {"strict", status, ourStatus, "returned; reason=status_changed", `status: {replicas: null}`, 0, 0},
		"a status under observe":   {"observe", status, ourStatus, "returned; reason=observe", `status: {replicas: null}`, 0, 0},
		"an update under observe":  {"observe", spec, ourSpec, "returned; reason=observe", `spec: {minReadySeconds: null}`, 0, 0},
		"a rescuable one observed": {"observe", label, ourStatus, "returned; reason=observe", `status: {replicas: null}`, 0, 0},
	}, func(t *testing.T, c conflict) {
		// The patch is not idempotent, so the annotation shows how often it was applied.
		o, hook := admitted(t, func(object doc) []doc {
			return []doc{{"op": "add", "path": "/metadata/annotations", "value": doc{"mutated": object.text("metadata.annotations.mutated") + "x"}}}
		})
		s, path := start(t, "--strategy", c.strategy, "--rescue", "status,updates"), o.path
		if c.ours == ourStatus {
			path = o.status
		}
		c.theirs(o)
		equal(t, "outcome", asController(s.client).put(path, o.created.with("%s", c.ours)).outcome(), c.outcome)
		// An explanation is counted when it has ended.
		eventually(t, "conflicts counted", 1, func() int {
			return s.metric("restatus_conflicts_total") + s.metric("restatus_update_conflicts_total")
		})
		equal(t, "dry runs", hook.dryRuns(), c.dryRuns)
		stored := o.read()
		stored.has(t, "%s", c.stored)
		equal(t, "the webhook's changes", stored.text("metadata.annotations.mutated"), strings.Repeat("x", c.timesMutated))
	})
}

func TestAWebhookChangesTheSpecOfARescuedProtobufUpdateOnce(t *testing.T) {
	t.Parallel()
	o, _ := admitted(t, func(doc) []doc {
		return []doc{{"op": "add", "path": "/spec/template/spec/containers/-", "value": doc{"name": unique("sidecar"), "image": "a"}}}
	})
	o.addCondition("Theirs")
	answer := asController(start(t, "--rescue", "updates").client).put(o.path, o.created.with(`spec: {replicas: 3}`)).rescued()
	for _, version := range []doc{answer, o.read()} {
		equal(t, "containers", len(version.list("spec.template.spec.containers")), 2)
	}
	equal(t, "conditions", []string{answer.conditions(), o.read().conditions()}, []string{"Theirs", "Theirs"})
}

func TestAnUnreadStatusIsReadOnceAnotherWriterChangesItsOwn(t *testing.T) {
	t.Parallel()
	s, tap := startTapped(t)
	o := create(t, deployments)
	meanwhile := sync.OnceFunc(func() { o.addCondition("Theirs") })
	tap.on(retry, func(e exchange) {
		meanwhile()
		e.forward()
	})
	s.speaking(protobufType).with("Accept", jsonType).put(o.status, o.staleWrite()).rescued()
	equal(t, "conditions", o.read().conditions(), "Theirs,Ours")
	equal(t, "retries and dry runs", []int{len(tap.requests(retry)), len(tap.requests(dryRun))}, []int{2, 1})
}

func TestAProtobufStatusIsRescuedAfterTheGracePeriodWasShortened(t *testing.T) {
	t.Parallel()
	o := createPod(t)
	// Only a pod that is bound to a node gets a grace period.
	o.rival.post(o.path+"/binding", y(`{apiVersion: v1, kind: Binding, metadata: {name: %s}, target: {name: node}}`, o.name)).is(http.StatusCreated)
	read := o.rival.send(http.MethodDelete, o.path+"?gracePeriodSeconds=3000", nil).ok()
	o.rival.send(http.MethodDelete, o.path+"?gracePeriodSeconds=2000", nil).ok()
	asController(start(t).client).put(o.status, read.with(`status: {message: ours}`)).rescued()
	o.read().has(t, `{metadata: {deletionGracePeriodSeconds: 2000}, status: {message: ours}}`)
}
