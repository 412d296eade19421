package history

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// place is a member of an object that holds fields.
type place string

const (
	inMetadata    place = "metadata"
	inLabels      place = "label"
	inAnnotations place = "annotation"
	inFinalizers  place = "finalizer"
	inSpec        place = "spec"
	inStatus      place = "status"
	inConditions  place = "condition"
)

var paths = map[place][]string{
	inLabels:      {"metadata", "labels"},
	inAnnotations: {"metadata", "annotations"},
	inFinalizers:  {"metadata", "finalizers"},
	inSpec:        {"spec"},
	inStatus:      {"status"},
	inConditions:  {"status", "conditions"},
}

func (p place) isList() bool { return p == inFinalizers || p == inConditions }

// field is the smallest thing that a writer changes.
type field struct {
	place place
	name  string
}

func (f field) String() string { return string(f.place) + "." + f.name }

// ofStatus says whether the field is written through /status.
func (f field) ofStatus() bool { return f.place == inStatus || f.place == inConditions }

// present is the value of a field that only exists or does not, such as a finalizer.
const present = "yes"

// fields is an object's content, flattened. A missing field reads as "".
type fields map[field]string

// with returns the content after changes, in which "" removes a field.
func (content fields) with(changes fields) fields {
	changed := fields{}
	maps.Copy(changed, content)
	maps.Copy(changed, changes)
	maps.DeleteFunc(changed, func(_ field, value string) bool { return value == "" })
	return changed
}

// differences lists the fields whose values differ, in a fixed order.
func (content fields) differences(other fields) []field {
	return slices.DeleteFunc(content.with(other).sorted(), func(f field) bool { return content[f] == other[f] })
}

// swapsSpec says whether the other content has another spec, or is being deleted while this is not.
func (content fields) swapsSpec(other fields) bool {
	return slices.ContainsFunc(content.differences(other), func(f field) bool { return f.place == inSpec || f == deleting })
}

func (content fields) sorted() []field {
	return slices.SortedFunc(maps.Keys(content), func(a, b field) int {
		return cmp.Or(cmp.Compare(a.place, b.place), cmp.Compare(a.name, b.name))
	})
}

func (content fields) String() string {
	var pairs []string
	for _, f := range content.sorted() {
		pairs = append(pairs, fmt.Sprintf("%s=%q", f, content[f]))
	}
	return "{" + strings.Join(pairs, " ") + "}"
}

// version is what the checker keeps of an object that was stored, sent or answered.
type version struct {
	uid             types.UID
	resourceVersion string
	generation      int64
	// marker is metadata.selfLink, by which restatus recognises a copy that it answered with.
	marker string
	// managers is a hash of the managedFields, or 0 if there are none.
	managers uint64
	fields   fields
}

func (v *version) String() string {
	return fmt.Sprintf("version %s of generation %d, %s", v.resourceVersion, v.generation, v.fields)
}

// object is a Tally as JSON. It is untyped so that a writer sends back all that it was given.
type object map[string]any

func (o object) meta() *unstructured.Unstructured { return &unstructured.Unstructured{Object: o} }

func (o object) clone() object { return runtime.DeepCopyJSON(o) }

func (o object) version() *version {
	meta := o.meta()
	v := &version{meta.GetUID(), meta.GetResourceVersion(), meta.GetGeneration(), meta.GetSelfLink(), 0, o.fields()}
	if managers := o.mapAt("metadata")["managedFields"]; managers != nil {
		v.managers = maphash.String(hashSeed, fmt.Sprint(managers))
	}
	return v
}

var hashSeed = maphash.MakeSeed()

// isUnmarked says whether this is the other version, apart from a marker.
func (v *version) isUnmarked(marked *version) bool {
	if v == nil || marked == nil {
		return v == marked
	}
	unmarked := *marked
	unmarked.marker = v.marker
	return reflect.DeepEqual(v, &unmarked)
}

func (o object) fields() fields {
	flat := fields{}
	for place := range paths {
		switch member := o.at(place).(type) {
		case map[string]any:
			for name, value := range member {
				if value != nil && name != "conditions" {
					flat[field{place, name}] = fmt.Sprint(value)
				}
			}
		case []any:
			for _, entry := range member {
				name, value := listEntry(entry)
				// Appending the value makes an entry that was stored twice show up as a wrong value.
				flat[field{place, name}] += value
			}
		}
	}
	if o.meta().GetDeletionTimestamp() != nil {
		flat[deleting] = present
	}
	return flat.with(nil)
}

// listEntry gives the name and value of a condition or a finalizer.
func listEntry(entry any) (name, value string) {
	if condition, ok := entry.(map[string]any); ok {
		return fmt.Sprint(condition["type"]), fmt.Sprint(condition["message"])
	}
	return fmt.Sprint(entry), present
}

func (o object) at(p place) any {
	member, _, _ := unstructured.NestedFieldNoCopy(o, paths[p]...) // a member that cannot be reached is missing
	return member
}

// mapAt returns the map at a path, and creates it if it is missing.
func (o object) mapAt(path ...string) map[string]any {
	member := map[string]any(o)
	for _, name := range path {
		if member[name] == nil {
			member[name] = map[string]any{}
		}
		member = member[name].(map[string]any)
	}
	return member
}

func (o object) put(p place, member any) {
	path := paths[p]
	o.mapAt(path[:len(path)-1]...)[path[len(path)-1]] = member
}

// set changes a field, or removes it if the value is "".
func (o object) set(f field, value string) {
	switch {
	case f.place.isList():
		o.setEntry(f, value)
	case value == "":
		delete(o.mapAt(paths[f.place]...), f.name)
	default:
		o.mapAt(paths[f.place]...)[f.name] = jsonValue(f, value)
	}
}

func (o object) setEntry(f field, value string) {
	var entries []any
	switch {
	case value == "":
	case f.place == inFinalizers:
		entries = []any{f.name}
	default:
		// The time is in whole seconds, so two equal claims are often identical and sometimes not.
		entries = []any{map[string]any{
			"type": f.name, "status": "True", "message": value, "lastTransitionTime": time.Now().UTC().Format(time.RFC3339),
		}}
	}
	list, _ := o.at(f.place).([]any)
	if i := slices.IndexFunc(list, func(entry any) bool { name, _ := listEntry(entry); return name == f.name }); i >= 0 {
		o.put(f.place, slices.Replace(list, i, i+1, entries...))
	} else if entries != nil {
		o.put(f.place, append(list, entries...))
	}
}

// jsonValue turns a removal into null, and an integer in the spec or the status into a JSON number.
func jsonValue(f field, value string) any {
	if value == "" {
		return nil
	}
	if number, err := strconv.ParseInt(value, 10, 64); err == nil && (f.place == inSpec || f.place == inStatus) {
		return number
	}
	return value
}
