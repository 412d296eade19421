package docs

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// modules is the source of each Rust module without its comments, by a path such as /injector/inject/pod.
type modules map[string]string

func readModules() modules {
	all := modules{}
	for file, text := range sources() {
		name := strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(file, "src"), ".rs"), "/mod")
		all[name] = regexp.MustCompile(`(?m)^ *//.*`).ReplaceAllString(text, "")
	}
	delete(all, "/lib")
	delete(all, "/main")
	return all
}

// imported returns the paths in the `use` items that match, with their braces multiplied out.
func imported(pattern, text string) (paths []string) {
	innermost := regexp.MustCompile(`([\w:]*)\{([^{}]*)\}`)
	for _, item := range find(pattern, text) {
		item = regexp.MustCompile(`\s+as \w+|\s`).ReplaceAllString(item, "")
		for innermost.MatchString(item) {
			item = innermost.ReplaceAllStringFunc(item, func(group string) string {
				parts := innermost.FindStringSubmatch(group)
				return parts[1] + strings.ReplaceAll(strings.Trim(parts[2], ","), ",", ","+parts[1])
			})
		}
		paths = append(paths, strings.Split(item, ",")...)
	}
	return paths
}

// resolve returns the module that defines what a path names, following `pub use`. For another crate's it returns from.
func (m modules) resolve(from, rustPath string) string {
	for part := range strings.SplitSeq(rustPath, "::") {
		if _, isChild := m[path.Join(from, part)]; isChild {
			from = path.Join(from, part)
		} else if part == "crate" {
			from = "/"
		} else if part == "super" {
			from = path.Dir(from)
		} else {
			for _, export := range imported(`pub use ([^;]+);`, m[from]) {
				if strings.HasSuffix(export, "::"+part) {
					return m.resolve(from, export)
				}
			}
			break
		}
	}
	return from
}

// uses returns the other modules that one needs. Only passing a name on with `pub use` is no need.
func (m modules) uses(name string) (used []string) {
	code := regexp.MustCompile(`(?m)^ *(pub )?use [^;]+;`).ReplaceAllString(m[name], "")
	for _, rustPath := range append(imported(`(?m)^ *use ([^;]+);`, m[name]), find(`[^:\w]([a-z_0-9]+(?:::\w+)+)`, code)...) {
		if other := m.resolve(name, rustPath); other != name {
			used = append(used, other)
		}
	}
	slices.Sort(used)
	return slices.Compact(used)
}

// Only fleet may import another product, so the two others share a layer.
var layers = map[string]int{"cli": 6, "fleet": 5, "sidecar": 4, "injector": 4, "shared": 3, "engine": 2, "kube": 1, "base": 0}

func TestImportsPointOnlyDownwards(t *testing.T) {
	same(t, "folder", find(`(?m)^mod (\w+);`, read("src/lib.rs")), slices.Collect(maps.Keys(layers)))
	all := readModules()
	top := func(name string) string { return strings.Split(name, "/")[1] }
	for name := range all {
		for _, other := range all.uses(name) {
			from, to := top(name), top(other)
			if from != to && layers[to] >= layers[from] || from == "fleet" && to == "sidecar" {
				t.Errorf("src%s imports src%s, which is not below it", name, other)
			}
		}
	}
}

func TestTheArchitectureListsEachModule(t *testing.T) {
	var code []string
	for name := range readModules() {
		if strings.Count(name, "/") == 2 && !strings.HasPrefix(name, "/cli/") {
			code = append(code, name[1:])
		}
	}
	var docs []string
	for line := range strings.SplitSeq(section("ARCHITECTURE.md", "Layout"), "\n") {
		for _, folder := range find("^\\| `src/(\\w+)/`", line) {
			for _, module := range find("`(\\w+)`", line) {
				docs = append(docs, folder+"/"+module)
			}
		}
	}
	same(t, "module", code, docs)
}

func TestNoFilesImportEachOther(t *testing.T) {
	all, visited := readModules(), map[string]bool{}
	if !slices.Contains(all.uses("/sidecar/proxy/write"), "/sidecar/cache_wait/answer") {
		t.Fatal("the imports were not followed:", all.uses("/sidecar/proxy/write"))
	}
	var visit func(trail []string, name string)
	visit = func(trail []string, name string) {
		if start := slices.Index(trail, name); start >= 0 {
			t.Error("a cycle:", strings.Join(append(trail[start:], name), " → "))
		} else if !visited[name] {
			visited[name] = true
			for _, other := range all.uses(name) {
				visit(append(slices.Clone(trail), name), other)
			}
		}
	}
	for name := range all {
		visit(nil, name)
	}
}

func TestNoTwoTypesHaveOneName(t *testing.T) {
	homes := map[string]string{}
	for file, text := range sources() {
		// An indented `type` is a trait's associated type.
		for _, name := range find(`(?m)^(?: *(?:pub\S* )?(?:struct|enum|trait)|(?:pub\S* )?type) (\w+)`, text) {
			if other, isTaken := homes[name]; isTaken {
				t.Errorf("%s and %s each have a type %s", file, other, name)
			}
			homes[name] = file
		}
	}
	if homes["Ledger"] == "" {
		t.Error("the types were not found")
	}
}
