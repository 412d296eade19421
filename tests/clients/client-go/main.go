// Command client-go is the client-go probe that package clients describes.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	discovery := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
		clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{})
	namespace, _, err := discovery.Namespace()
	if err != nil {
		log.Fatal(err)
	}
	loaders := map[string]func() (*rest.Config, error){
		"default":    discovery.ClientConfig,
		"in-cluster": rest.InClusterConfig,
	}
	for loader, load := range loaders {
		config, err := load()
		if err != nil {
			log.Fatalf("%s: %v", loader, err)
		}
		services := corev1.NewForConfigOrDie(config).Services(namespace)
		if err := probe(context.Background(), services, os.Args[1]+"-"+loader); err != nil {
			log.Fatalf("%s: %v", loader, err)
		}
	}
}

func probe(ctx context.Context, services corev1.ServiceInterface, name string) error {
	options := metav1.ListOptions{FieldSelector: "metadata.name=" + name}
	list, err := services.List(ctx, options)
	if err != nil {
		return err
	}
	stale := &list.Items[0]

	options.ResourceVersion = list.ResourceVersion
	watch, err := services.Watch(ctx, options)
	if err != nil {
		return err
	}
	defer watch.Stop()
	edit := []byte(`{"metadata":{"annotations":{"edited":"yes"}}}`)
	if _, err := services.Patch(ctx, name, types.MergePatchType, edit, metav1.PatchOptions{}); err != nil {
		return err
	}
	event := <-watch.ResultChan()

	stale.Status.Conditions = []metav1.Condition{
		{Type: "Probed", Status: "True", Reason: "Probed", LastTransitionTime: metav1.Now()},
	}
	code := int32(http.StatusOK)
	_, err = services.UpdateStatus(ctx, stale, metav1.UpdateOptions{})
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code = refusal.ErrStatus.Code
	} else if err != nil {
		return err
	}
	fmt.Println(stale.Name, event.Type, code)
	return nil
}
