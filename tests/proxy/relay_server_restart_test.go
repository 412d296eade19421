package proxy

import (
	"net/http"
	"path/filepath"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"restatus.dev/tests/rig"
)

// ownCluster starts a separate control plane, for a test that needs other flags or would disturb the other tests.
func ownCluster(t *testing.T, flags ...string) *rig.Cluster {
	t.Helper()
	own := try(rig.StartCluster(t.Context(), flags...))(t)
	t.Cleanup(own.Stop)
	return own
}

// The watch cache would hide compaction, and would make every informer relist after a restart.
func TestAServerWithoutAWatchCache(t *testing.T) {
	t.Parallel()
	own := ownCluster(t, "--watch-cache=false")
	t.Run("has a compacted base found by stepping back", func(t *testing.T) { compactedBase(t, own) })
	t.Run("restarts under an informer with no more lists than directly", func(t *testing.T) { restartUnderInformers(t, own) })
	t.Run("changes its CA with no restart of the proxy", func(t *testing.T) { rotateCA(t, own) })
}

func compactedBase(t *testing.T, own *rig.Cluster) {
	rival, s := connect(t, own.Admin()).with("User-Agent", "rival/1.0"), startBefore(t, own.Admin())
	// editedSince makes an object that sat unchanged over a compaction, and was then edited.
	editedSince := func(edits int) object {
		o := rival.create("default", services)
		must(t, own.Compact(patient(t)))
		rival.get(o.collection + "?resourceVersionMatch=Exact&resourceVersion=" + o.created.version()).is(http.StatusGone)
		o.addCondition("Theirs")
		for range edits - 1 {
			o.touch()
		}
		return o
	}
	for _, encoding := range encodings {
		caller := s.speaking(encoding)
		for _, edits := range []int{1, 8} {
			o := editedSince(edits)
			caller.put(o.status, o.created.withCondition("Ours")).rescued()
			equal(t, "conditions", o.read().conditions(), "Theirs,Ours")
		}
		tooFar := editedSince(12)
		caller.put(tooFar.status, tooFar.created.withCondition("Ours")).returned("no_base")

		erased := editedSince(1)
		must(t, own.Compact(patient(t)))
		caller.put(erased.status, erased.created.withCondition("Ours")).returned("no_base")
		startBefore(t, own.Admin(), "--strategy", "overwrite").speaking(encoding).put(erased.status, erased.created.withCondition("Ours")).rescued()
	}
}

// roundTripper lets a function serve as an http.RoundTripper.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func restartUnderInformers(t *testing.T, own *rig.Cluster) {
	o := connect(t, own.Admin()).create("default", services)
	var direct, proxied atomic.Int64
	var catchUp []func(doc)
	for lists, config := range map[*atomic.Int64]*rest.Config{&direct: own.Admin(), &proxied: startBefore(t, own.Admin()).Config()} {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				response, err := next.RoundTrip(r)
				if query := r.URL.Query(); err == nil && response.StatusCode == http.StatusOK && (!query.Has("watch") || query.Has("sendInitialEvents")) {
					lists.Add(1)
				}
				return response, err
			})
		})
		store := serviceCache(t, config, "default")
		catchUp = append(catchUp, func(to doc) {
			eventually(t, "the cached version", to.version(), func() string { return cachedVersion(store, to) })
		})
	}
	edit := func() {
		latest := o.touch()
		for _, informer := range catchUp {
			informer(latest)
		}
	}
	edit() // an informer relists if its watch ends without an event
	direct.Store(0)
	proxied.Store(0)

	must(t, own.Restart(t.Context()))
	edit()
	t.Logf("%d lists through the proxy, %d directly", proxied.Load(), direct.Load())
	equal(t, "more lists through the proxy", proxied.Load() > direct.Load(), false)
}

func rotateCA(t *testing.T, own *rig.Cluster) {
	dir, upstream := t.TempDir(), own.Admin()
	upstream.CAData, upstream.CAFile = nil, writeFile(t, filepath.Join(dir, "ca.crt"), own.CA.Cert)
	s := startBefore(t, upstream)
	equal(t, "user", s.whoami(), "admin")

	next := try(rig.NewCA())(t)
	pair := try(next.Server("127.0.0.1"))(t)
	trusting := own.Admin()
	trusting.CAData = next.Cert
	own.Client = kubernetes.NewForConfigOrDie(trusting) // it tells when the server is ready
	must(t, own.Restart(t.Context(),
		"--tls-cert-file="+writeFile(t, filepath.Join(dir, "tls.crt"), pair.Cert),
		"--tls-private-key-file="+writeFile(t, filepath.Join(dir, "tls.key"), pair.Key)))
	contains(t, s.get("/version").is(http.StatusServiceUnavailable).doc().text("message"), "certificate")

	writeFile(t, upstream.CAFile, next.Cert)
	eventually(t, "user", "admin", s.whoami)
}
