package proxy

import (
	"bufio"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"restatus.dev/tests/rig"
)

func TestALogThatNobodyReadsHoldsUpNoRequest(t *testing.T) {
	t.Parallel()
	s, o := start(t, "--log-level=debug"), create(t, widgets)
	s.Kill()
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	cmd := try(s.Command())(t)
	cmd.Stderr = writer
	cmd.Args = append(cmd.Args, "--admin-listen", strings.TrimPrefix(s.AdminURL, "http://"))
	launch(t, cmd)
	must(t, writer.Close())
	contains(t, try(bufio.NewReader(reader).ReadString('\n'))(t), "listening")

	// Each rescue is a line, and a dry run is rescued every time.
	stale := o.staleWrite()
	for writes := 0; s.metric("restatus_log_lines_dropped_total") == 0; writes += 100 {
		if writes > 5000 {
			t.Fatal("no line was dropped, so the queue has no bound")
		}
		for range 100 {
			s.put(o.status+"?dryRun=All", stale).rescued()
		}
	}
	s.put(o.status, stale).rescued()
}

func TestAKubeconfigThatIsSlowToReadHoldsUpNoRequest(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "config")
	must(t, rig.WriteKubeconfig(file, rig.Kubeconfig(cluster.Admin())))
	s := startWith(t, rig.ProxyOptions{Args: []string{"--kubeconfig", file}})
	must(t, syscall.Mkfifo(file+".new", 0o600))
	must(t, os.Rename(file+".new", file))

	// This returns once the proxy has opened the pipe. Its read then lasts until the pipe is closed.
	pipe := try(os.OpenFile(file, os.O_WRONLY, 0))(t)
	defer pipe.Close()
	s.get("/version").is(http.StatusOK)
}
