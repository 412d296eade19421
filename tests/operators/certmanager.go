package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const certManagerAPI = "cert-manager.io/v1"

var certManager = operator{
	name: "cert-manager",
	prepare: source{
		folder: "cert-manager", main: ".",
		module: "github.com/cert-manager/cert-manager", crds: "deploy/crds/cert-manager.io_*.yaml",
	}.build,
	ready: regexp.MustCompile(`Caches are synced`),
	settings: []setting{
		through(),
		recommended("--rule", "certificates.cert-manager.io=disjoint"),
		{name: "direct, with its ServerSideApply gate", operatorArgs: []string{"--feature-gates=ServerSideApply=true"}},
	},
	repeats: "keys generated",
	setUp:   setUpCertManager,
	stories: []story{{"certificate", playCertificate}},
	objects: 60,
}

func setUpCertManager(ctx context.Context, s *scene) error {
	return errors.Join(
		s.create(ctx, custom(certManagerAPI, "Issuer"), `
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self-signed}
spec: {selfSigned: {}}`),
		observe(ctx, s, custom(certManagerAPI, "Certificate"), nil),
		observe(ctx, s, custom(certManagerAPI, "CertificateRequest"), func(request *unstructured.Unstructured) {
			s.count("requests", request.GetAnnotations()["cert-manager.io/certificate-name"], request.GetUID())
		}),
		observe(ctx, s, &corev1.Secret{}, func(secret *corev1.Secret) {
			// A new key waits in a Secret that the Certificate owns, until it has been certified.
			if owner := metav1.GetControllerOf(secret); owner != nil {
				s.count("keys generated", owner.Name, string(secret.Data[corev1.TLSPrivateKeyKey]))
			} else {
				s.count("certificates stored", secret.Name, string(secret.Data[corev1.TLSCertKey]))
			}
		}),
		observe(ctx, s, &corev1.Event{}, func(event *corev1.Event) {
			// A repeated event is the same object with a higher count.
			if strings.Contains(event.Message, "successfully issued") {
				s.count("issuances reported", event.InvolvedObject.Name, event.UID, event.Count)
			}
		}),
	)
}

// playCertificate creates a Certificate, and adds a name once it has been issued.
// Its keys are ECDSA, or the run would mostly measure the making of RSA keys.
func playCertificate(ctx context.Context, u *user) error {
	certificate := custom(certManagerAPI, "Certificate")
	err := u.create(ctx, certificate, fmt.Sprintf(`
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: %[1]s}
spec:
  secretName: %[1]s
  dnsNames: [first.example.com]
  privateKey: {algorithm: ECDSA}
  issuerRef: {name: self-signed}`, u.name))
	if err != nil {
		return err
	}
	issued := func() bool { return holds(certificate, "Ready") && !holds(certificate, "Issuing") }
	cleanedUp := func() bool { return status(certificate, "nextPrivateKeySecretName") == "" }
	// An issuance that begins before the last one is cleaned up may reuse its key. The numbers of
	// keys and requests then depend on timing, and cannot be compared between runs.
	if err := u.await(ctx, certificate, "issued", func() bool { return issued() && (cleanedUp() || u.impatient) }); err != nil {
		return err
	}
	first := status(certificate, "revision")
	if !u.impatient {
		u.pause()
	}
	if err := u.client.Patch(ctx, certificate, mergePatch(`{"spec": {"dnsNames": ["first.example.com", "second.example.com"]}}`)); err != nil {
		return err
	}
	err = u.awaitEnd(ctx, certificate, "issued again", func() bool {
		return issued() && cleanedUp() && status(certificate, "revision") != first
	})
	if err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: u.name}}
	return u.awaitEnd(ctx, secret, "a matching key and certificate for the new name", func() bool {
		pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
		return err == nil && slices.Contains(pair.Leaf.DNSNames, "second.example.com")
	})
}
