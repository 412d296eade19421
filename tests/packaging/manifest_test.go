package packaging

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

// kubectlReads is each document as the real kubectl sees it.
func kubectlReads(t *testing.T, manifests string) (objects []any) {
	t.Helper()
	printed := kubectl(t, manifests, "label", "--local", "--filename=-", "--output=json", "read=yes").ok(t)
	for decoder := json.NewDecoder(strings.NewReader(printed)); decoder.More(); {
		var object any
		must(0, decoder.Decode(&object))
		objects = append(objects, object)
	}
	return objects
}

// manifests returns a pod for each line of testdata/scalars.yaml, and then generated Deployments. kubectl accepts them all.
func manifests() (documents []string) {
	for line := range strings.Lines(readFile("tests/packaging/testdata/scalars.yaml")) {
		if !strings.HasPrefix(line, "#") {
			documents = append(documents, "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {containers: [{name: manager}]}\nvalues:\n  "+line)
		}
	}
	for g := (&generator{Rand: rand.New(rand.NewPCG(1, 2))}); len(documents) < 1000; {
		document := g.deployment(len(documents))
		if _, err := yaml.YAMLToJSON([]byte(document)); err == nil {
			documents = append(documents, document)
		}
	}
	return documents
}

func TestInjectChangesNothingButWhatItAddsAndUninjectTakesThatBack(t *testing.T) {
	const separator = "---\n"
	documents := manifests()
	for name, newline := range map[string]string{"LF": "\n", "CRLF": "\r\n"} {
		t.Run(name, func(t *testing.T) {
			saved := func(text string) string { return strings.ReplaceAll(text, "\n", newline) }
			original := saved(strings.Join(documents, separator))
			before := kubectlReads(t, original)
			injected := restatus(t, original, "inject", "--image", image).ok(t)
			restored := restatus(t, injected, "uninject").ok(t)
			// JSON has one spelling for each value, so this shows the additions alone.
			var plain strings.Builder
			for _, object := range before {
				must(0, json.NewEncoder(&plain).Encode(object))
			}
			var expected []any
			for line := range strings.Lines(restatus(t, plain.String(), "inject", "--image", image).ok(t)) {
				expected = append(expected, nil)
				must(0, json.Unmarshal([]byte(line), &expected[len(expected)-1]))
			}

			after, undone := kubectlReads(t, injected), kubectlReads(t, restored)
			injectedTexts, restoredTexts := strings.Split(injected, saved(separator)), strings.Split(restored, saved(separator))
			for i, document := range documents {
				if diff := cmp.Diff(expected[i], after[i]) + cmp.Diff(before[i], undone[i]); diff != "" || !strings.Contains(injectedTexts[i], "restatus-admin") {
					t.Fatalf("%s\n%s", document, diff)
				}
				for _, comment := range regexp.MustCompile(`# note \d+:`).FindAllString(document, -1) {
					if !strings.Contains(injectedTexts[i], comment) {
						t.Fatalf("%q is lost from:\n%s\nin:\n%s", comment, document, injectedTexts[i])
					}
				}
				// uninject cannot restore the exact text if an alias was expanded or a variable was replaced.
				if !regexp.MustCompile(`shared|HTTPS_PROXY`).MatchString(document) && restoredTexts[i] != saved(document) {
					t.Fatal(cmp.Diff(saved(document), restoredTexts[i]))
				}
			}
		})
	}
}

// Release 0.1 injected this file from operator.yaml, and did not record what the original looked like.
func TestWhatAnEarlierReleaseInjectedCanBeUpdatedAndTakenBack(t *testing.T) {
	original, earlier := readFile("tests/packaging/testdata/operator.yaml"), readFile("tests/packaging/testdata/operator-injected-0.1.yaml")
	// Without that record, uninject cannot know that the original had an empty env.
	original = strings.Replace(original, "          env:\n", "", 1)
	for _, command := range [][]string{{"uninject"}, {"inject", "--image", repository + ":next"}} {
		if diff := cmp.Diff(kubectlReads(t, restatus(t, original, command...).ok(t)), kubectlReads(t, restatus(t, earlier, command...).ok(t))); diff != "" {
			t.Errorf("%s: %s", command[0], diff)
		}
	}
}
