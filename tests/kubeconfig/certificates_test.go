package kubeconfig

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"net"
	"time"
)

// pair is a certificate and its key.
type pair struct {
	cert *x509.Certificate
	key  crypto.Signer
}

// draft is a pair before it is signed.
type draft struct {
	x509.Certificate
	key crypto.Signer
}

// option changes a certificate before it is signed.
type option func(*draft)

// issue makes a certificate that is valid now, on P-256. Without an issuer it signs itself.
func issue(issuer *pair, options ...option) *pair {
	d := draft{key: ecKey(elliptic.P256())}
	d.Subject.CommonName = rand.Text()
	d.NotBefore, d.NotAfter = time.Now().Add(-2*time.Hour), time.Now().Add(24*time.Hour)
	for _, change := range options {
		change(&d)
	}
	if issuer == nil {
		issuer = &pair{&d.Certificate, d.key}
	}
	der := must(x509.CreateCertificate(rand.Reader, &d.Certificate, issuer.cert, d.key.Public(), issuer.key))
	return &pair{must(x509.ParseCertificate(der)), d.key}
}

func ecKey(curve elliptic.Curve) *ecdsa.PrivateKey {
	return must(ecdsa.GenerateKey(curve, rand.Reader))
}

func authority(d *draft) { d.IsCA, d.BasicConstraintsValid = true, true }
func loopback(d *draft)  { d.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)} }
func expired(d *draft)   { d.NotAfter = time.Now().Add(-time.Hour) }
func early(d *draft)     { d.NotBefore = time.Now().Add(time.Hour) }

func unknownCritical(d *draft) {
	d.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier{1, 2, 3, 4}, Critical: true, Value: asn1.NullBytes}}
}

func named(name string) option           { return func(d *draft) { d.Subject.CommonName = name } }
func forHost(names ...string) option     { return func(d *draft) { d.DNSNames = names } }
func keyed(key crypto.Signer) option     { return func(d *draft) { d.key = key } }
func usage(u ...x509.ExtKeyUsage) option { return func(d *draft) { d.ExtKeyUsage = u } }

// version1 signs a certificate again as X.509 version 1, which has no extensions. Older releases of
// `openssl x509 -req` write those, and Go cannot. The issuer's key must be on P-256.
func (p *pair) version1(issuer *pair) *pair {
	var fields []asn1.RawValue
	must(asn1.Unmarshal(p.cert.RawTBSCertificate, &fields))
	body := must(asn1.Marshal(fields[1:7]))
	digest := sha256.Sum256(body)
	signature := must(issuer.key.Sign(rand.Reader, digest[:], crypto.SHA256))
	der := must(asn1.Marshal([]any{asn1.RawValue{FullBytes: body}, fields[2], asn1.BitString{Bytes: signature, BitLength: 8 * len(signature)}}))
	return &pair{must(x509.ParseCertificate(der)), p.key}
}

func block(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func (p *pair) pem() string    { return block("CERTIFICATE", p.cert.Raw) }
func (p *pair) keyPEM() string { return block("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(p.key))) }

// clientCA is the authority whose client certificates the API server accepts.
func clientCA() *pair {
	ca := must(cluster.CA.TLS())
	return &pair{ca.Leaf, ca.PrivateKey.(crypto.Signer)}
}
