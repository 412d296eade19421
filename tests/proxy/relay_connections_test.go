package proxy

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"restatus.dev/tests/rig"
)

func TestAThousandWatchesWithSomeUnreadHoldUpNobody(t *testing.T) {
	t.Parallel()
	const watches, unread = 1000, 20
	line := newCable(t, "127.0.0.1:0", cluster.Addr)
	s, namespace := startBefore(t, line.carrying(cluster.Admin())), newNamespace(t)
	caller := s.tuned(smallWindow)
	small, large, lease := admin(t).create(namespace, configMaps), admin(t).create(namespace, configMaps), create(t, leases)
	ctx, cancel := context.WithTimeout(t.Context(), 2*rig.Patience)
	defer cancel()

	// The unread ones are spread among the rest, and so over the upstream connections.
	var read []stream
	fromSmall, fromLarge := small.following(), large.following()
	for i := range watches {
		if i%(watches/unread) == 0 {
			caller.stream(ctx, large.collection+"?watch=true&"+fromLarge)
		} else {
			read = append(read, caller.stream(ctx, small.collection+"?watch=true&"+fromSmall))
		}
	}
	s.counts(watches, "restatus_open_watches")
	if connections := line.accepted.Load(); connections < watches/100 {
		t.Fatalf("only %d upstream connections, so the server's stream limit is not 100", connections)
	}

	large.edit("%s", ballast)
	for round := range 3 {
		for range 8 {
			large.touch()
		}
		caller.patch(lease.path, y(`spec: {leaseTransitions: %d}`, round)).ok()
		latest := small.touch()
		for _, events := range read {
			events.reaches(latest)
		}
	}
}

func TestStalledReadersOnOneConnectionHoldUpNobody(t *testing.T) {
	each(t, map[string]int{"large frames": 16 << 10, "tiny frames": 20}, func(t *testing.T, frame int) {
		const stalled, frames = 8, 6000
		var sent atomic.Int64
		upstream := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == somePod {
				_, _ = w.Write(noise(1 << 20))
				return
			}
			for i := 0; i < frames && r.Context().Err() == nil; i++ {
				_, _ = io.WriteString(w, strings.Repeat("x", frame))
				flush(w)
				sent.Add(1)
			}
		})
		caller := startBefore(t, upstream).tuned(func(transport *http.Transport) {
			transport.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 1 << 10}
		})
		var streams []stream
		for range stalled {
			streams = append(streams, caller.stream(patient(t), somePod+"/log"))
		}
		// Other requests must get through while the buffers fill, and also once the server can send no more.
		before := int64(-1)
		eventually(t, "the server's standstill", true, func() bool {
			before = sent.Load()
			equal(t, "another answer's size", len(caller.get(somePod).is(http.StatusOK).body), 1<<20)
			return sent.Load() == before
		})
		if frame > 1<<10 {
			if buffered := before * int64(frame) / stalled; buffered > 16<<20 {
				t.Errorf("the proxy took %d bytes for each stream that nobody reads", buffered)
			}
			return
		}
		for _, body := range streams {
			equal(t, "bytes of a stream that was stalled", len(try(io.ReadAll(body))(t)), frames*frame)
		}
	})
}

// Far more is sent than the budget for unread data, so the windows narrow and widen again.
func TestAHundredStalledWatchesHoldUpNobodyAndLoseNothing(t *testing.T) {
	each(t, protocols, func(t *testing.T, protocol func(client) client) {
		const stalled, events = 100, 150
		event := strings.Repeat("x", 10<<10) + "\n"
		var sent atomic.Int64
		pace := time.NewTicker(100 * time.Microsecond)
		defer pace.Stop()
		upstream := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == somePod {
				_, _ = w.Write(noise(1 << 20))
				return
			}
			for i := 0; i < events && r.Context().Err() == nil; i++ {
				flush(w)
				<-pace.C
				_, _ = io.WriteString(w, event)
				sent.Add(int64(len(event)))
			}
		})
		caller := protocol(startBefore(t, upstream).tuned(smallWindow))
		var streams []stream
		for range stalled {
			streams = append(streams, caller.stream(patient(t), "/api/v1/pods?watch=true"))
		}
		eventually(t, "the server's standstill", true, func() bool {
			before := sent.Load()
			equal(t, "another answer's size", len(caller.get(somePod).is(http.StatusOK).body), 1<<20)
			return sent.Load() == before
		})
		// The bound allows for what the caller and the kernel buffer. Full HTTP/2 windows alone would come to 50 MiB.
		if taken := sent.Load(); taken > 48<<20 {
			t.Errorf("%d MiB were taken from the server for watches that nobody reads", taken>>20)
		}
		for _, body := range streams {
			equal(t, "bytes of a watch that was stalled", len(try(io.ReadAll(body))(t)), events*len(event))
		}
	})
}

func TestTheProxyStartsWhileUpstreamIsDown(t *testing.T) {
	t.Parallel()
	addr, o := try(rig.FreeAddr())(t), create(t, widgets)
	s := startBefore(t, &rest.Config{Host: "https://" + addr, BearerToken: cluster.Admin().BearerToken, TLSClientConfig: cluster.Admin().TLSClientConfig})
	try(rig.Get(patient(t), s.AdminURL+"/readyz"))(t)
	try(rig.Get(patient(t), s.AdminURL+"/healthz"))(t)

	// The request never left, so client-go may send even a create again.
	refused := s.post(o.collection, widgets.manifest()).is(http.StatusServiceUnavailable).isStatus()
	equal(t, "Retry-After is set", refused.Header.Get("Retry-After") != "", true)
	contains(t, strings.ToLower(refused.doc().text("message")), "restatus", "refused")
	s.get(o.collection + "?watch=true").is(http.StatusTooManyRequests).isStatus()
	equal(t, "an upgrade", s.webSocket(o.collection+"?watch=true").StatusCode >= 400, true)
	equal(t, "errors are counted", s.metric("restatus_upstream_errors_total") >= 2, true)

	newCable(t, addr, cluster.Addr)
	eventually(t, "the code", http.StatusOK, func() int { return s.get(o.path).StatusCode })
}
