// Command client-go is the client-go probe that package clients describes.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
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
		services := typedcorev1.NewForConfigOrDie(config).Services(namespace)
		if err := probe(context.Background(), services, os.Args[1]+"-"+loader); err != nil {
			log.Fatalf("%s: %v", loader, err)
		}
	}
}

func probe(ctx context.Context, services typedcorev1.ServiceInterface, name string) error {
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
	edit := []byte(`{"spec":{"selector":{"edited":"yes"}}}`)
	if _, err := services.Patch(ctx, name, types.MergePatchType, edit, metav1.PatchOptions{}); err != nil {
		return err
	}
	event := <-watch.ResultChan()

	stale.Status.Conditions = []metav1.Condition{condition("Probed", "False")}
	held, code, err := put(ctx, services, stale)
	codes := fmt.Sprint(code)
	if code == http.StatusOK {
		held.Status.Conditions[0].Status = "True"
		held.Status.Conditions = append(held.Status.Conditions, condition("Confirmed", "True"))
		held, code, err = put(ctx, services, held)
		codes += fmt.Sprint(" ", code)
	}
	if err != nil {
		return err
	}
	fmt.Println(stale.Name, event.Type, codes, held.ResourceVersion)
	return nil
}

// put returns the answer to a status write, or the same copy if the write was refused.
func put(ctx context.Context, services typedcorev1.ServiceInterface, service *corev1.Service) (*corev1.Service, int32, error) {
	answer, err := services.UpdateStatus(ctx, service, metav1.UpdateOptions{})
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return service, refusal.ErrStatus.Code, nil
	} else if err != nil {
		return nil, 0, err
	}
	return answer, http.StatusOK, nil
}

func condition(name string, status metav1.ConditionStatus) metav1.Condition {
	return metav1.Condition{Type: name, Status: status, Reason: "Probed", LastTransitionTime: metav1.Now()}
}
