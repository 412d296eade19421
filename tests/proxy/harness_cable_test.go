package proxy

import (
	"io"
	"net"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

// cable relays TCP to a server, so that a test can count connections and silence them.
type cable struct {
	addr     string
	accepted atomic.Int64
	// Connections up to this number stay open and carry nothing, like those to a host that lost power.
	dead atomic.Int64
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
			number := c.accepted.Add(1)
			go splice(near, target, func() bool { return number > c.dead.Load() })
		}
	}()
	return c
}

func (c *cable) silence() { c.dead.Store(c.accepted.Load()) }

func (c *cable) carrying(config *rest.Config) *rest.Config {
	config.Host = "https://" + c.addr
	return config
}

func splice(near net.Conn, target string, alive func() bool) {
	defer near.Close()
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	go func() {
		_, _ = io.Copy(valve{near, alive}, far)
		if alive() {
			_ = near.(*net.TCPConn).CloseWrite()
		}
	}()
	_, _ = io.Copy(valve{far, alive}, near)
}

// valve passes writes on until its connection is silenced, and discards them after that.
type valve struct {
	io.Writer
	alive func() bool
}

func (v valve) Write(data []byte) (int, error) {
	if !v.alive() {
		return len(data), nil
	}
	return v.Writer.Write(data)
}
