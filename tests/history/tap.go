package history

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"restatus.dev/tests/rig"
)

// tap is restatus's upstream. It passes every request to the API server by way of the recorder.
type tap struct {
	server      *httptest.Server
	config      *rest.Config
	recorder    *recorder
	connections atomic.Int64
}

func startTap(cluster *rig.Cluster, recorder *recorder) (*tap, error) {
	pair, pairErr := cluster.CA.Server("127.0.0.1")
	certificate, certificateErr := pair.TLS()
	// The transport has no credentials, so that restatus's own are what the server sees.
	transport, transportErr := rest.TransportFor(cluster.Anonymous())
	if err := errors.Join(pairErr, certificateErr, transportErr); err != nil {
		return nil, err
	}
	// Each kill breaks connections, and those errors are not worth logging.
	quiet := log.New(io.Discard, "", 0)
	t := &tap{config: cluster.Admin(), recorder: recorder}
	t.server = httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: cluster.Addr}) },
		Transport: recorder.wrap(transport),
		ErrorLog:  quiet,
	})
	t.server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	t.server.EnableHTTP2 = true
	t.server.Config.ErrorLog = quiet
	t.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			t.connections.Add(1)
		case http.StateClosed:
			t.connections.Add(-1)
		}
	}
	t.server.StartTLS()
	t.config.Host = t.server.URL
	return t, nil
}

// settle returns once nothing that a killed restatus sent can still be stored. In a pod, the kubelet takes far
// longer to restart a container than the server takes to finish a write. The rig restarts it in milliseconds.
func (t *tap) settle(ctx context.Context) error {
	err := rig.Until(ctx, func(context.Context) error {
		if t.connections.Load() > 0 {
			return errors.New("the killed restatus still has a connection")
		}
		return nil
	})
	// No further write can start now, and this waits for those that are already at the server.
	t.recorder.commits()
	return err
}

func (t *tap) close() {
	t.server.CloseClientConnections()
	t.server.Close()
}
