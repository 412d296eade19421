package history

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

type action int

const (
	setLabel action = iota
	setSpec
	setCondition
	increment
	useLock
)

// mixes has the odds of each action, for each object. Where every action is common, nearly every conflict
// involves the counter or the lock and is returned. The other mixes leave more to rescue.
var mixes = [][]action{
	{setLabel, setSpec, setCondition, increment, useLock},
	{increment, useLock, useLock, setCondition},
	{setLabel, setLabel, setLabel, setLabel, increment, useLock},
	{setLabel, setLabel, setLabel, setCondition},
	{setSpec, setSpec, setLabel, setCondition, increment},
	{setCondition, setCondition, setCondition, setCondition, setLabel, increment},
}

// writer behaves like a controller: correct against an API server, but not careful beyond that.
type writer struct {
	name       string
	api        rest.Interface
	collection string
	random     *rand.Rand

	// copies has, for each object, the JSON from which this writer's next write may start.
	copies map[string][]byte
	// at is the object that it last worked on.
	at     int
	serial int
	writes []write
}

// step tries one write, and says whether it was acknowledged. Losing a race is no error.
func (w *writer) step(ctx context.Context) (bool, error) {
	// A reconcile often writes one object several times in a row, without reading it again.
	if w.random.IntN(3) == 0 {
		w.at = w.random.IntN(len(mixes))
		// Otherwise the copy is as old as this writer's last visit, like one from a lagging cache.
		if w.random.IntN(3) == 0 {
			delete(w.copies, objectName(w.at))
		}
	}
	name := objectName(w.at)
	before := len(w.writes)
	var err error
	if w.random.IntN(150) == 0 {
		err = w.recreate(ctx, name)
	} else {
		err = w.change(ctx, name)
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		delete(w.copies, name)
		err = nil
	}
	return len(w.writes) > before, err
}

func (w *writer) change(ctx context.Context, name string) (err error) {
	if w.copies[name] == nil {
		if w.copies[name], err = w.api.Get().AbsPath(w.collection, name).DoRaw(ctx); err != nil {
			return err
		}
	}
	var ours object
	if err := json.Unmarshal(w.copies[name], &ours); err != nil {
		return err
	}
	read := ours.fields()
	field, subresource := w.edit(&ours)
	answer, err := w.send(ctx, w.api.Put().AbsPath(w.collection, name, subresource), &ours)
	if err != nil {
		return err
	}
	w.writes = append(w.writes, write{w.name, field, read[field], ours.fields()[field], ours.version(), answer.version()})

	switch w.random.IntN(6) {
	case 0: // Its cache has not seen the write yet.
	case 1, 2: // It takes the whole answer.
		w.copies[name], err = json.Marshal(answer)
	default: // It takes only the resourceVersion.
		ours.ResourceVersion = answer.ResourceVersion
		w.copies[name], err = json.Marshal(&ours)
	}
	return err
}

// edit changes one field, and names it and the subresource that writes it.
func (w *writer) edit(o *object) (field, subresource string) {
	w.serial++
	value := strconv.Itoa(w.serial)
	mix := mixes[w.at]
	switch choice := mix[w.random.IntN(len(mix))]; {
	case choice == setLabel:
		metav1.SetMetaDataLabel(&o.ObjectMeta, w.name, value)
		return "label " + w.name, ""
	case choice == setSpec:
		o.Spec[w.name] = value
		return "spec " + w.name, ""
	case choice == increment:
		o.Status.Counter++
		return counterField, "status"
	case choice == useLock && o.Status.Lock == "":
		o.Status.Lock = w.name
		return lockField, "status"
	case choice == useLock && o.Status.Lock == w.name:
		o.Status.Lock = ""
		return lockField, "status"
	}
	if i := slices.IndexFunc(o.Status.Conditions, func(c condition) bool { return c.Type == w.name }); i >= 0 {
		o.Status.Conditions[i].Message = value
	} else {
		o.Status.Conditions = append(o.Status.Conditions, condition{w.name, value})
	}
	return "condition " + w.name, "status"
}

func (w *writer) recreate(ctx context.Context, name string) error {
	if err := w.api.Delete().AbsPath(w.collection, name).Do(ctx).Error(); err != nil {
		return err
	}
	return w.create(ctx, name)
}

func (w *writer) create(ctx context.Context, name string) error {
	_, err := w.send(ctx, w.api.Post().AbsPath(w.collection), &object{
		TypeMeta:   metav1.TypeMeta{APIVersion: group + "/v1", Kind: kind},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       map[string]string{},
	})
	return err
}

func (w *writer) send(ctx context.Context, request *rest.Request, o *object) (*object, error) {
	body, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	result := request.SetHeader("Content-Type", "application/json").Body(body).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, fmt.Errorf("%s writing %s: %w", w.name, o.Name, err)
	}
	var answer object
	body, _ = result.Raw()
	return &answer, json.Unmarshal(body, &answer)
}

func objectName(i int) string { return fmt.Sprint("tally-", i) }
