package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/client-go/rest"

	"restatus.dev/tests/rig"
)

// program is a proxy that can be put in front of the API server.
type program struct {
	name string
	find func(context.Context) (string, error)
	// rescues is true for each build of restatus.
	rescues bool
	// versionArgs make it print its version.
	versionArgs []string
	// configure writes its files, and returns its arguments.
	configure func(site) ([]string, error)
	// config says how to reach it. It may fail until the program has started.
	config func(site) (*rest.Config, error)
}

// site is where one proxy runs.
type site struct {
	dir, addr string
	// kubeconfig is upstream, as a file.
	kubeconfig string
	upstream   *rest.Config
	ca         *rig.CA
}

//go:embed nginx.conf
var nginxConfig string

//go:embed haproxy.cfg
var haproxyConfig string

var (
	noProxy = &program{name: "No proxy", config: func(s site) (*rest.Config, error) { return s.upstream, nil }}

	restatus = &program{
		name:        "restatus",
		rescues:     true,
		find:        func(context.Context) (string, error) { return rig.Binary() },
		versionArgs: []string{"--version"},
		configure: func(s site) ([]string, error) {
			return []string{"proxy", "--kubeconfig", s.kubeconfig, "--state-dir", filepath.Join(s.dir, "state"), "--listen", s.addr}, nil
		},
		config: func(s site) (*rest.Config, error) {
			return rig.LoadKubeconfig(filepath.Join(s.dir, "state", "kubeconfig"))
		},
	}

	nginx = &program{
		name: "nginx", find: debian("nginx", "nginx-light"), versionArgs: []string{"-v"}, config: relayConfig,
		configure: func(s site) ([]string, error) {
			return []string{"-e", "stderr", "-p", s.dir, "-c", "config"}, s.writeRelayFiles(nginxConfig)
		},
	}

	haproxy = &program{
		name: "HAProxy", find: debian("haproxy", "haproxy"), versionArgs: []string{"-v"}, config: relayConfig,
		configure: func(s site) ([]string, error) {
			return []string{"-db", "-f", "config"}, s.writeRelayFiles(haproxyConfig)
		},
	}

	kubectlProxy = &program{
		name:        "kubectl proxy",
		find:        func(ctx context.Context) (string, error) { return rig.Tool(ctx, "kubectl") },
		versionArgs: []string{"version", "--client"},
		configure: func(s site) ([]string, error) {
			host, port, err := net.SplitHostPort(s.addr)
			return []string{"proxy", "--kubeconfig", s.kubeconfig, "--address", host, "--port", port}, err
		},
		// It has no TLS towards its client, and adds the credentials itself.
		config: func(s site) (*rest.Config, error) { return &rest.Config{Host: "http://" + s.addr}, nil },
	}
)

// otherBuild is restatus as it was built with other settings, or from another commit.
func otherBuild(name, path string) *program {
	other := *restatus
	other.name = name
	other.find = func(context.Context) (string, error) { return exec.LookPath(path) }
	return &other
}

func profileGuided() *program {
	path := filepath.Join(rig.Root(), "target", "pgo", "bin", "restatus")
	guided := otherBuild("restatus with PGO", path)
	guided.find = func(context.Context) (string, error) {
		if _, err := exec.LookPath(path); err != nil {
			return "", fmt.Errorf("%w: `make pgo` builds it", err)
		}
		return path, nil
	}
	return guided
}

func debian(name, pkg string) func(context.Context) (string, error) {
	return func(context.Context) (string, error) {
		for _, candidate := range []string{name, "/usr/sbin/" + name} {
			if path, err := exec.LookPath(candidate); err == nil {
				return path, nil
			}
		}
		return "", fmt.Errorf("%s is missing: run `apt-get install %s`, or leave it out with -peers", name, pkg)
	}
}

// relayConfig is for a proxy that serves a certificate from the cluster's CA and passes the client's token on.
func relayConfig(s site) (*rest.Config, error) {
	config := rest.CopyConfig(s.upstream)
	config.Host = "https://" + s.addr
	return config, nil
}

func (s site) writeRelayFiles(template string) error {
	pair, err := s.ca.Server("127.0.0.1")
	config := strings.NewReplacer("@LISTEN@", s.addr, "@UPSTREAM@", strings.TrimPrefix(s.upstream.Host, "https://")).Replace(template)
	for name, content := range map[string][]byte{
		"config": []byte(config), "ca.crt": s.ca.Cert, "server.pem": append(pair.Cert, pair.Key...),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(s.dir, name), content, 0o600))
	}
	return err
}
