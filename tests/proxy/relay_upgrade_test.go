package proxy

import (
	"bufio"
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"restatus.dev/tests/rig"
)

// upgraded is the answer to an upgrade request, and the connection that it came on.
type upgraded struct {
	*http.Response
	conn   *tls.Conn
	reader *bufio.Reader
}

func (c client) dial() *tls.Conn {
	c.t.Helper()
	conn := try(tls.Dial("tcp", strings.TrimPrefix(c.host, "https://"), c.overHTTP1().transport.TLSClientConfig))(c.t)
	c.t.Cleanup(func() { _ = conn.Close() })
	must(c.t, conn.SetDeadline(time.Now().Add(rig.Patience)))
	return conn
}

func (c client) upgrade(method, path, protocol string) upgraded {
	c.t.Helper()
	request := try(http.NewRequest(method, c.host+path, nil))(c.t)
	request.Header = c.with("Connection", "Upgrade").with("Upgrade", protocol).header
	conn := c.dial()
	must(c.t, request.Write(conn))
	reader := bufio.NewReader(conn)
	return upgraded{try(http.ReadResponse(reader, request))(c.t), conn, reader}
}

func (c client) webSocket(path string) upgraded {
	c.t.Helper()
	return c.with("Sec-WebSocket-Version", "13").with("Sec-WebSocket-Key", "AAECAwQFBgcICQoLDA0ODw==").
		with("Origin", "https://localhost").upgrade(http.MethodGet, path, "websocket")
}

// switching accepts any upgrade, and sends its first bytes in the same packet as the 101, as a kubelet may.
func switching(t *testing.T, then func(*tls.Conn, io.Reader)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		equal(t, "protocols offered", r.Header["X-Stream-Protocol-Version"], []string{"v5", "v4"})
		conn, buffered, err := http.NewResponseController(w).Hijack()
		must(t, err)
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+
			r.Header.Get("Upgrade")+"\r\nX-Stream-Protocol-Version: v4\r\n\r\nhello ")
		then(conn.(*tls.Conn), buffered)
	}
}

func TestAnUpgradedConnectionCanBeHalfClosedByEitherSide(t *testing.T) {
	each(t, map[string][2]string{"SPDY": {"POST", "SPDY/3.1"}, "WebSocket": {"GET", "websocket"}}, func(t *testing.T, how [2]string) {
		open := func(then func(*tls.Conn, io.Reader)) upgraded {
			s := startBefore(t, serve(t, switching(t, then)))
			u := s.with("X-Stream-Protocol-Version", "v5", "v4").upgrade(how[0], somePod+"/exec?command=cat", how[1])
			reply{t: t, Response: u.Response}.is(http.StatusSwitchingProtocols)
			equal(t, "Upgrade", u.Header.Get("Upgrade"), how[1])
			equal(t, "protocol chosen", u.Header.Get("X-Stream-Protocol-Version"), "v4")
			return u
		}
		input := noise(2 << 20)
		sendInput := func(u upgraded) {
			try(u.conn.Write(input))(t)
			must(t, u.conn.CloseWrite())
		}

		clientFirst := open(func(conn *tls.Conn, from io.Reader) {
			_, _ = io.WriteString(conn, digest(try(io.ReadAll(from))(t)))
		})
		sendInput(clientFirst)
		equal(t, "output after the input's end", string(try(io.ReadAll(clientFirst.reader))(t)), "hello "+digest(input))

		arrived := make(chan string, 1)
		serverFirst := open(func(conn *tls.Conn, from io.Reader) {
			must(t, conn.CloseWrite())
			arrived <- digest(try(io.ReadAll(from))(t))
		})
		equal(t, "output", string(try(io.ReadAll(serverFirst.reader))(t)), "hello ")
		sendInput(serverFirst)
		equal(t, "input after the output's end", receive(t, "the input", arrived), digest(input))
	})
}

func TestARefusedUpgradeComesBackWhole(t *testing.T) {
	t.Parallel()
	refusal := func(c client) string {
		u := c.upgrade(http.MethodPost, "/api/v1/namespaces/default/pods/absent/exec?command=sh&stdout=true", "SPDY/3.1")
		return u.Status + u.Header.Get("Content-Type") + string(try(io.ReadAll(u.Body))(t))
	}
	direct := refusal(admin(t))
	contains(t, direct, "404", `pods \"absent\" not found`)
	equal(t, "the real server's refusal", refusal(start(t).client), direct)

	page := noise(1 << 20)
	long := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		_, _ = w.Write(page)
	})
	equal(t, "a long refusal", digest([]byte(refusal(startBefore(t, long).client))), digest([]byte(refusal(connect(t, long)))))
}

func TestAWatchWorksOverAWebSocket(t *testing.T) {
	t.Parallel()
	o := create(t, widgets)
	u := start(t).webSocket(o.collection + "?watch=true&" + o.following())
	reply{t: t, Response: u.Response}.is(http.StatusSwitchingProtocols)
	o.touch()
	contains(t, try(u.reader.ReadString('\n'))(t), `"MODIFIED"`, o.name)
}
