package proxy

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
)

func TestGoawaysReachNoClientAndRepeatNoCreate(t *testing.T) {
	t.Parallel()
	const writers, creates = 20, 5000
	own := ownCluster(t, "--goaway-chance=0.02")
	line := newCable(t, "127.0.0.1:0", own.Addr)
	s, collection := startBefore(t, line.carrying(own.Admin())), configMaps.in("default")

	var group errgroup.Group
	group.SetLimit(writers)
	for range creates {
		group.Go(func() error {
			// The server picks the name, so a create that is sent twice makes two objects.
			answer, err := s.attempt(t.Context(), http.MethodPost, collection, []byte(`{"metadata":{"generateName":"made-","labels":{"made":""}}}`))
			// Two of 5,000 random names are sometimes the same, which older servers leave to the client.
			for err == nil && answer.StatusCode == http.StatusConflict {
				answer, err = s.attempt(t.Context(), http.MethodPost, collection, []byte(`{"metadata":{"generateName":"again-","labels":{"made":""}}}`))
			}
			if err == nil && answer.StatusCode != http.StatusCreated {
				err = fmt.Errorf("%s: %s", answer.Status, answer.body)
			}
			return err
		})
	}
	must(t, group.Wait())
	equal(t, "objects", len(s.get(collection+"?labelSelector=made").ok().list("items")), creates)
	if connections := line.accepted.Load(); connections < 20 {
		t.Errorf("only %d upstream connections, so the server hardly sent GOAWAY", connections)
	}
}

func TestAWriteThatMayHaveArrivedIsNeitherRepeatedNorOfferedForRetry(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	s := startBefore(t, serve(t, func(_ http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		hangUp(r)
	}))
	for _, method := range []string{"POST", "PUT", "PATCH", "DELETE"} {
		requests.Store(0)
		answer := s.send(method, somePod, []byte("{}")).is(http.StatusBadGateway).isStatus()
		equal(t, method+": Retry-After", answer.Header.Get("Retry-After"), "")
		equal(t, method+": requests", requests.Load(), 1)
	}
}

// serveFrames is an upstream that calls answer once a request has arrived whole, and hangs up after it.
func serveFrames(t *testing.T, answer func(*http2.Framer, uint32)) *rest.Config {
	pair := try(try(cluster.CA.Server("127.0.0.1"))(t).TLS())(t)
	listener := try(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2"}}))(t)
	t.Cleanup(func() { _ = listener.Close() })
	converse := func(conn net.Conn) {
		defer conn.Close()
		framer := http2.NewFramer(conn, conn)
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		_ = framer.WriteSettings()
		for frame, err := framer.ReadFrame(); err == nil; frame, err = framer.ReadFrame() {
			switch frame := frame.(type) {
			case *http2.PingFrame:
				_ = framer.WritePing(true, frame.Data)
			case *http2.DataFrame:
				if frame.StreamEnded() {
					answer(framer, frame.StreamID)
					// Closing with input unread would reset the connection, and could lose the answer.
					_ = conn.(*tls.Conn).CloseWrite()
					_, _ = io.Copy(io.Discard, conn)
				}
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go converse(conn)
		}
	}()
	config := cluster.Admin()
	config.Host = "https://" + listener.Addr().String()
	return config
}

func TestACreateIsReplayedOnlyIfAGoawayLeavesItOut(t *testing.T) {
	type goaway struct {
		last     []uint32 // the last stream that each frame accepts; the create is stream 1
		code     http2.ErrCode
		replayed bool
	}
	const all = 1<<31 - 1
	each(t, map[string]goaway{
		"left out":                 {[]uint32{0}, http2.ErrCodeNo, true},
		"left out by a second one": {[]uint32{all, 0}, http2.ErrCodeNo, true},
		"accepted":                 {[]uint32{1}, http2.ErrCodeNo, false},
		"accepted, with an error":  {[]uint32{1}, http2.ErrCodeInternal, false},
		"only announced":           {[]uint32{all}, http2.ErrCodeNo, false},
	}, func(t *testing.T, g goaway) {
		var requests atomic.Int64
		s := startBefore(t, serveFrames(t, func(framer *http2.Framer, stream uint32) {
			if requests.Add(1) > 1 {
				const status200 = 0x88 // in HPACK's static table
				_ = framer.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: []byte{status200}, EndHeaders: true, EndStream: true})
				return
			}
			for _, last := range g.last {
				_ = framer.WriteGoAway(last, g.code, nil)
			}
		}))
		answer := s.post(configMaps.in("default"), configMaps.manifest())
		if g.replayed {
			answer.is(http.StatusOK)
		} else {
			equal(t, "Retry-After", answer.is(http.StatusBadGateway).Header.Get("Retry-After"), "")
		}
		equal(t, "replayed", requests.Load() > 1, g.replayed)
	})
}
