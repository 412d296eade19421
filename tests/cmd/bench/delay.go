package main

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"time"

	"k8s.io/client-go/rest"

	"restatus.dev/tests/rig"
)

// startDelayLine relays TCP to target until the context ends, and adds so much to each round trip.
func startDelayLine(ctx context.Context, target string, roundTrip time.Duration) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				_ = near.Close()
				continue
			}
			go copyLate(far, near, roundTrip/2)
			go copyLate(near, far, roundTrip/2)
		}
	}()
	return listener.Addr().String(), nil
}

// startLateWatches serves the cluster's API until the context ends, with each watch event so much later.
func startLateWatches(ctx context.Context, cluster *rig.Cluster, delay time.Duration) (string, error) {
	pair, err := cluster.CA.Server("127.0.0.1")
	if err != nil {
		return "", err
	}
	certificate, err := pair.TLS()
	if err != nil {
		return "", err
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(cluster.Admin()))
	if err != nil {
		return "", err
	}
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: cluster.Addr}) },
		Transport: transport,
		ErrorLog:  log.New(io.Discard, "", 0),
		ModifyResponse: func(response *http.Response) error {
			if response.Request.URL.Query().Has("watch") {
				late, to := io.Pipe()
				go copyLate(to, response.Body, delay)
				response.Body = late
			}
			return nil
		},
	})
	server.TLS, server.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{certificate}}, true
	server.StartTLS()
	context.AfterFunc(ctx, server.Close)
	return server.Listener.Addr().String(), nil
}

// copyLate reads on while earlier bytes wait, as a long wire does.
func copyLate(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	wire := make(chan packet, 256)
	go func() {
		defer close(wire)
		for {
			buffer := make([]byte, 32<<10)
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			wire <- packet{buffer[:n], time.Now().Add(delay)}
		}
	}()
	defer to.Close()
	for p := range wire {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // a broken connection also ends the reads
	}
}
