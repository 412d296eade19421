package rig

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"
)

// ProxyOptions says how to start `restatus proxy`.
type ProxyOptions struct {
	// Upstream is written to a file for --kubeconfig. Without it, Args or Env name the upstream.
	Upstream *rest.Config
	Args     []string // further flags
	Env      []string // further variables, as NAME=value
}

// Proxy is a running `restatus proxy`.
type Proxy struct {
	*Process
	Addr       string // host:port of the proxy
	AdminURL   string // http://host:port
	StateDir   string
	PublishDir string
	Kubeconfig string // the published file

	options ProxyOptions
	config  *rest.Config
}

// StartProxy starts the proxy with ports and folders of its own, and returns once it listens.
// It logs JSON. These settings are made through the environment, so Args and Env override them.
func StartProxy(ctx context.Context, options ProxyOptions) (*Proxy, error) {
	dir, dirErr := TempDir("proxy")
	addr, addrErr := FreeAddr()
	if err := errors.Join(dirErr, addrErr); err != nil {
		return nil, err
	}
	p := &Proxy{Addr: addr, StateDir: filepath.Join(dir, "state"), PublishDir: filepath.Join(dir, "publish"), options: options}
	p.Kubeconfig = filepath.Join(p.PublishDir, "kubeconfig")
	if options.Upstream != nil {
		upstream := filepath.Join(dir, "upstream")
		if err := WriteKubeconfig(upstream, Kubeconfig(options.Upstream)); err != nil {
			return nil, err
		}
		p.options.Args = append([]string{"--kubeconfig", upstream}, options.Args...)
	}
	if err := p.Restart(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// Restart kills the proxy if it still runs, and starts it on the same address and folders.
func (p *Proxy) Restart(ctx context.Context) error {
	if p.Process != nil {
		p.Kill()
	}
	cmd, err := p.Command()
	if err != nil {
		return err
	}
	if p.Process, err = Start(cmd); err != nil {
		return err
	}
	err = p.Until(ctx, func(context.Context) error {
		entries := p.Logs("listening")
		if len(entries) == 0 {
			return errors.New("not listening yet")
		}
		p.Addr, p.AdminURL = entries[0].Field("listen"), "http://"+entries[0].Field("admin")
		return nil
	})
	if err == nil {
		p.config, err = LoadKubeconfig(p.Kubeconfig)
	}
	if err != nil {
		p.Kill()
	}
	return err
}

// Command is the command that starts this proxy.
func (p *Proxy) Command() (*exec.Cmd, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, append([]string{"proxy"}, p.options.Args...)...)
	cmd.Env = append(CleanEnv(), "RESTATUS_LISTEN="+p.Addr, "RESTATUS_ADMIN_LISTEN=127.0.0.1:0", "RESTATUS_LOG_FORMAT=json",
		"RESTATUS_STATE_DIR="+p.StateDir, "RESTATUS_PUBLISH_DIR="+p.PublishDir)
	cmd.Env = append(cmd.Env, p.options.Env...)
	return cmd, nil
}

// Config is what a controller gets from the published kubeconfig, with no client-side rate limit.
func (p *Proxy) Config() *rest.Config { return rest.CopyConfig(p.config) }

// Metrics scrapes the admin port.
func (p *Proxy) Metrics(ctx context.Context) (Metrics, error) {
	return Scrape(ctx, p.AdminURL+"/metrics")
}

// LogEntry is one line of the JSON log.
type LogEntry map[string]any

// Field is a field's value as text, or "" if the entry has none.
func (e LogEntry) Field(name string) string { return fmt.Sprint(cmp.Or[any](e[name], "")) }

// Logs returns the entries so far whose message contains text.
func (p *Proxy) Logs(text string) []LogEntry {
	var entries []LogEntry
	for line := range strings.Lines(p.Output()) {
		var entry LogEntry
		if json.Unmarshal([]byte(line), &entry) == nil && strings.Contains(entry.Field("message"), text) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// CleanEnv is our environment without what would lead a child to the user's own cluster,
// through the user's HTTP proxy, or to the user's settings for restatus.
func CleanEnv() []string {
	env := []string{"HOME=/nonexistent"}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		// client-go's feature gates apply to the controllers under test too.
		if strings.HasPrefix(name, "KUBE_FEATURE_") || name != "HOME" && !strings.HasPrefix(name, "KUBE") && !strings.HasPrefix(name, "RESTATUS_") && !strings.HasSuffix(name, "_PROXY") {
			env = append(env, entry)
		}
	}
	return env
}
