package proxy

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"restatus.dev/tests/rig"
)

// slowLogin is a proxy whose first token has just been refused. Each further run of its plugin
// starts with a shell command, and then gives the administrator's token.
type slowLogin struct {
	sidecar
	log string
}

func startSlowLogin(t *testing.T, command string) slowLogin {
	p, log := newPlugin(t).issue(doc{"token": "revoked"}), filepath.Join(t.TempDir(), "runs")
	config := p.config()
	config.ExecProvider.Args = []string{"-c", `if [ -e "$0" ]; then echo $$ >> "$0"; ` + command + `; fi; cat "$CREDENTIAL"`, log}
	s := startBefore(t, config)
	p.issue(doc{"token": cluster.Admin().BearerToken})
	equal(t, "the code", s.whoami(), "401")
	return slowLogin{s, writeFile(t, log, "")}
}

// runs returns the process ID of each further run.
func (l slowLogin) runs() []string { return strings.Fields(string(try(os.ReadFile(l.log))(l.t))) }

func TestALoginThatIsSlowerThanEveryCallersTimeoutStillFinishes(t *testing.T) {
	t.Parallel()
	l := startSlowLogin(t, "sleep 2")
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			err := rig.Until(patient(t), func(ctx context.Context) error {
				ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
				defer cancel()
				answer, err := l.attempt(ctx, http.MethodGet, "/api", nil)
				if err == nil && answer.StatusCode != http.StatusOK {
					err = errors.New(answer.Status)
				}
				return err
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	equal(t, "runs of the plugin", len(l.runs()), 1)
}

func TestALoginThatFailedIsTriedAgainByTheNextRequest(t *testing.T) {
	t.Parallel()
	l := startSlowLogin(t, `[ "$(wc -l < "$0")" -gt 1 ] || exit 3`)
	contains(t, l.get("/api").isStatus().doc().text("message"), "exit status: 3")
	equal(t, "user", l.whoami(), "admin")
	equal(t, "runs of the plugin", len(l.runs()), 2)
}

func TestALoginThatNobodyWaitsForEndsWithTheProxy(t *testing.T) {
	t.Parallel()
	l := startSlowLogin(t, "exec sleep 600")
	ctx, giveUp := context.WithCancel(t.Context())
	go func() { _, _ = l.attempt(ctx, http.MethodGet, "/api", nil) }()
	eventually(t, "runs of the plugin", 1, func() int { return len(l.runs()) })
	isRunning := func() bool {
		// ps fails if there is no such process. Nothing may be there to reap it, so a zombie counts as ended.
		state, _ := exec.Command("ps", "-o", "stat=", "-p", l.runs()[0]).Output()
		return len(state) > 0 && state[0] != 'Z'
	}
	if !isRunning() {
		t.Fatal("ps does not show the plugin. If ps is missing, install the package procps")
	}
	giveUp()
	l.Stop()
	eventually(t, "the plugin runs", false, isRunning)
}
