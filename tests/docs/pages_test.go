package docs

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"restatus.dev/tests/rig"
)

// anchors returns the fragment that GitHub gives each heading.
func anchors(page string) (all []string) {
	for _, heading := range find(`(?m)^#+ (.*)`, read(page)) {
		all = append(all, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return all
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range pages() {
		for _, link := range find(`\]\(([^):]+)\)`, read(page)) {
			file, anchor, _ := strings.Cut(link, "#")
			target := path.Join(path.Dir(page), file)
			if file == "" {
				target = page
			}
			if len(glob(target)) == 0 || anchor != "" && !slices.Contains(anchors(target), anchor) {
				t.Errorf("%s: the link %s is broken", page, link)
			}
		}
	}
}

func TestTheReadmeLeadsToEveryPageAndTheMapToEveryFolderOfTests(t *testing.T) {
	same(t, "page", glob("docs/*.md"), find(`\((docs/[a-z-]+\.md)`, section("README.md", "Documentation")))
	var folders []string
	for _, entry := range rig.Must(os.ReadDir(filepath.Join(rig.Root(), "tests"))) {
		if entry.IsDir() {
			folders = append(folders, entry.Name()+"/")
		}
	}
	same(t, "folder", folders, listed(section("tests/README.md", "Map")))
}

// A label alone means `safe`, so a newcomer who pastes an example must get `observe` with it.
func TestEveryExampleThatAddsTheSidecarObserves(t *testing.T) {
	adds := regexp.MustCompile(`restatus\.dev/inject"?[:=] ?"?true|restatus (inject|run) `)
	examples := map[string][]string{"the Helm notes": {read("helm/templates/NOTES.txt")}}
	for _, page := range pages() {
		examples[page] = find("(?s)```\\w*\n(.*?)```", read(page))
	}
	seen := 0
	for page, blocks := range examples {
		for _, block := range slices.DeleteFunc(blocks, func(block string) bool { return !adds.MatchString(block) }) {
			if seen++; !strings.Contains(block, "observe") {
				t.Errorf("%s skips observe in:\n%s", page, block)
			}
		}
	}
	if seen < 10 {
		t.Errorf("found only %d examples", seen)
	}
}

func TestTheRecipesLabelAndAnnotateThePod(t *testing.T) {
	recipe := func(heading string) string {
		return find("(?s)```yaml\n(.*?)```", section("docs/recipes.md", heading))[0]
	}
	dir := t.TempDir()
	write := func(name, content string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	// `helm create` makes the chart that most others started from.
	helm, chart := rig.Must(rig.Tool(t.Context(), "helm")), filepath.Join(dir, "my-operator")
	run(t, helm, "create", chart)
	render := func(flags ...string) string {
		return run(t, helm, append([]string{"template", "my-operator", chart, "--show-only=templates/deployment.yaml"}, flags...)...)
	}
	write("plain.yaml", render())
	write("kustomization.yaml", "resources: [plain.yaml]\n"+recipe("Kustomize, or a chart without such values"))

	for way, manifest := range map[string]string{
		"Helm":      render("--values", write("values.yaml", recipe("Someone else's Helm chart"))),
		"Kustomize": run(t, rig.Must(rig.Tool(t.Context(), "kubectl")), "kustomize", dir),
	} {
		var deployment appsv1.Deployment
		err := yaml.Unmarshal([]byte(manifest), &deployment)
		if pod := deployment.Spec.Template; err != nil || pod.Labels["restatus.dev/inject"] != "true" || pod.Annotations["restatus.dev/strategy"] != "observe" {
			t.Errorf("%s: %v\n%s", way, err, manifest)
		}
	}
}
