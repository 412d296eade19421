package monitoring

import (
	"context"
	"errors"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var widgetKind = schema.GroupVersionKind{Group: "monitoring.test", Version: "v1", Kind: "Widget"}

// watchWidgets keeps a watch open, since the cache wait holds the operator's writes only if there is one.
func (f *fleet) watchWidgets(t *testing.T) {
	var widgets unstructured.UnstructuredList
	widgets.SetGroupVersionKind(widgetKind.GroupVersion().WithKind("WidgetList"))
	must(t, f.operator.List(t.Context(), &widgets))
	watch, err := f.operator.Watch(t.Context(), &widgets, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: widgets.GetResourceVersion()}})
	must(t, err)
	t.Cleanup(watch.Stop)
	go func() {
		for range watch.ResultChan() {
		}
	}()
}

// work sends one round of traffic, which raises each counter that an alert or a panel reads.
func (f *fleet) work(ctx context.Context) error {
	return errors.Join(f.conflict(ctx), f.skipInjection(ctx), f.failUpstream(ctx), f.workThroughBacklog(ctx))
}

func (f *fleet) workThroughBacklog(ctx context.Context) error {
	if !f.hasBacklog {
		return nil
	}
	widget := newWidget()
	err := f.operator.Create(ctx, widget)
	for i := 0; i < 10 && err == nil; i++ {
		widget.Object["status"] = object{"phase": fmt.Sprint(i)}
		err = f.operator.Status().Update(ctx, widget)
	}
	return err
}

func newWidget() *unstructured.Unstructured {
	widget := &unstructured.Unstructured{Object: object{"spec": object{"size": "small"}}}
	widget.SetGroupVersionKind(widgetKind)
	widget.SetNamespace("default")
	widget.SetGenerateName("widget-")
	return widget
}

func (f *fleet) conflict(ctx context.Context) error {
	read := newWidget()
	if err := f.admin.Create(ctx, read); err != nil {
		return err
	}
	if err := f.admin.Patch(ctx, read.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"size":"large"}}`))); err != nil {
		return err
	}
	inPhase := func(phase string) *unstructured.Unstructured {
		widget := read.DeepCopy()
		widget.Object["status"] = object{"phase": phase}
		return widget
	}
	rescued := inPhase("first")
	if err := f.operator.Status().Update(ctx, rescued); err != nil {
		return err
	}
	// This follow-up collides with the edit that the rescue stepped over.
	rescued.Object["spec"] = object{"size": "medium"}
	for _, err := range []error{
		f.operator.Update(ctx, rescued),
		f.operator.Update(ctx, read.DeepCopy()),
		f.operator.Status().Update(ctx, inPhase("second")),
	} {
		if !apierrors.IsConflict(err) {
			return fmt.Errorf("want a conflict, got %v", err)
		}
	}
	return nil
}

func (f *fleet) skipInjection(ctx context.Context) error {
	pod := operatorPod("")
	pod.GenerateName, pod.Spec.HostNetwork = "skipped-", true
	return f.admin.Create(ctx, pod)
}

func (f *fleet) failUpstream(ctx context.Context) error {
	clients, err := kubernetes.NewForConfig(f.cutOff.Config())
	if err != nil {
		return err
	}
	if clients.RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error() == nil {
		return errors.New("a proxy with no upstream answered")
	}
	return nil
}
