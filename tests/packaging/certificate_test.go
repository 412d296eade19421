package packaging

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"restatus.dev/tests/rig"
)

func (r *release) secret() map[string][]byte {
	return must(cluster().Client.CoreV1().Secrets(r.namespace).Get(r.t.Context(), webhookName, metav1.GetOptions{})).Data
}

func (r *release) mount(pair rig.KeyPair) {
	must(0, os.WriteFile(filepath.Join(r.tlsDir, "tls.crt"), pair.Cert, 0o600))
	must(0, os.WriteFile(filepath.Join(r.tlsDir, "tls.key"), pair.Key, 0o600))
}

func leaf(chain []byte) *x509.Certificate {
	block, _ := pem.Decode(chain)
	return must(x509.ParseCertificate(block.Bytes))
}

// serves returns an error unless a replica serves this certificate. It ends the test if the caBundle
// does not trust the certificate that is served.
func (r *release) serves(webhook *replica, chain []byte) error {
	conn, err := tls.Dial("tcp", webhook.addr, r.trust())
	if err != nil {
		r.t.Fatal("an API server would not trust the webhook: ", err)
	}
	defer conn.Close()
	if !conn.ConnectionState().PeerCertificates[0].Equal(leaf(chain)) {
		return errors.New("it serves another certificate")
	}
	return nil
}

func TestSelfIssuedCertificates(t *testing.T) {
	r := install(t)
	replicas := []*replica{r.launch(r.addr), r.launch(must(rig.FreeAddr())), r.launch(must(rig.FreeAddr()))}
	allServe := func(chain []byte) (err error) {
		for _, replica := range replicas {
			err = errors.Join(err, r.serves(replica.ready(t), chain))
		}
		return err
	}
	replicas[0].ready(t)
	first := r.secret()

	t.Run("replicas that start together agree on one", func(t *testing.T) {
		if err := allServe(first["tls.crt"]); err != nil {
			t.Error(err)
		}
		expiry := replicas[1].metric(t, "restatus_webhook_certificate_expiry_timestamp_seconds")
		if want := leaf(first["tls.crt"]).NotAfter.Unix(); int64(expiry) != want {
			t.Errorf("the metric has %v, the certificate %d", expiry, want)
		}
	})

	t.Run("an upgrade keeps it and its caBundle", func(t *testing.T) {
		r.helm(append([]string{"upgrade", "restatus", "helm", "--set", "replicas=3,excludeNamespaces={other}"}, r.flags()...)...).ok(t)
		if !cmp.Equal(r.secret(), first) || !bytes.Equal(r.configuration().Webhooks[1].ClientConfig.CABundle, first["ca.crt"]) {
			t.Error("it changed")
		}
	})

	t.Run("one is replaced with no restart and no moment of distrust", func(t *testing.T) {
		r.route()
		until(t, r.injects)
		must(cluster().Client.CoreV1().Secrets(r.namespace).Patch(t.Context(), webhookName, types.MergePatchType, []byte(`{"data": {"tls.key": null}}`), metav1.PatchOptions{}))
		until(t, func(ctx context.Context) error {
			if err := r.injects(ctx); err != nil {
				t.Error(err)
			}
			chain := r.secret()["tls.crt"]
			if err := allServe(chain); err != nil || bytes.Equal(chain, first["tls.crt"]) {
				return fmt.Errorf("not replaced yet: %v", err)
			}
			return nil
		})
	})

	t.Run("the webhook may change only its own two objects, and reads only what its lookups need", func(t *testing.T) {
		rules := func(account string) (rules []string) {
			client := must(kubernetes.NewForConfig(must(cluster().TokenUser(t.Context(), r.namespace, account))))
			review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: r.namespace}}
			for _, rule := range must(client.AuthorizationV1().SelfSubjectRulesReviews().Create(t.Context(), review, metav1.CreateOptions{})).Status.ResourceRules {
				rules = append(rules, fmt.Sprint(rule.Verbs, rule.Resources, rule.ResourceNames))
			}
			return rules
		}
		own := rules(webhookName)
		wantText(t, fmt.Sprint(own), "[get patch] [secrets] [restatus-webhook]", "[get patch] [mutatingwebhookconfigurations] [restatus-webhook]",
			"[get] [namespaces] []", "[list] [limitranges] []", "[get] [deployments] [restatus-webhook]")
		if len(own) != len(rules("default"))+5 {
			t.Error(own)
		}
	})
}

func TestAnExistingSecretIsReloadedAndADamagedOneIsNot(t *testing.T) {
	ca := must(rig.NewCA())
	r := install(t, "--set", "certificate.mode=secret,certificate.secretName=mine", "--set-json", "certificate.caBundle="+string(must(json.Marshal(string(ca.Cert)))))
	r.route()
	missing := r.launch(r.addr)
	if code := must(missing.Wait(t.Context())); code != 1 || !strings.Contains(missing.Output(), "tls.crt") {
		t.Errorf("with no certificate: exit code %d: %s", code, missing.Output())
	}

	first, second := must(ca.Server(r.host())), must(ca.Server(r.host()))
	r.mount(first)
	webhook := r.start(r.addr)
	until(t, r.injects)

	r.mount(rig.KeyPair{Cert: second.Cert, Key: first.Key})
	until(t, func(context.Context) error {
		if !strings.Contains(webhook.Output(), "is not the certificate's") {
			return errors.New("the mismatch is not logged")
		}
		return r.serves(webhook, first.Cert)
	})
	r.mount(second)
	until(t, func(context.Context) error { return r.serves(webhook, second.Cert) })
}

// defineCertManagersKinds creates stand-ins for cert-manager's CRDs, so that the chart's objects can be installed.
var defineCertManagersKinds = sync.OnceFunc(func() {
	for _, kind := range []string{"Certificate", "Issuer"} {
		must(0, cluster().CreateCRD(context.Background(), rig.OpenCRD("cert-manager.io", kind)))
	}
})

// The test plays cert-manager: it issues what the chart's Certificate asks for, into the Secret
// that the Deployment mounts, and fills the caBundle that refers to that Certificate.
func TestACertificateFromCertManagerIsServedAndTrusted(t *testing.T) {
	defineCertManagersKinds()
	r := install(t, "--set", "certificate.mode=cert-manager")
	r.route()
	get := func(object, path string) string {
		return kubectl(t, "", "get", "-n", r.namespace, object, "-o", "jsonpath={"+path+"}").ok(t)
	}
	ns, name, _ := strings.Cut(r.configuration().Annotations["cert-manager.io/inject-ca-from"], "/")
	certificate := "certificates.cert-manager.io/" + name
	if mounted := get("deployment/"+webhookName, "..volumes[0].secret.secretName"); ns != r.namespace || mounted != get(certificate, ".spec.secretName") {
		t.Errorf("the Certificate %s/%s does not fill the Secret %q", ns, name, mounted)
	}
	caSecret := get("issuers.cert-manager.io/"+get(certificate, ".spec.issuerRef.name"), ".spec.ca.secretName")
	if issued := get("certificates.cert-manager.io", ".items[?(@.spec.isCA==true)].spec.secretName"); caSecret == "" || issued != caSecret {
		t.Errorf("the Issuer signs with the Secret %q, and the CA is in %q", caSecret, issued)
	}

	ca := must(rig.NewCA())
	r.mount(must(ca.Server(get(certificate, ".spec.dnsNames[0]"))))
	r.patchWebhooks("clientConfig/caBundle", string(must(json.Marshal(ca.Cert))))
	r.start(r.addr)
	until(t, r.injects)
}
