package rig

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Cluster is etcd and a kube-apiserver with RBAC, on loopback. It has no controllers or nodes.
type Cluster struct {
	Addr       string // host:port of the API server
	CA         *CA    // signs the serving certificate and client certificates
	Kubeconfig string // the file of an administrator with a token
	Client     *kubernetes.Clientset
	APIServer  *Process
	Etcd       *Process

	dir, etcdURL, adminToken string
	command                  []string
}

// StartCluster returns once the API server is ready. The flags override its defaults.
func StartCluster(ctx context.Context, flags ...string) (*Cluster, error) {
	c := &Cluster{adminToken: rand.Text()}
	err := c.startEtcd(ctx)
	if err == nil {
		err = c.configure(ctx, flags)
	}
	if err == nil {
		err = c.StartAPIServer(ctx)
	}
	if err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// Stop kills the servers and removes their data.
func (c *Cluster) Stop() {
	for _, process := range []*Process{c.APIServer, c.Etcd} {
		if process != nil {
			process.Kill()
		}
	}
	_ = os.RemoveAll(c.dir) // the janitor tries again
}

// StartAPIServer starts the API server again after APIServer.Stop or Kill, on the same
// address and data. The flags hold for this run only.
func (c *Cluster) StartAPIServer(ctx context.Context, flags ...string) error {
	cmd := exec.Command(c.command[0], c.command[1:]...)
	cmd.Args, cmd.Dir = append(cmd.Args, flags...), c.dir
	process, err := Start(cmd)
	if err != nil {
		return err
	}
	c.APIServer = process
	return process.Until(ctx, func(ctx context.Context) error {
		if err := c.Client.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
			return err
		}
		return c.Client.RESTClient().Get().AbsPath("/api/v1/namespaces/default").Do(ctx).Error()
	})
}

// Restart kills the API server and starts it again.
func (c *Cluster) Restart(ctx context.Context, flags ...string) error {
	c.APIServer.Kill()
	return c.StartAPIServer(ctx, flags...)
}

// Compact drops all of etcd's history. From 1.34 the watch cache may serve old
// revisions all the same, until the API server restarts.
func (c *Cluster) Compact(ctx context.Context) error {
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{c.etcdURL}, Context: ctx})
	if err != nil {
		return err
	}
	defer etcd.Close()
	// This write raises the revision, so that the revision of the latest object is compacted too.
	put, err := etcd.Put(ctx, "/rig/compacted", "")
	if err != nil {
		return err
	}
	_, err = etcd.Compact(ctx, put.Header.Revision, clientv3.WithCompactPhysical())
	return err
}

// Anonymous returns a configuration with no credentials and no client-side rate limit.
func (c *Cluster) Anonymous() *rest.Config {
	return &rest.Config{Host: "https://" + c.Addr, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: c.CA.Cert}}
}

// Admin returns the configuration of a member of system:masters, with a token.
func (c *Cluster) Admin() *rest.Config {
	config := c.Anonymous()
	config.BearerToken = c.adminToken
	return config
}

// Kubectl runs kubectl as the administrator, and returns what it printed.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	kubectl, err := Tool(ctx, "kubectl")
	if err != nil {
		return "", err
	}
	cmd := exec.Command(kubectl, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+filepath.Join(c.dir, "cache"))
	return Run(ctx, cmd)
}

func (c *Cluster) startEtcd(ctx context.Context) error {
	etcd, err := Tool(ctx, "etcd")
	if err != nil {
		return err
	}
	if c.dir, err = TempDir("cluster"); err != nil {
		return err
	}
	addr, err := FreeAddr()
	if err != nil {
		return err
	}
	c.etcdURL = "http://" + addr
	c.Etcd, err = Start(exec.Command(etcd, "--data-dir", filepath.Join(c.dir, "etcd"), progressFlag(), "--listen-client-urls", c.etcdURL))
	if err != nil {
		return err
	}
	return c.Etcd.Until(ctx, func(ctx context.Context) error {
		_, err := Get(ctx, c.etcdURL+"/readyz")
		return err
	})
}

func (c *Cluster) configure(ctx context.Context, flags []string) error {
	server, err := Tool(ctx, "kube-apiserver")
	if err != nil {
		return err
	}
	if c.Addr, err = FreeAddr(); err != nil {
		return err
	}
	if err := c.writeCredentials(); err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(c.Addr)
	c.command = append([]string{
		server, "--etcd-servers=" + c.etcdURL, "--bind-address=" + host, "--secure-port=" + port,
		"--advertise-address=" + host, "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/16",
		"--tls-cert-file=server.crt", "--tls-private-key-file=server.key",
		"--client-ca-file=ca.crt", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-key-file=signer.crt", "--service-account-signing-key-file=signer.key",
		"--service-account-issuer=https://kubernetes.default.svc",
		// Watch-lists are off by default before 1.34.
		"--feature-gates=WatchList=true," + os.Getenv("TEST_SERVER_GATES"),
	}, flags...)
	if c.Client, err = kubernetes.NewForConfig(c.Admin()); err != nil {
		return err
	}
	c.Kubeconfig = filepath.Join(c.dir, "kubeconfig")
	return WriteKubeconfig(c.Kubeconfig, Kubeconfig(c.Admin()))
}

func (c *Cluster) writeCredentials() (err error) {
	if c.CA, err = NewCA(); err != nil {
		return err
	}
	server, serverErr := c.CA.Server("127.0.0.1", "::1", "localhost", "kubernetes.default.svc")
	signer, signerErr := c.CA.Client("service-accounts")
	err = errors.Join(serverErr, signerErr)
	for name, content := range map[string][]byte{
		"ca.crt": c.CA.Cert, "server.crt": server.Cert, "server.key": server.Key,
		"signer.crt": signer.Cert, "signer.key": signer.Key,
		"tokens.csv": []byte(c.adminToken + ",admin,admin,system:masters\n"),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(c.dir, name), content, 0o600))
	}
	return err
}

// progressFlag makes etcd send progress notifications to API servers that never ask for them. Without those,
// a watch-list of a quiet resource would not end its initial events.
func progressFlag() string {
	if KubeVersion() < "1.31" {
		return "--watch-progress-notify-interval=200ms"
	}
	return "--watch-progress-notify-interval=0"
}
