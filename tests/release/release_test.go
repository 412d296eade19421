//go:build release

package release

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"restatus.dev/tests/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// shell runs scripts at the top of the checkout, with the variables of one rehearsal.
type shell struct {
	*testing.T
	env []string
}

func (s shell) try(script string) (string, error) {
	cmd := exec.Command("bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = rig.Root(), append(os.Environ(), s.env...)
	return rig.Run(s.Context(), cmd)
}

// says runs a script that must succeed and print each of the texts.
func (s shell) says(script string, texts ...string) string {
	s.Helper()
	printed, err := s.try(script)
	if err != nil {
		s.Fatalf("%s: %v", script, err)
	}
	for _, text := range texts {
		if !strings.Contains(printed, text) {
			s.Errorf("%s: want %q in:\n%.3000s", script, text, printed)
		}
	}
	return strings.TrimSpace(printed)
}

// refuses runs a script that must fail and print the text.
func (s shell) refuses(script, text string) {
	s.Helper()
	if printed, err := s.try(script); err == nil || !strings.Contains(printed, text) {
		s.Errorf("%s: want a failure with %q, got %v:\n%s", script, text, err, printed)
	}
}

func TestARelease(t *testing.T) {
	registry, ca := startRegistry(t)
	cluster := rig.Must(rig.StartCluster(t.Context()))
	work, version, repository := t.TempDir(), rig.Version(), registry+"/example/restatus"
	image, dist := repository+":"+version, filepath.Join(work, "dist")
	path := os.Getenv("PATH")
	for _, tool := range []string{"cosign", "helm", "kubectl"} {
		path = filepath.Dir(rig.Must(rig.Tool(t.Context(), tool))) + ":" + path
	}
	env := []string{
		"PATH=" + path, "WORK=" + work, "VERSION=" + version, "ENGINE=buildah", "KUBECONFIG=" + cluster.Kubeconfig,
		"REPOSITORY=" + repository, "DIST=" + dist, "IMAGES=" + work + "/image",
		"SSL_CERT_FILE=" + ca, "DOCKER_CONFIG=" + work + "/docker", "HELM_CONFIG_HOME=" + work, "HELM_CACHE_HOME=" + work,
		"COSIGN_KEY=" + work + "/cosign.key", "COSIGN_PASSWORD=",
	}
	// This machine's architecture comes last. The other one is built only on request, since it needs a cross compiler.
	arches := append(strings.Fields(os.Getenv("OTHER_ARCH")), runtime.GOARCH)
	step := func(name string, test func(shell)) {
		if !t.Run(name, func(t *testing.T) { test(shell{t, env}) }) {
			t.FailNow()
		}
	}

	step("it is built", func(s shell) {
		// cargo and micromamba may have to download, so they keep this machine's own roots.
		s.env = slices.DeleteFunc(slices.Clone(env), func(it string) bool { return strings.HasPrefix(it, "SSL_CERT_FILE=") })
		s.says(`mkdir "$DOCKER_CONFIG"; echo {} >"$DOCKER_CONFIG/config.json"`)
		for _, arch := range arches {
			s.says(`make image ARCH=` + arch)
		}
		s.says(`make dist`)
		s.says(`cd "$WORK"; cosign generate-key-pair; cosign generate-key-pair --output-key-prefix stranger`)
		s.refuses(`make bundle REPOSITORY=Example/restatus:1`, "in lower case, without a tag")
	})
	step("it is published only whole, and with a login", func(s shell) {
		s.refuses(`make publish`, "authentication required")
		s.says(`cosign login ` + registry + ` --username ` + user + ` --password-stdin <<<` + password)
		s.refuses(`make publish REPOSITORY=`+registry+`/other`, "the chart names another image")
		s.refuses(`cp -R "$DIST" "$WORK/changed"; echo >>"$WORK/changed/restatus-$VERSION.yaml"; make publish DIST="$WORK/changed"`, "a file has changed")
		s.says(`make publish`, "Pushed and signed "+repository+"@sha256:", "Pushed and signed "+repository+"/charts/restatus@sha256:")
		for _, arch := range arches {
			pulled := s.says(`buildah pull --quiet --policy always --arch ` + arch + ` "$REPOSITORY:$VERSION"`)
			s.says(`buildah inspect --type image `+pulled+`; buildah rmi --force `+pulled, `"architecture": "`+arch+`"`)
		}
	})
	step("only the right key verifies it", func(s shell) {
		for _, verify := range []string{
			`verify "$REPOSITORY:$VERSION"`,
			`verify "$REPOSITORY/charts/restatus:$VERSION"`,
			`verify-blob --bundle "$DIST/SHA256SUMS.sigstore.json" "$DIST/SHA256SUMS"`,
		} {
			s.says(`cosign ` + verify + ` --insecure-ignore-tlog --key "$WORK/cosign.pub"`)
			s.refuses(`cosign `+verify+` --insecure-ignore-tlog --key "$WORK/stranger.pub"`, "signature")
		}
		listed := s.says(`cd "$DIST"; shasum --check SHA256SUMS`)
		for _, file := range rig.Must(os.ReadDir(dist)) {
			if !strings.HasPrefix(file.Name(), "SHA256SUMS") && !strings.Contains(listed, file.Name()+": OK") {
				s.Errorf("%s has no checksum", file.Name())
			}
		}
	})
	step("the image holds the program, public roots and licenses, and nothing else", func(s shell) {
		container := s.says(`buildah from --quiet --pull-always "$REPOSITORY:$VERSION"`)
		defer s.says(`buildah rm ` + container + `; buildah rmi "$REPOSITORY:$VERSION"`)
		s.says(`buildah inspect `+container, `"User": "65532:65532"`, `"architecture": "`+runtime.GOARCH+`"`)
		root := s.says(`buildah mount ` + container)
		if files := s.says(`cd ` + root + `; find . -type f -perm -004 | LC_ALL=C sort | xargs`); files != "./LICENSE ./THIRD-PARTY-LICENSES ./etc/ssl/certs/ca-certificates.crt ./restatus" {
			s.Errorf("the files that any user can read are %s", files)
		}
		s.says(`chroot --userspec 65532:65532 `+root+` /restatus --version`, "restatus "+version)
		s.says(`grep ^======== `+root+`/THIRD-PARTY-LICENSES`, " rustls ", " glibc ")
		roots := rig.Must(os.ReadFile(root + "/etc/ssl/certs/ca-certificates.crt"))
		if got, want := bytes.Count(roots, []byte("BEGIN CERTIFICATE")), len(rig.Must(filepath.Glob("/usr/share/ca-certificates/mozilla/*.crt"))); got != want {
			s.Errorf("the image has %d roots, and Mozilla has %d", got, want)
		}
	})
	step("the archive runs, and the SBOM lists what is linked", func(s shell) {
		s.says(`cd "$WORK"; tar -xzf "$DIST"/*.tar.gz; restatus-*/restatus --version; ls restatus-*`, "restatus "+version, "LICENSE", "THIRD-PARTY-LICENSES")
		var sbom struct {
			Packages []struct{ Name string }
		}
		if err := json.Unmarshal(rig.Must(os.ReadFile(filepath.Join(dist, "restatus-"+version+".spdx.json"))), &sbom); err != nil {
			s.Fatal(err)
		}
		for crate, want := range map[string]bool{"rustls": true, "aws-lc-sys": true, "security-framework": true, "proptest": false, "windows-sys": false} {
			if slices.Contains(sbom.Packages, struct{ Name string }{crate}) != want {
				s.Errorf("%s is in the SBOM: want %v", crate, want)
			}
		}
	})
	step("the chart and the manifests install the image with no value set", func(s shell) {
		const images = `kubectl -n restatus-system get deployment restatus-webhook -o 'jsonpath={..containers[0].image} {..env[0].value}'`
		s.says(`helm install restatus "oci://$REPOSITORY/charts/restatus" --version "$VERSION" -n restatus-system --create-namespace`,
			`"restatus.dev/strategy":"observe"`)
		s.says(images, image+" "+image)
		s.says(`helm uninstall restatus -n restatus-system`)
		s.says(`kubectl apply -f "$DIST/restatus-$VERSION.yaml"; `+images, image+" "+image)
	})
}
