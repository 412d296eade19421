package packaging

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/websocket"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"restatus.dev/tests/rig"
)

// node stands in for a kubelet. It runs a pod's sidecar as a real local proxy, and answers the API
// server's port-forward with that proxy's admin port.
type node struct {
	name   string
	server *httptest.Server
	admins sync.Map // a pod's name to host:port
	// onForward, if it is set, runs at the start of each port-forward.
	onForward func()
}

func newNode(t *testing.T) *node {
	n := &node{name: fmt.Sprint("node-", serial.Add(1))}
	server := httptest.NewTLSServer(websocket.Server{Handler: n.forward, Handshake: func(config *websocket.Config, _ *http.Request) error {
		config.Protocol = []string{"v4.channel.k8s.io"}
		return nil
	}})
	n.server = server
	t.Cleanup(server.Close)
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.name}}
	object.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	object.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(server.Listener.Addr().(*net.TCPAddr).Port)
	must(cluster().Client.CoreV1().Nodes().Create(t.Context(), object, metav1.CreateOptions{}))
	return n
}

// run creates a pod on this node, and returns it and its sidecar.
func (n *node) run(t *testing.T, ns string, pod *corev1.Pod, flags ...string) (*corev1.Pod, *rig.Proxy) {
	account := must(cluster().TokenUser(t.Context(), ns, "default"))
	proxy := must(rig.StartProxy(t.Context(), rig.ProxyOptions{Upstream: account, Args: flags}))
	t.Cleanup(proxy.Kill)
	return n.runWith(t, ns, pod, proxy.AdminURL), proxy
}

// runWith creates a pod on this node whose sidecar has this admin port, which many pods may share.
func (n *node) runWith(t *testing.T, ns string, pod *corev1.Pod, adminURL string) *corev1.Pod {
	pod.Spec.NodeName = n.name
	pod, _ = create(t, ns, pod)
	n.admins.Store(pod.Name, strings.TrimPrefix(adminURL, "http://"))
	pod.Status.Phase = corev1.PodRunning
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{Name: "restatus", Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
	return must(cluster().Client.CoreV1().Pods(ns).UpdateStatus(t.Context(), pod, metav1.UpdateOptions{}))
}

// forward speaks v4.channel.k8s.io: a message starts with its channel, 0 for data and 1 for
// errors, and each channel opens with the port.
func (n *node) forward(ws *websocket.Conn) {
	if n.onForward != nil {
		n.onForward()
	}
	port := must(strconv.Atoi(ws.Request().URL.Query().Get("port")))
	for channel := range byte(2) {
		_ = websocket.Message.Send(ws, binary.LittleEndian.AppendUint16([]byte{channel}, uint16(port)))
	}
	addr, _ := n.admins.Load(path.Base(ws.Request().URL.Path))
	admin, err := net.Dial("tcp", addr.(string))
	if err != nil {
		_ = websocket.Message.Receive(ws, new([]byte))
		_ = websocket.Message.Send(ws, append([]byte{1}, err.Error()...))
		_ = ws.Close()
		return
	}
	defer admin.Close()
	go func() {
		buffer := make([]byte, 32<<10)
		for n, err := admin.Read(buffer[1:]); err == nil; n, err = admin.Read(buffer[1:]) {
			_ = websocket.Message.Send(ws, buffer[:1+n])
		}
	}()
	for message := []byte{}; websocket.Message.Receive(ws, &message) == nil && len(message) > 0; {
		_, _ = admin.Write(message[1:])
	}
}
