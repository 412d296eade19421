package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

const ownerVariable = "RIG_TEST_OWNER"

func TestMain(m *testing.M) {
	if os.Getenv(ownerVariable) != "" {
		own()
	}
	Main(m)
}

// own plays a program that uses the rig and never cleans up. Its grandchild holds descriptor 3 open.
func own() {
	child := exec.Command("sh", "-c", "sleep 600 & echo started >&3; wait")
	child.ExtraFiles = []*os.File{os.NewFile(3, "lifeline")}
	syscall.CloseOnExec(3)
	if _, err := Start(child); err != nil {
		panic(err)
	}
	time.Sleep(10 * time.Minute)
}

func TestNothingOutlivesAProgramThatIsKilled(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			lifeline, held, err := os.Pipe()
			check(err)
			defer lifeline.Close()
			check(lifeline.SetDeadline(time.Now().Add(Patience)))
			tmp, owner := t.TempDir(), exec.Command(os.Args[0])
			owner.Env, owner.ExtraFiles = append(os.Environ(), ownerVariable+"=1", "TMPDIR="+tmp), []*os.File{held}
			process, err := Start(owner)
			check(errors.Join(err, held.Close()))
			empty := func(context.Context) error {
				if entries, err := os.ReadDir(tmp); err != nil || len(entries) > 0 {
					return errors.Join(err, fmt.Errorf("left behind: %v", entries))
				}
				return nil
			}
			_, err = lifeline.Read(make([]byte, 64))
			check(err)
			if empty(t.Context()) == nil {
				t.Fatal("the program made no folder to clean up")
			}

			check(process.Signal(signal))
			_, err = io.ReadAll(lifeline) // ends when its last holder has
			check(err)
			check(Until(t.Context(), empty))
		})
	}
}

func TestAMissingProgramIsAnErrorThatSaysWhatToInstall(t *testing.T) {
	t.Setenv("TOOLS_DIR", t.TempDir())
	t.Setenv("KUBEBUILDER_ASSETS", "")
	t.Setenv("PATH", "")
	_, err := Tool(t.Context(), "kube-scheduler")
	if err == nil || !strings.Contains(err.Error(), "install micromamba") {
		t.Errorf("got %v", err)
	}
}
