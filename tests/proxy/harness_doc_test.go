package proxy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// doc is a JSON object. Its numbers keep every digit.
type doc map[string]any

// y parses YAML that is written in a test.
func y(format string, args ...any) doc {
	text, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	if err != nil {
		panic(err)
	}
	d, err := parse(text)
	if err != nil {
		panic(err)
	}
	return d
}

func parse(text []byte) (d doc, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&d)
	return d, err
}

func (d doc) json() []byte {
	text, err := json.Marshal(d)
	if err != nil {
		panic(err)
	}
	return text
}

func asDoc(value any) doc {
	if d, ok := value.(doc); ok {
		return d
	}
	object, _ := value.(map[string]any)
	return object
}

// at is the value at a dotted path, or nil.
func (d doc) at(path string) any {
	key, rest, nested := strings.Cut(path, ".")
	if nested {
		return asDoc(d[key]).at(rest)
	}
	return d[key]
}

func (d doc) text(path string) string {
	if d.at(path) == nil {
		return ""
	}
	return fmt.Sprint(d.at(path))
}

func (d doc) list(path string) (items []doc) {
	values, _ := d.at(path).([]any)
	for _, value := range values {
		items = append(items, asDoc(value))
	}
	return items
}

func (d doc) version() string { return d.text("metadata.resourceVersion") }

// set is a copy with the value at a dotted path replaced.
func (d doc) set(path string, value any) doc {
	key, rest, nested := strings.Cut(path, ".")
	if nested {
		value = asDoc(d[key]).set(rest, value)
	}
	changed := doc{}
	maps.Copy(changed, d)
	changed[key] = value
	return changed
}

// with is a copy with a merge patch applied, given as YAML.
func (d doc) with(format string, args ...any) doc { return d.merged(y(format, args...)) }

func (d doc) merged(patch doc) doc {
	changed := doc{}
	maps.Copy(changed, d)
	for key, value := range patch {
		if nested := asDoc(value); nested != nil {
			changed[key] = asDoc(d[key]).merged(nested)
		} else if value == nil {
			delete(changed, key)
		} else {
			changed[key] = value
		}
	}
	return changed
}

// withVersionOf is a copy with the resourceVersion of another.
func (d doc) withVersionOf(newer doc) doc {
	return d.set("metadata.resourceVersion", newer.version())
}

// withCondition is a copy with one more status condition.
func (d doc) withCondition(kind string) doc {
	added := y(`{type: %s, status: "True", reason: Test, message: test, lastTransitionTime: "2026-01-01T00:00:00Z"}`, kind)
	var conditions []any
	for _, condition := range append(d.list("status.conditions"), added) {
		conditions = append(conditions, condition)
	}
	return d.set("status.conditions", conditions)
}

// conditions lists the types of the status conditions, in order.
func (d doc) conditions() string {
	var kinds []string
	for _, condition := range d.list("status.conditions") {
		kinds = append(kinds, condition.text("type"))
	}
	return strings.Join(kinds, ",")
}

// has checks that the object holds what the YAML says. A null there means absent.
func (d doc) has(t *testing.T, format string, args ...any) {
	t.Helper()
	equal(t, "the object", plain(d), plain(d.with(format, args...)))
}

// plain normalises a value for comparison, so that null, an empty object and a missing field are all equal.
func plain(value any) any {
	if items, ok := value.([]any); ok {
		result := []any{}
		for _, item := range items {
			result = append(result, plain(item))
		}
		return result
	}
	switch value.(type) {
	case doc, map[string]any:
		result := map[string]any{}
		for key, field := range asDoc(value) {
			if field = plain(field); field != nil {
				result[key] = field
			}
		}
		if len(result) == 0 {
			return nil
		}
		return result
	}
	return value
}
