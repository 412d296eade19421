package proxy

import (
	"io"
	"net"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

// cable relays TCP to a server, so that a test can count connections.
type cable struct {
	addr     string
	accepted atomic.Int64
}

func newCable(t *testing.T, listen, target string) *cable {
	t.Helper()
	listener := try(net.Listen("tcp", listen))(t)
	t.Cleanup(func() { _ = listener.Close() })
	c := &cable{addr: listener.Addr().String()}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			c.accepted.Add(1)
			go splice(near, target)
		}
	}()
	return c
}

func (c *cable) carrying(config *rest.Config) *rest.Config {
	config.Host = "https://" + c.addr
	return config
}

func splice(near net.Conn, target string) {
	defer near.Close()
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	go func() {
		_, _ = io.Copy(near, far)
		_ = near.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(far, near)
}
