// Package docs compares the documentation with the code, so that neither can change without the other.
package docs

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"restatus.dev/tests/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// read returns a file, given its path from the top of the checkout.
func read(path string) string { return string(rig.Must(os.ReadFile(filepath.Join(rig.Root(), path)))) }

func glob(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		paths = append(paths, rig.Must(fs.Glob(os.DirFS(rig.Root()), pattern))...)
	}
	return paths
}

func pages() []string { return glob("*.md", "docs/*.md", "tests/README.md") }

// sources returns the Rust source by path, without its tests.
func sources() map[string]string {
	all := map[string]string{}
	err := fs.WalkDir(os.DirFS(rig.Root()), "src", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".rs") && !strings.Contains(path, "/tests") && !strings.Contains(path, "/simulation") {
			all[path], _, _ = strings.Cut(read(path), "#[cfg(test)]\nmod tests {")
		}
		return err
	})
	return rig.Must(all, err)
}

func allSource() string { return strings.Join(slices.Collect(maps.Values(sources())), "\n") }

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Env = rig.CleanEnv()
	printed, err := rig.Run(t.Context(), cmd)
	if err != nil {
		t.Fatal(err)
	}
	return printed
}

// find returns the first group of each match, sorted and without repeats.
func find(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// section returns the text under a heading of a page, up to the next heading.
func section(page, heading string) string {
	_, rest, _ := strings.Cut(read(page), "# "+heading+"\n")
	text, _, _ := strings.Cut(rest, "\n#")
	return text
}

// listed returns the words in code type that start an entry in the first column of any table.
func listed(text string) []string {
	return find("`([^` {]+)[^`]*`", strings.Join(find(`(?m)^\| ([^|]*)`, text), " "))
}

// same reports each name that only the code or only the docs have.
func same(t *testing.T, what string, code, docs []string) {
	t.Helper()
	if len(code) == 0 {
		t.Fatalf("found no %s in the code", what)
	}
	for _, name := range code {
		if !slices.Contains(docs, name) {
			t.Errorf("the %s %s is missing from the docs", what, name)
		}
	}
	for _, name := range docs {
		if !slices.Contains(code, name) {
			t.Errorf("the docs list the %s %s, which the code lacks", what, name)
		}
	}
}

// onlyKnown reports each match in any page that is not among the known names.
func onlyKnown(t *testing.T, pattern string, known ...string) {
	t.Helper()
	for _, page := range append(pages(), "helm/templates/NOTES.txt") {
		for _, name := range find(pattern, read(page)) {
			if !slices.Contains(known, name) {
				t.Errorf("%s mentions %s, which the code lacks", page, name)
			}
		}
	}
}
