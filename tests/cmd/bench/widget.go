package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const widgetGroup = "bench.restatus.dev"

// widget is a client's copy of a custom resource.
type widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Parts []part `json:"parts"`
	} `json:"spec"`
	Status struct {
		Parts      map[string]part    `json:"parts,omitempty"`
		Conditions []metav1.Condition `json:"conditions"`
		Ballast    json.RawMessage    `json:"ballast,omitempty"`
	} `json:"status"`
}

type part struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// shape is the size of a widget. Each part adds about 1 kB: half to a list in the spec, half to a map in the status.
type shape struct{ parts, conditions int }

// typical makes about 2 kB of JSON.
var typical = shape{parts: 1, conditions: 3}

func widgets(namespace string) string {
	return "/apis/" + widgetGroup + "/v1/namespaces/" + namespace + "/widgets"
}

func (w *widget) path() string { return widgets(w.Namespace) + "/" + w.Name }

// newWidgets makes widgets, with a status, in a namespace of their own.
func (b *bench) newWidgets(ctx context.Context, count int, size shape) ([]*widget, error) {
	namespace, err := b.newNamespace(ctx)
	if err != nil {
		return nil, err
	}
	all := make([]*widget, count)
	return all, inParallel(count, 8, func(i int) error {
		w := &widget{
			TypeMeta:   metav1.TypeMeta{APIVersion: widgetGroup + "/v1", Kind: "Widget"},
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("widget-", i), Labels: map[string]string{"app": "bench"}},
		}
		all[i] = w
		for n := range size.parts {
			w.Spec.Parts = append(w.Spec.Parts, part{fmt.Sprint("part-", n), strings.Repeat("x", 435)})
		}
		if _, err := w.send(ctx, b.direct, http.MethodPost, widgets(namespace)); err != nil {
			return err
		}
		w.Status.Parts = map[string]part{}
		for _, p := range w.Spec.Parts {
			w.Status.Parts[p.Name] = p
		}
		for n := range size.conditions {
			w.Status.Conditions = append(w.Status.Conditions, metav1.Condition{
				Type: fmt.Sprint("Check", n), Status: metav1.ConditionTrue, Reason: "Passed", Message: "0",
				ObservedGeneration: 1, LastTransitionTime: metav1.Now(),
			})
		}
		_, err := w.writeStatus(ctx, b.direct)
		return err
	})
}

func (b *bench) newWidget(ctx context.Context, size shape) (*widget, error) {
	all, err := b.newWidgets(ctx, 1, size)
	if err != nil {
		return nil, err
	}
	return all[0], nil
}

// send makes a request, with the widget as its body unless it is a GET, and takes the whole answer.
// The time is the request's alone, without encoding and decoding.
func (w *widget) send(ctx context.Context, p *peer, method, path string) (latency time.Duration, err error) {
	var body []byte
	if method != http.MethodGet {
		if body, err = json.Marshal(w); err != nil {
			return 0, err
		}
	}
	answer, latency, err := p.do(ctx, method, path, body)
	if err != nil {
		return latency, err
	}
	*w = widget{}
	return latency, json.Unmarshal(answer, w)
}

// writeStatus changes the first condition, which is the controller's own.
func (w *widget) writeStatus(ctx context.Context, p *peer) (time.Duration, error) {
	w.changeCondition(0)
	return w.send(ctx, p, http.MethodPut, w.path()+"/status")
}

func (w *widget) changeCondition(i int) {
	count, _ := strconv.Atoi(w.Status.Conditions[i].Message)
	w.Status.Conditions[i].Message = strconv.Itoa(count + 1)
}

// clone shares everything with the original but its conditions.
func (w *widget) clone() *widget {
	other := *w
	other.Status.Conditions = slices.Clone(w.Status.Conditions)
	return &other
}

// outdate has another writer change the last condition, so that this copy's next write conflicts.
func (b *bench) outdate(ctx context.Context, w *widget) error {
	theirs := w.clone()
	theirs.changeCondition(len(w.Status.Conditions) - 1)
	// Under the controller's own field manager, a newly started restatus would take this for the controller's write.
	_, err := theirs.send(ctx, b.direct, http.MethodPut, w.path()+"/status?fieldManager=other")
	return err
}

// refresh reads the widget again, past the proxy. Without this, the next write would be made from
// the answer to a rescue, and would have its fence or its remembered answer to pass.
func (b *bench) refresh(ctx context.Context, w *widget) error {
	_, err := w.send(ctx, b.direct, http.MethodGet, w.path())
	return err
}

// writeThroughConflict gets a write to an outdated widget stored, and returns the time that its requests took.
// restatus must do so in one request. With any other peer the client reads and writes again.
func (w *widget) writeThroughConflict(ctx context.Context, p *peer, s *sample) (time.Duration, error) {
	first, err := w.writeStatus(ctx, p)
	if p.program.rescues {
		return first, err
	}
	if !errors.Is(err, errConflict) {
		return 0, errors.Join(errors.New("an outdated write did not conflict"), err)
	}
	s.refusals = append(s.refusals, first)
	read, err := w.send(ctx, p, http.MethodGet, w.path())
	if err != nil {
		return 0, err
	}
	second, err := w.writeStatus(ctx, p)
	return first + read + second, err
}

// inParallel calls work for each number below count, so many at a time, and starts no more after an error.
func inParallel(count, atOnce int, work func(int) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(atOnce)
	for i := 0; i < count && failed.Err() == nil; i++ {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}
