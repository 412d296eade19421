package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"time"

	"k8s.io/client-go/rest"

	"restatus.dev/tests/rig"
)

// peer is a running proxy, or none, and a client that goes through it.
type peer struct {
	program *program
	cluster *rig.Cluster
	process *rig.Process
	cap     *memoryCap
	config  *rest.Config
	// admin is the address of restatus's admin port.
	admin string
	// transport is net/http's, as under client-go, but with none of client-go's decoding on top.
	transport *http.Transport
	// startup is the time from exec to the first answer from the API server.
	startup time.Duration
}

const smallObject = "/api/v1/namespaces/default?resourceVersion=0"

func (b *bench) start(ctx context.Context, program *program, upstream *rest.Config, r *row) (*peer, error) {
	p := &peer{program: program, cluster: b.cluster}
	dir, dirErr := rig.TempDir("peer")
	addr, addrErr := rig.FreeAddr()
	kubeconfig, kubeconfigErr := rig.KubeconfigFile(upstream)
	if err := errors.Join(dirErr, addrErr, kubeconfigErr); err != nil {
		return nil, err
	}
	place := site{dir, addr, kubeconfig, upstream, b.cluster.CA}
	if program == noProxy {
		return p, p.connect(ctx, place)
	}

	binary, findErr := program.find(ctx)
	args, configureErr := program.configure(place)
	if err := errors.Join(findErr, configureErr); err != nil {
		return nil, err
	}
	var err error
	if program.rescues {
		if p.admin, err = rig.FreeAddr(); err != nil {
			return nil, err
		}
		args = append(append(args, "--admin-listen", p.admin), r.flags...)
	}
	cmd := exec.Command(binary, args...)
	if r.capped && !*noCap {
		limit, err := defaultLimit(ctx)
		if err == nil {
			p.cap, err = newMemoryCap(limit)
		}
		if err != nil {
			return nil, err
		}
		cmd = p.cap.command(binary, args)
	}
	cmd.Dir, cmd.Env = dir, rig.CleanEnv()
	begin := time.Now()
	if p.process, err = rig.Start(cmd); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	// rig.Until backs off, which would blur a start-up of a few milliseconds.
	for err = p.connect(ctx, place); err != nil; err = p.connect(ctx, place) {
		select {
		case <-time.After(500 * time.Microsecond):
			continue
		case <-p.process.Done():
		case <-ctx.Done():
		}
		p.stop()
		return nil, errors.Join(err, p.lastWords())
	}
	p.startup = time.Since(begin)
	return p, nil
}

func (p *peer) connect(ctx context.Context, place site) (err error) {
	if p.config, err = p.program.config(place); err != nil {
		return err
	}
	if p.transport == nil {
		tls, err := rest.TLSConfigFor(p.config)
		if err != nil {
			return err
		}
		p.transport = &http.Transport{
			TLSClientConfig: tls, ForceAttemptHTTP2: true, DisableCompression: true,
			MaxIdleConnsPerHost: 64, ResponseHeaderTimeout: 2 * time.Minute,
		}
	}
	_, err = p.get(ctx, smallObject)
	return err
}

func (p *peer) stop() {
	if p.transport != nil {
		p.transport.CloseIdleConnections()
	}
	if p.process != nil {
		// A build that records a profile writes it only if it ends by itself.
		p.process.Stop()
	}
	if p.cap != nil {
		p.cap.remove()
	}
}

// lastWords is the end of the proxy's log, to go with an error.
func (p *peer) lastWords() error {
	if p.process == nil {
		return nil
	}
	log := p.process.Output()
	return fmt.Errorf("the log of %s ends: %s", p.program.name, log[max(0, len(log)-1500):])
}

var (
	errConflict = errors.New("409 Conflict")
	// errServerBusy is the API server's own answer to a write that it could not finish in time.
	errServerBusy = errors.New("504 Gateway Timeout from the API server")
)

// open sends a request. Any answer but a success is an error, so that no row times failures.
func (p *peer) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, p.config.Host+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "bench")
	if p.config.BearerToken != "" {
		request.Header.Set("Authorization", "Bearer "+p.config.BearerToken)
	}
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	} else if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 2000))
	if response.StatusCode == http.StatusConflict {
		return nil, fmt.Errorf("%s %s: %w (%s)", method, path, errConflict, response.Header.Get("Restatus-Outcome"))
	}
	if response.StatusCode == http.StatusGatewayTimeout && response.Header.Get("Audit-Id") != "" {
		return nil, fmt.Errorf("%s %s: %w", method, path, errServerBusy)
	}
	return nil, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
}

// do returns the whole answer, and how long it took to get.
func (p *peer) do(ctx context.Context, method, path string, body []byte) ([]byte, time.Duration, error) {
	start := time.Now()
	stream, err := p.open(ctx, method, path, body)
	if err != nil {
		return nil, time.Since(start), err
	}
	defer stream.Close()
	answer, err := io.ReadAll(stream)
	return answer, time.Since(start), err
}

func (p *peer) get(ctx context.Context, path string) (time.Duration, error) {
	_, latency, err := p.do(ctx, http.MethodGet, path, nil)
	return latency, err
}
