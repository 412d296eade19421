package proxy

import (
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"restatus.dev/tests/rig"
)

// Kubernetes' volume binder learns from the answer to its own write that a volume is available. A claim that
// comes before that answer finds no volume, and waits for the next resync. That happens direct too, but rarely.
func TestTheVolumeBinderBindsAClaimThatFollowsItsVolumeAtOnce(t *testing.T) {
	const claims = 20
	if waiting := bindVolumes(t, claims); waiting > claims/4 {
		t.Errorf("%d of %d claims wait for the resync", waiting, claims)
	}
	if waiting := bindVolumes(t, claims, alwaysWait); waiting < claims/2 {
		t.Errorf("only %d of %d claims wait when every answer is held, so the test proves nothing", waiting, claims)
	}
}

// bindVolumes creates each claim as soon as its volume is available, and returns how many stay pending.
func bindVolumes(t *testing.T, claims int, flags ...string) (waiting int) {
	s, tap := startTapped(t, flags...)
	tap.on(watching, func(e exchange) {
		// A late watch makes each hold long enough to be met every time.
		if strings.HasSuffix(e.URL.Path, "/persistentvolumes") {
			e.w = gatedWriter{e.w, func() { time.Sleep(lag) }}
		}
		e.forward()
	})
	binder := launch(t, exec.Command(try(rig.Tool(t.Context(), "kube-controller-manager"))(t), "--kubeconfig", s.Kubeconfig,
		"--controllers=persistentvolume-binder", "--pvclaimbinder-sync-period=1h",
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000"))
	defer binder.Kill()

	user, collection := admin(t), "/api/v1/namespaces/"+newNamespace(t)+"/persistentvolumeclaims"
	phase := func(name string) string { return user.get(collection + "/" + name).ok().text("status.phase") }
	claim := func(pause time.Duration) string {
		name := unique("disk")
		shared := y(`{apiVersion: v1, metadata: {name: %[1]s}, spec: {storageClassName: %[1]s, accessModes: [ReadWriteOnce]}}`, name)
		volume := shared.with(`{kind: PersistentVolume, spec: {capacity: {storage: 1Gi}, csi: {driver: disks.test, volumeHandle: a}}}`)
		created := user.post("/api/v1/persistentvolumes", volume).is(http.StatusCreated).doc()
		events := user.watch("/api/v1/persistentvolumes", "fieldSelector=metadata.name%3D"+name+"&resourceVersion="+created.version())
		equal(t, "the volume's phase", asDoc(events.next()["object"]).text("status.phase"), "Available")
		time.Sleep(pause)
		user.post(collection, shared.with(`{kind: PersistentVolumeClaim, spec: {resources: {requests: {storage: 1Gi}}}}`)).is(http.StatusCreated)
		return name
	}
	// The binder takes claims in order, so it has seen all the earlier ones once it has bound a patient one.
	settle := func() {
		name := claim(time.Second)
		eventually(t, "the phase of a patient claim", "Bound", func() string { return phase(name) })
	}
	settle()
	var names []string
	for range claims {
		names = append(names, claim(0))
		time.Sleep(8 * lag)
	}
	settle()
	for _, name := range names {
		if phase(name) != "Bound" {
			waiting++
		}
	}
	t.Logf("%d of %d claims wait, with the flags %q", waiting, claims, flags)
	return waiting
}
