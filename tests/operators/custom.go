package main

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// custom returns an empty custom resource. The operators' Go types would bring their
// dependencies into this module.
func custom(apiVersion, kind string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
}

// status returns a field of the status as text, or "" if there is none.
func status(object *unstructured.Unstructured, field string) string {
	value, found, _ := unstructured.NestedFieldNoCopy(object.Object, "status", field)
	if !found {
		return ""
	}
	return fmt.Sprint(value)
}

// holds says whether the condition of this type is True.
func holds(object *unstructured.Unstructured, conditionType string) bool {
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	for _, entry := range conditions {
		if condition, ok := entry.(map[string]any); ok && condition["type"] == conditionType {
			return condition["status"] == "True"
		}
	}
	return false
}
