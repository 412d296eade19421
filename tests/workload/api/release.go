package api

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// RecordedVersion is the annotation in which the controller's copy-version habit notes what it deployed.
const RecordedVersion = "demo.restatus.dev/recorded-version"

// Release asks for one version of an application to be deployed.
type Release struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   ReleaseSpec   `json:"spec"`
	Status ReleaseStatus `json:"status,omitzero"`
}

// ReleaseSpec has the version to deploy, which a user edits to upgrade.
type ReleaseSpec struct {
	Version string `json:"version"`
}

// ReleaseStatus has plain fields beside its conditions, and a time that changes with each deployment.
type ReleaseStatus struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	Message            string             `json:"message,omitempty"`
	LastTransitionTime metav1.MicroTime   `json:"lastTransitionTime,omitzero"`
}

// ReleaseList is what the API server returns for a list of Releases.
type ReleaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Release `json:"items"`
}

// Deployed is the message of a Release whose spec has been carried out.
func (s ReleaseSpec) Deployed() string { return "Version " + s.Version + " is deployed" }

func (r *Release) DeepCopy() *Release {
	out := *r
	r.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(r.Status.Conditions)
	return &out
}

func (r *Release) DeepCopyObject() runtime.Object { return r.DeepCopy() }

func (l *ReleaseList) DeepCopyObject() runtime.Object {
	return &ReleaseList{l.TypeMeta, *l.ListMeta.DeepCopy(), copyItems(l.Items, (*Release).DeepCopy)}
}
