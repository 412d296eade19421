package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// KeyPair is a certificate and its private key, in PEM.
type KeyPair struct{ Cert, Key []byte }

// TLS parses the pair.
func (k KeyPair) TLS() (tls.Certificate, error) { return tls.X509KeyPair(k.Cert, k.Key) }

// CA is a throwaway certificate authority.
type CA struct{ KeyPair }

// NewCA makes an authority with a name of its own.
func NewCA() (*CA, error) {
	pair, err := issue(nil, &x509.Certificate{
		Subject:  pkix.Name{CommonName: "test-ca-" + rand.Text()},
		KeyUsage: x509.KeyUsageCertSign, IsCA: true,
	})
	return &CA{pair}, err
}

// Server issues a serving certificate for DNS names and IP addresses.
func (ca *CA) Server(hosts ...string) (KeyPair, error) {
	cert := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "server"},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			cert.IPAddresses = append(cert.IPAddresses, ip)
		} else {
			cert.DNSNames = append(cert.DNSNames, host)
		}
	}
	return issue(ca, cert)
}

// Client issues a certificate that Kubernetes reads as this user in these groups.
func (ca *CA) Client(user string, groups ...string) (KeyPair, error) {
	return issue(ca, &x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

// issue completes and signs cert. With no authority it signs itself.
func issue(ca *CA, cert *x509.Certificate) (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 1, 0)
	cert.KeyUsage |= x509.KeyUsageDigitalSignature
	cert.BasicConstraintsValid = true
	signer := tls.Certificate{Leaf: cert, PrivateKey: key}
	if ca != nil {
		if signer, err = ca.TLS(); err != nil {
			return KeyPair{}, err
		}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, cert, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return KeyPair{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	return KeyPair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}, err
}
