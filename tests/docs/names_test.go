package docs

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"restatus.dev/tests/rig"
)

// flagsOf returns the long flags in the help of these commands.
func flagsOf(t *testing.T, commands ...string) []string {
	var help string
	for _, command := range commands {
		help += run(t, rig.Must(rig.Binary()), command, "--help")
	}
	return slices.DeleteFunc(find(`(?m)^ {2,6}(?:-\w, )?(--[a-z-]+)`, help), func(flag string) bool { return flag == "--help" })
}

func commands(t *testing.T) []string {
	_, list, _ := strings.Cut(run(t, rig.Must(rig.Binary()), "--help"), "Commands:")
	list, _, _ = strings.Cut(list, "\n  help ")
	return find(`(?m)^  ([a-z]+) `, list)
}

func TestTheCommandsAndTheirFlags(t *testing.T) {
	same(t, "command", commands(t), find("`restatus ([a-z]+)", section("docs/flags.md", "Commands and flags")))
	for _, heading := range []string{"`proxy` and `run`", "`inject` and `webhook`", "`check`, `status` and `report`"} {
		long := slices.DeleteFunc(listed(section("docs/flags.md", heading)), func(flag string) bool { return !strings.HasPrefix(flag, "--") })
		same(t, "flag", flagsOf(t, find("`(\\w+)`", heading)...), long)
	}
	ofOtherPrograms := []string{"--delete-emptydir-data", "--force-conflicts", "--master", "--set", "--set-file", "--set-string"}
	onlyKnown(t, "`(--[a-z-]+)", append(flagsOf(t, commands(t)...), ofOtherPrograms...)...)
}

func TestEachExampleUsesFlagsOfItsOwnCommand(t *testing.T) {
	for _, command := range commands(t) {
		flags := flagsOf(t, command)
		for _, page := range pages() {
			for _, example := range find("(?m)(?:^ *|`|\\| )restatus "+command+" ([^`|\n]*)", read(page)) {
				own, _, _ := strings.Cut(example, "-- ")
				for _, flag := range find(`(?:^| )(--[a-z-]+)`, own) {
					if !slices.Contains(flags, flag) {
						t.Errorf("%s: `restatus %s` has no flag %s", page, command, flag)
					}
				}
			}
		}
	}
}

func TestTheAnnotations(t *testing.T) {
	settings := find(`(?m)^ {12}"([a-z-]+)" (?:if .*)?=>`, read("src/injector/inject/settings.rs")+read("src/shared/tuning.rs"))
	same(t, "annotation", settings, listed(section("docs/injection.md", "Annotations")))

	keys := find(`"restatus.dev/([a-z-]+)"`, read("src/injector/inject/keys.rs"))
	for _, key := range keys {
		if !strings.Contains(read("docs/injection.md"), "restatus.dev/"+key) {
			t.Errorf("restatus.dev/%s is missing from docs/injection.md", key)
		}
	}
	const misspeltOnPurpose = "stratgey"
	onlyKnown(t, `restatus\\?\.dev/([a-z-]*[a-z])`, slices.Concat(settings, keys, []string{misspeltOnPurpose})...)
}

// variants returns those of a Rust enum that have no data, in snake case.
func variants(file, enum string) (names []string) {
	_, body, _ := strings.Cut(read(file), "pub enum "+enum+" {")
	body, _, _ = strings.Cut(body, "\n}")
	for _, name := range find(`(?m)^    (\w+),$`, body) {
		names = append(names, strings.ToLower(regexp.MustCompile(`(.)([A-Z])`).ReplaceAllString(name, "${1}_$2")))
	}
	return names
}

func TestTheReasonsAndTheStrategies(t *testing.T) {
	returned := append(variants("src/sidecar/rescue/reason.rs", "Reason"), variants("src/engine/merge/verdict.rs", "Clash")...)
	same(t, "reason", returned, listed(section("docs/troubleshooting.md", "Reasons")))
	same(t, "reason for a skip", variants("src/injector/inject/skip.rs", "SkipReason"), listed(section("docs/injection.md", "Skipped pods")))
	same(t, "strategy", variants("src/engine/merge/verdict.rs", "Strategy"), listed(section("docs/strategies.md", "Strategies")))
}

func TestTheMetricsAndTheAlerts(t *testing.T) {
	metrics := find(`"(restatus_[a-z_]+)"`, allSource())
	same(t, "metric", metrics, find(`(restatus_\w+)`, strings.Join(listed(section("docs/metrics.md", "Metrics")), " ")))
	const targetLabel = "restatus_role"
	onlyKnown(t, `\b(restatus_[a-z_]+)`, append(metrics, targetLabel)...)

	alerts := find(`alert: (\w+)`, read("helm/files/alerts.yaml"))
	same(t, "alert", alerts, listed(section("docs/monitoring.md", "Alerts")))
	onlyKnown(t, `\b(Restatus[A-Z]\w+)`, alerts...)
}

func TestTheChartsValues(t *testing.T) {
	var values map[string]any
	if err := yaml.Unmarshal([]byte(read("helm/values.yaml")), &values); err != nil {
		t.Fatal(err)
	}
	documented := listed(section("docs/install.md", "With Helm"))
	var code []string
	for name, value := range values {
		members, _ := value.(map[string]any)
		switch {
		case slices.Contains(documented, name+".*"):
			code = append(code, name+".*")
		case len(members) == 0 || slices.Contains(documented, name):
			code = append(code, name)
		default:
			for member := range members {
				code = append(code, name+"."+member)
			}
		}
	}
	same(t, "chart value", code, documented)
}

func TestEveryPlaceHasTheSameVersion(t *testing.T) {
	version := rig.Version()
	for file, pattern := range map[string]string{
		"helm/Chart.yaml":              `(?m)^(?:version|appVersion): (.*)`,
		"CHANGELOG.md":                 `(?s)\A# Changelog\n\n(?:## Unreleased\n.*?\n)?## ([^\n]*)`,
		"deploy/kustomization.yaml":    `newTag: (.*)`,
		"deploy/examples/sidecar.yaml": `/restatus:(.*)`,
		"docs/install.md":              `[:v ](\d+\.\d+\.\d+)`,
		"docs/recipes.md":              `/restatus:(\S+)`,
	} {
		if found := find(pattern, read(file)); !slices.Equal(found, []string{version}) {
			t.Errorf("%s has %q, and Cargo.toml has %s", file, found, version)
		}
	}
}
