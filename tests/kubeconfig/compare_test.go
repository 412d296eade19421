package kubeconfig

import (
	"context"
	"encoding/json"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/kubernetes"

	"restatus.dev/tests/rig"
)

// example is the setup of a scene, and the outcome that kubectl and restatus should each have in it.
type example struct {
	setup setup
	// kubectl and restatus are the users that the two programs log in as, or nobody if the login fails.
	kubectl, restatus string
	// cause is a part of the message that restatus prints if it fails.
	cause string
	// everyCommand tries `run`, `check` and `report` as well as `proxy`.
	everyCommand bool
}

const nobody = ""

func works(user string, s setup) example { return example{setup: s, kubectl: user, restatus: user} }

func fails(cause string, s setup) example { return example{setup: s, cause: cause} }

// tolerated is a mistake that kubectl refuses and restatus accepts.
func tolerated(user string, s setup) example { return example{setup: s, restatus: user} }

// unsupported is a kubeconfig that kubectl accepts and restatus refuses, as docs/flags.md says.
func unsupported(user, cause string, s setup) example {
	return example{setup: s, kubectl: user, cause: cause}
}

func (e example) inEveryCommand() example {
	e.everyCommand = true
	return e
}

// outcome is the user that a program logged in as, and what it printed.
type outcome struct {
	user   authenticationv1.UserInfo
	output string
}

func compare(t *testing.T, examples map[string]example) {
	t.Parallel()
	for name, e := range examples {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, e.setup)
			theirs, ours := s.whoami(kubectl, s.args...), s.proxy()
			if theirs.user.Username != e.kubectl {
				t.Fatalf("kubectl is %q, want %q:\n%.1000s", theirs.user.Username, e.kubectl, theirs.output)
			}
			e.expect(t, "proxy", ours)
			if diff := cmp.Diff(theirs.user, ours.user); e.kubectl == e.restatus && diff != "" && !t.Failed() {
				t.Errorf("the user (-kubectl +restatus):\n%s", diff)
			}
			if e.everyCommand {
				e.expect(t, "run", s.whoami(binary, slices.Concat([]string{"run"}, s.args, []string{"--", kubectl})...))
				e.expect(t, "check", s.forbidden("check"))
				e.expect(t, "report", s.forbidden("report", "some-pod"))
			}
		})
	}
}

func (e example) expect(t *testing.T, command string, got outcome) {
	t.Helper()
	if got.user.Username != e.restatus {
		t.Errorf("`%s` is %q, want %q:\n%.1000s", command, got.user.Username, e.restatus, got.output)
	} else if !strings.Contains(got.output, e.cause) {
		t.Errorf("`%s` does not say %q:\n%.1000s", command, e.cause, got.output)
	}
	for _, never := range []string{aliceToken[len(aliceToken)-20:], bobToken[len(bobToken)-20:], "BEGIN ", "panicked"} {
		if strings.Contains(got.output, never) {
			t.Errorf("`%s` says %q:\n%.1000s", command, never, got.output)
		}
	}
}

func (s *scene) patient() context.Context {
	ctx, cancel := context.WithTimeout(s.t.Context(), rig.Patience)
	s.t.Cleanup(cancel)
	return ctx
}

// run returns a program's standard output and standard error, whatever its exit code.
func (s *scene) run(program string, args ...string) (string, string) {
	var stdout strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdout = s.environment(), &stdout
	process := must(rig.Start(cmd))
	defer process.Kill()
	if _, err := process.Wait(s.patient()); err != nil {
		s.t.Fatal(err)
	}
	return stdout.String(), process.Output()
}

// whoami runs a command line that ends in kubectl.
func (s *scene) whoami(program string, args ...string) outcome {
	stdout, stderr := s.run(program, slices.Concat(args, []string{"auth", "whoami", "-o=json"})...)
	var review authenticationv1.SelfSubjectReview
	_ = json.Unmarshal([]byte(stdout), &review) // a failure leaves the user empty
	return outcome{review.Status.UserInfo, stderr}
}

func (s *scene) proxy() outcome {
	proxy, err := rig.StartProxy(s.patient(), rig.ProxyOptions{Args: s.args, Env: s.env})
	if err != nil {
		if !strings.Contains(err.Error(), "exit status 1:") {
			s.t.Fatal(err)
		}
		return outcome{output: err.Error()}
	}
	defer proxy.Kill()
	var review authenticationv1.SelfSubjectReview
	err = kubernetes.NewForConfigOrDie(proxy.Config()).AuthenticationV1().RESTClient().Post().
		Resource("selfsubjectreviews").Body(&review).MaxRetries(0).Do(s.patient()).Into(&review)
	if err != nil {
		return outcome{output: err.Error() + "\n" + proxy.Output()}
	}
	return outcome{review.Status.UserInfo, proxy.Output()}
}

// forbidden learns the user from the API server's refusal, since the users here have no rights.
func (s *scene) forbidden(args ...string) outcome {
	stdout, stderr := s.run(binary, append(args, s.args...)...)
	got := outcome{output: stdout + stderr}
	if match := regexp.MustCompile(`User \\?"([^"\\]+)\\?" cannot`).FindStringSubmatch(got.output); match != nil {
		got.user.Username = match[1]
	}
	return got
}
