package api

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Site asks for a web server. It is the parent of a Deployment of the same name, whose arguments are its hosts.
type Site struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   SiteSpec   `json:"spec"`
	Status SiteStatus `json:"status,omitzero"`
}

// SiteSpec has the values that the controller copies into the Site's Deployment.
type SiteSpec struct {
	Replicas int32    `json:"replicas"`
	Hosts    []string `json:"hosts"`
}

// SiteStatus only says which generation the controller has finished with.
type SiteStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// SiteList is what the API server returns for a list of Sites.
type SiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Site `json:"items"`
}

func (s *Site) DeepCopy() *Site {
	out := *s
	s.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Hosts = slices.Clone(s.Spec.Hosts)
	return &out
}

func (s *Site) DeepCopyObject() runtime.Object { return s.DeepCopy() }

func (l *SiteList) DeepCopyObject() runtime.Object {
	return &SiteList{l.TypeMeta, *l.ListMeta.DeepCopy(), copyItems(l.Items, (*Site).DeepCopy)}
}
