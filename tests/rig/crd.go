package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"
)

// OpenCRD is the manifest of a namespaced kind at version v1, with a status subresource and
// no schema. Its plural is the kind in lower case with an s.
func OpenCRD(group, kind string) []byte {
	return fmt.Appendf(nil, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]s.%[1]s}
spec:
  group: %[1]s
  names: {kind: %[2]s, plural: %[3]s}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, group, kind, strings.ToLower(kind)+"s")
}

// CreateCRD creates a CustomResourceDefinition from YAML or JSON, and returns once
// its kind is served and in discovery.
func (c *Cluster) CreateCRD(ctx context.Context, manifest []byte) error {
	body, err := yaml.YAMLToJSON(manifest)
	if err != nil {
		return err
	}
	var crd struct {
		Spec struct {
			Group    string
			Names    struct{ Plural string }
			Versions []struct{ Name string }
		}
	}
	if err := json.Unmarshal(body, &crd); err != nil {
		return err
	}
	api := c.Client.RESTClient()
	err = api.Post().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").
		SetHeader("Content-Type", "application/json").Body(body).Do(ctx).Error()
	if err != nil {
		return err
	}
	version, plural := crd.Spec.Group+"/"+crd.Spec.Versions[0].Name, crd.Spec.Names.Plural
	return Until(ctx, func(ctx context.Context) error {
		resources, err := api.Get().AbsPath("/apis", version).DoRaw(ctx)
		if err != nil {
			return err
		}
		if !strings.Contains(string(resources), `"`+plural+`"`) {
			return fmt.Errorf("%s is not yet in the discovery of %s", plural, version)
		}
		return api.Get().AbsPath("/apis", version, plural).MaxRetries(0).Do(ctx).Error()
	})
}
