package api

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// GatewayController is the name under which the test controller writes its entry of status.ancestors.
const GatewayController = "demo.restatus.dev/gateway"

// Policy attaches an allow list to a Gateway, in the manner of a Gateway API policy.
type Policy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   PolicySpec   `json:"spec"`
	Status PolicyStatus `json:"status,omitzero"`
}

// PolicySpec names a Gateway, and the networks that may reach it.
type PolicySpec struct {
	Gateway string   `json:"gateway"`
	Allow   []string `json:"allow"`
}

// PolicyStatus is shared by several controllers, each of which writes only its own entry.
type PolicyStatus struct {
	Ancestors []Ancestor `json:"ancestors,omitempty"`
}

// Ancestor is one controller's verdict on the policy.
type Ancestor struct {
	AncestorRef    AncestorRef        `json:"ancestorRef"`
	ControllerName string             `json:"controllerName"`
	Conditions     []metav1.Condition `json:"conditions,omitempty"`
}

// AncestorRef gets its group and kind from the server's defaults, as in Gateway API.
type AncestorRef struct {
	Group string `json:"group,omitempty"`
	Kind  string `json:"kind,omitempty"`
	Name  string `json:"name"`
}

// PolicyList is what the API server returns for a list of Policies.
type PolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Policy `json:"items"`
}

// Programmed is the message of a controller that has carried out this spec.
func (s PolicySpec) Programmed() string { return fmt.Sprintf("%d networks are allowed", len(s.Allow)) }

// Accept records in the controller's own entry that it has carried out the spec. It reports whether the status changed.
func (p *Policy) Accept(controller string) bool {
	if p.entry(controller) == nil {
		p.Status.Ancestors = append(p.Status.Ancestors, Ancestor{
			AncestorRef:    AncestorRef{Name: p.Spec.Gateway},
			ControllerName: controller,
		})
	}
	return meta.SetStatusCondition(&p.entry(controller).Conditions, metav1.Condition{
		Type:               "Accepted",
		Status:             metav1.ConditionTrue,
		Reason:             "Accepted",
		Message:            p.Spec.Programmed(),
		ObservedGeneration: p.Generation,
	})
}

// Accepted is the controller's condition, or an empty one.
func (p *Policy) Accepted(controller string) metav1.Condition {
	if entry := p.entry(controller); entry != nil {
		if condition := meta.FindStatusCondition(entry.Conditions, "Accepted"); condition != nil {
			return *condition
		}
	}
	return metav1.Condition{}
}

func (p *Policy) entry(controller string) *Ancestor {
	for i := range p.Status.Ancestors {
		if p.Status.Ancestors[i].ControllerName == controller {
			return &p.Status.Ancestors[i]
		}
	}
	return nil
}

func (p *Policy) DeepCopy() *Policy {
	out := *p
	p.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Allow = slices.Clone(p.Spec.Allow)
	out.Status.Ancestors = slices.Clone(p.Status.Ancestors)
	for i, entry := range p.Status.Ancestors {
		out.Status.Ancestors[i].Conditions = slices.Clone(entry.Conditions)
	}
	return &out
}

func (p *Policy) DeepCopyObject() runtime.Object { return p.DeepCopy() }

func (l *PolicyList) DeepCopyObject() runtime.Object {
	return &PolicyList{l.TypeMeta, *l.ListMeta.DeepCopy(), copyItems(l.Items, (*Policy).DeepCopy)}
}
