// Package api holds the custom resources of the test controller.
package api

import (
	_ "embed"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is where Releases, Policies and Sites are served.
var GroupVersion = schema.GroupVersion{Group: "demo.restatus.dev", Version: "v1"}

// Finalizer is the one that the test controller adds.
const Finalizer = "demo.restatus.dev/cleanup"

// CRDs is the YAML of every definition.
//
//go:embed crds.yaml
var CRDs string

// AddToScheme registers every kind.
func AddToScheme(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(GroupVersion, &Release{}, &ReleaseList{}, &Policy{}, &PolicyList{}, &Site{}, &SiteList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
}

func copyItems[T any](items []T, deepCopy func(*T) *T) []T {
	copies := make([]T, len(items))
	for i := range items {
		copies[i] = *deepCopy(&items[i])
	}
	return copies
}
