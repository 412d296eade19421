package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"restatus.dev/tests/rig"
)

func TestAnObjectOfAMegabyteIsRescuedAndWatched(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets, "spec: {ballast: "+strings.Repeat("x", 1<<20)+"}")
	events := s.watch(o.collection, o.following())
	s.put(o.status, o.staleWrite()).rescued()
	events.reaches(o.read())
	o.remove()
}

func TestALongListOfSmallEntriesIsRescuedUnlessBothSidesChangedIt(t *testing.T) {
	t.Parallel()
	entries := func(count int) []any {
		return slices.Repeat([]any{y(`{ref: {name: pod-1}, state: {ok: true}}`)}, count)
	}
	s, o := start(t, "--strategy=merge"), create(t, widgets)
	defer o.remove()
	base := o.rival.put(o.status, o.created.set("status.pods", entries(20_000))).ok()
	o.addCondition("Theirs")
	answer := s.put(o.status, base.set("status.pods", entries(20_001)).withCondition("Ours")).rescued()
	stored := o.read()
	equal(t, "conditions", []string{answer.conditions(), stored.conditions()}, []string{"Theirs,Ours", "Theirs,Ours"})
	equal(t, "entries", []int{len(answer.list("status.pods")), len(stored.list("status.pods"))}, []int{20_001, 20_001})

	s.put(o.status, base.set("status.pods", entries(20_002))).returned("too_large")
}

func TestLargeStatusesOfManySmallValuesAreRescued(t *testing.T) {
	t.Parallel()
	pods := doc{}
	for i := range 5000 {
		pods[fmt.Sprint("pod-", i)] = map[string]any{"ref": map[string]any{"name": "pod"}, "state": map[string]any{"ok": true}}
	}
	s := start(t)
	// Each entry of the map also gets an entry in managedFields.
	for _, ballast := range []any{make([]int, 400_000), pods} {
		o := create(t, widgets)
		base := o.rival.put(o.status, o.created.set("status.ballast", ballast)).ok()
		o.editSpec()
		o.addCondition("Theirs")
		answer := s.put(o.status, base.withCondition("Ours")).rescued()
		stored := o.read()
		equal(t, "conditions", []string{answer.conditions(), stored.conditions()}, []string{"Ours", "Theirs,Ours"})
		for _, version := range []doc{answer, stored} {
			equal(t, "the ballast", digest(doc{"": version.at("status.ballast")}.json()), digest(doc{"": ballast}.json()))
		}
		o.remove()
	}
}

func TestLargeWritesThatMeetNoConflictDoNotTakeTurns(t *testing.T) {
	t.Parallel()
	const writes = 24
	var arrived atomic.Int64
	all := make(chan struct{})
	s := startBefore(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if arrived.Add(1) == writes {
			close(all)
		}
		// A large rescue waits up to 10 seconds for its turn. If these writes took turns too, some would arrive
		// only after that, so give up sooner.
		select {
		case <-all:
		case <-time.After(9 * time.Second):
			writeStatus(w, http.StatusGatewayTimeout)
		}
	}))
	body := y(`metadata: {resourceVersion: "1"}`).set("status", strings.Repeat("x", 900_000))
	var answers []<-chan reply
	for range writes {
		answers = append(answers, s.inBackground(http.MethodPut, somePod+"/status", body))
	}
	for _, answer := range answers {
		receive(t, "an answer", answer).is(http.StatusOK)
	}
}

func TestAPatchThatIsNotHeldNeverGoesOutWithAMarkerAndNoLock(t *testing.T) {
	t.Parallel()
	var complete atomic.Int64
	s := startBefore(t, serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			complete.Add(1)
		}
	}))
	patch := doc{"data": strings.Repeat("x", 5<<20)}
	s.patch(somePod, patch).is(http.StatusOK)
	refused := s.patch(somePod, patch.set("metadata.selfLink", somePod+"?restatus=1")).is(http.StatusServiceUnavailable).isStatus()
	equal(t, "Retry-After", refused.Header.Get("Retry-After"), "1")
	equal(t, "patches that arrived whole", complete.Load(), 1)
}

func TestABodyPastTheLimitIsRelayedUnrescued(t *testing.T) {
	t.Parallel()
	o := create(t, widgets)
	ours := o.staleWrite().set("status.ballast", strings.Repeat("x", 4<<20))
	s := startBefore(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		equal(t, "body", digest(try(io.ReadAll(r.Body))(t)), digest(ours.json()))
		writeStatus(w, http.StatusConflict)
	}))
	s.put(o.status, ours).returned("too_large")
	// The real server's own limit is lower.
	start(t).put(o.status, ours).is(http.StatusRequestEntityTooLarge).isStatus()
}

func nested(depth int) json.RawMessage {
	return json.RawMessage(strings.Repeat("[", depth) + strings.Repeat("]", depth))
}

func TestDeepJSONIsRescuedUpToALimitAndThenRelayed(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets)
	s.put(o.status, o.staleWrite().set("status.deep", nested(100))).rescued()

	for _, depth := range []int{200, 5000} {
		o := create(t, widgets)
		ours := o.staleWrite().set("status.deep", nested(depth))
		equal(t, "the 409", s.put(o.status, ours).returned("too_large").body, o.rival.put(o.status, ours).body)
		s.put(o.status, ours.withVersionOf(o.read())).ok()
		// Now the base and the current object are too deep.
		s.put(o.status, o.staleWrite().set("status.deep", nil)).is(http.StatusConflict)
		o.remove()
	}
}

func TestAMalformedStatusWriteGetsTheServersOwnAnswer(t *testing.T) {
	each(t, encodings, func(t *testing.T, encoding string) {
		o := create(t, services)
		direct, caller := o.rival.speaking(encoding), start(t).speaking(encoding)
		whole := caller.encode(o.staleWrite())
		for _, body := range []string{
			"", "null", "[]", `{"metadata":7}`, `{"metadata":{"resourceVersion":7}}`, "\xff\xfe", strings.Repeat("[", 1<<20),
			"k8s\x00", "k8s\x00\x12\xff\xff\xff\xff\xff\xff\xff\xff\x7f", string(whole[:len(whole)/2]),
		} {
			want := direct.send(http.MethodPut, o.status, []byte(body))
			equal(t, fmt.Sprintf("the answer to %.30q", body), caller.send(http.MethodPut, o.status, []byte(body)).is(want.StatusCode).body, want.body)
		}
	})
}

func TestNonsenseFromUpstreamDuringARescueGivesTheOriginal409(t *testing.T) {
	each(t, map[string]string{readTheirs: readTheirs, readBase: readBase, dryRun: dryRun}, func(t *testing.T, step string) {
		s, tap := startTapped(t)
		o := create(t, services)
		ours := o.contestedWrite()
		for _, body := range []string{"", "null", "{}", "<html>", `{"items":[7],"metadata":[]}`, strings.Repeat("[", 1<<20), strings.Repeat(" ", 20<<20)} {
			tap.on(step, func(e exchange) {
				e.w.Header().Set("Content-Type", jsonType)
				_, _ = io.WriteString(e.w, body)
			})
			s.speaking(protobufType).put(o.status+"?fieldManager=test", ours).is(http.StatusConflict)
		}
		equal(t, "conditions", o.read().conditions(), "Theirs")
	})
}

func TestAHugeWatchEventIsRelayed(t *testing.T) {
	each(t, encodings, func(t *testing.T, encoding string) {
		// Read as protobuf, these bytes start a frame that claims to be two gigabytes long.
		event := `{"type":"ADDED","object":{"metadata":{"name":"` + strings.Repeat("x", 20<<20) + `"}}}` + "\n"
		s := startBefore(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", encoding+";stream=watch")
			_, _ = io.WriteString(w, event)
		}))
		equal(t, "events", digest(s.get("/api/v1/pods?watch=true&resourceVersion=1").body), digest([]byte(event)))
	})
}

func TestLargeHeadersPassAndHugeOnesAreRefused(t *testing.T) {
	each(t, protocols, func(t *testing.T, protocol func(client) client) {
		s, o := start(t), create(t, widgets)
		groups := []string{"system:masters"}
		for range 500 {
			groups = append(groups, unique("a-group-from-the-company-directory"))
		}
		caller := protocol(s.client)
		caller.with("Impersonate-User", "jane").with("Impersonate-Group", groups...).with("Large", strings.Repeat("x", 200<<10)).
			put(o.status, o.staleWrite()).rescued()

		// Go's HTTP/2 client does not even send headers that exceed the limit that the server announced.
		answer, err := caller.with("Huge", strings.Repeat("x", 2<<20)).attempt(patient(t), http.MethodGet, o.path, nil)
		if err == nil {
			answer.is(http.StatusRequestHeaderFieldsTooLarge)
		}
		caller.get(o.path).ok()
		s.counts(1, "restatus_requests_total", "verb=get")
	})
}

func TestALongQueryPassesAndAHugeOneIsRefused(t *testing.T) {
	t.Parallel()
	s := startBefore(t, serve(t, echo))
	query := func(size int) string { return "/api/v1/pods?labelSelector=" + strings.Repeat("a", size) }
	for _, protocol := range protocols {
		protocol(s.client).get(query(60 << 10)).is(http.StatusOK)
	}
	s.overHTTP1().get(query(70 << 10)).is(http.StatusRequestURITooLong)
}

func TestUpgradesPastTheLimitAreRefusedUntilOneCloses(t *testing.T) {
	t.Parallel()
	s := startBefore(t, serve(t, switching(t, func(_ *tls.Conn, from io.Reader) { _, _ = io.Copy(io.Discard, from) })))
	open := func() upgraded {
		return s.with("X-Stream-Protocol-Version", "v5", "v4").upgrade(http.MethodPost, somePod+"/exec", "SPDY/3.1")
	}
	var last upgraded
	for range 1024 {
		last = open()
		reply{t: t, Response: last.Response}.is(http.StatusSwitchingProtocols)
	}
	equal(t, "the code past the limit", open().StatusCode, http.StatusServiceUnavailable)
	must(t, last.conn.Close())
	eventually(t, "the code", http.StatusSwitchingProtocols, func() int { return open().StatusCode })
}

func TestMadeUpResourcesAndVerbsDoNotGrowTheMetricsWithoutBound(t *testing.T) {
	t.Parallel()
	s := startBefore(t, serve(t, alwaysConflict))
	seriesAfter := func(requests int) int {
		for range requests {
			s.patch("/apis/"+unique("group")+"/v1/"+unique("things")+"/a/status", doc{})
		}
		s.send(unique("VERB"), somePod, nil)
		return len(try(s.Metrics(patient(t)))(t))
	}
	s.patch(`/apis/a"b/v1/%0Athings\`+strings.Repeat("x", 5000)+"/a/status", doc{})
	first := seriesAfter(1100)
	equal(t, "series", seriesAfter(200), first)
	s.counts(1301, "restatus_status_writes_total")
	lacks(t, try(rig.Get(patient(t), s.AdminURL+"/metrics"))(t), strings.Repeat("x", 1000))
}

func TestConnectionsPastTheLimitAreClosedAndTheRestCarryOn(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets)
	events := s.watch(o.collection, o.following())
	const limit = 4096
	var conns []net.Conn
	// Each connection finishes its handshake, or the proxy would close it after 10 s. The watch already holds one.
	dialer := tls.Dialer{Config: tlsConfig(t, s.Config())}
	dialer.Config.CurvePreferences = []tls.CurveID{tls.X25519}
	for range limit - 1 {
		conns = append(conns, try(dialer.DialContext(patient(t), "tcp", s.Addr))(t))
	}
	last := try(net.Dial("tcp", s.Addr))(t)
	defer last.Close()
	must(t, last.SetDeadline(time.Now().Add(rig.Patience)))
	equal(t, "what the last one gets", string(try(io.ReadAll(last))(t)), "")
	s.logs(fmt.Sprintf("limit of %d connections", limit))
	events.reaches(o.touch())
	for _, conn := range conns {
		must(t, conn.Close())
	}
	must(t, rig.Until(patient(t), func(ctx context.Context) error {
		_, err := s.overHTTP1().attempt(ctx, http.MethodGet, o.path, nil)
		return err
	}))
}

// The kernel drops a connection that the listener's queue has no room for, and the client tries again only a second later.
func TestABurstOfConnectionsIsQueuedWhileTheProxyGetsNoCPU(t *testing.T) {
	t.Parallel()
	allowed, err := os.ReadFile("/proc/sys/net/core/somaxconn")
	burst := 100
	if err == nil {
		burst = min(1000, try(strconv.Atoi(strings.TrimSpace(string(allowed))))(t))
	}
	s := start(t)
	must(t, s.Signal(syscall.SIGSTOP))
	var dialer net.Dialer
	for range burst {
		defer try(dialer.DialContext(patient(t), "tcp", s.Addr))(t).Close()
	}
	must(t, s.Signal(syscall.SIGCONT))
	s.get("/version").ok()
}

func TestIdleConnectionsToTheAdminPortMakeRoomForAProbe(t *testing.T) {
	t.Parallel()
	s := start(t)
	dial := func() net.Conn {
		conn := try(net.Dial("tcp", strings.TrimPrefix(s.AdminURL, "http://")))(t)
		t.Cleanup(func() { _ = conn.Close() })
		must(t, conn.SetDeadline(time.Now().Add(rig.Patience)))
		return conn
	}
	probe := func(conn net.Conn) {
		t.Helper()
		try(io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: pod\r\n\r\n"))(t)
		answer := try(http.ReadResponse(bufio.NewReader(conn), nil))(t)
		equal(t, "the probe's answer", string(try(io.ReadAll(answer.Body))(t)), "ok\n")
	}
	// The scraper's connection is the oldest, but it is never the one that has been idle for longest.
	scraper := dial()
	for range 5 {
		for range 40 {
			dial()
		}
		probe(dial())
		probe(scraper)
	}
}

func TestBytesThatAreNotARequestHarmNeitherPort(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, nonsense := range []string{"\x16\x03\x01\xff\xff", "GET / HTTP/9\r\n\r\n", "GET /metrics HTTP/1.1\r\nA: " + strings.Repeat("x", 2<<20), string(noise(4096))} {
		for _, conn := range []net.Conn{s.dial(), try(net.Dial("tcp", s.Addr))(t), try(net.Dial("tcp", strings.TrimPrefix(s.AdminURL, "http://")))(t)} {
			must(t, conn.SetDeadline(time.Now().Add(rig.Patience)))
			_, _ = io.WriteString(conn, nonsense) // the refusal may come before the end
			answer, err := io.ReadAll(conn)
			equal(t, "the connection stays open", errors.Is(err, os.ErrDeadlineExceeded), false)
			lacks(t, string(answer), "200 OK")
			_ = conn.Close()
		}
	}
	equal(t, "user", s.whoami(), "admin")
	try(rig.Get(patient(t), s.AdminURL+"/healthz"))(t)
}
