// Package api holds the two custom resources of the test controller.
package api

import (
	_ "embed"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is where Releases and Policies are served.
var GroupVersion = schema.GroupVersion{Group: "demo.restatus.dev", Version: "v1"}

// CRDs is the YAML of both definitions.
//
//go:embed crds.yaml
var CRDs string

// AddToScheme registers both kinds.
func AddToScheme(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(GroupVersion, &Release{}, &ReleaseList{}, &Policy{}, &PolicyList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
}

func copyItems[T any](items []T, deepCopy func(*T) *T) []T {
	copies := make([]T, len(items))
	for i := range items {
		copies[i] = *deepCopy(&items[i])
	}
	return copies
}
