package kubeconfig

import (
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"net"
	"runtime"
	"testing"
)

const (
	unknownAuthority = "not signed by a trusted"
	outOfDate        = "expired or is not valid yet"
	wrongName        = "subject alternative names"
	wrongUsage       = "extended key usage"
	mayNotSign       = "may not sign"
)

func trusting(bundle string, config *tls.Config) setup {
	return front(config, "certificate-authority-data: "+encode(bundle))
}

func TestASelfSignedServer(t *testing.T) {
	own := func(options ...option) setup {
		p := issue(nil, options...)
		return trusting(p.pem(), showing(p))
	}
	known := issue(nil, authority, loopback)
	sameName := named(known.cert.Subject.CommonName)
	impostor := showing(&pair{known.cert, ecKey(elliptic.P256())})
	oldImpostor := impostor.Clone()
	oldImpostor.MaxVersion = tls.VersionTLS12
	compare(t, map[string]example{
		"marked as a CA":               works(alice, own(authority, loopback)).inEveryCommand(),
		"not marked as a CA":           works(alice, own(loopback)),
		"on P-521":                     works(alice, own(authority, loopback, keyed(ecKey(elliptic.P521())))),
		"among others":                 works(alice, trusting(string(cluster.CA.Cert)+known.pem(), showing(known))),
		"renewed with the same key":    fails(unknownAuthority, trusting(known.pem(), showing(issue(nil, authority, loopback, sameName, keyed(known.key))))),
		"expired":                      fails(outOfDate, own(authority, loopback, expired)),
		"not valid yet":                fails(outOfDate, own(authority, loopback, early)),
		"for another name":             fails(wrongName, own(authority, forHost("other.test"))),
		"with only a common name":      fails(wrongName, own(authority, named("127.0.0.1"))),
		"for clients":                  fails(wrongUsage, own(authority, loopback, usage(x509.ExtKeyUsageClientAuth))),
		"with an unknown extension":    fails("critical", own(authority, loopback, unknownCritical)),
		"another of the same name":     fails(unknownAuthority, trusting(known.pem(), showing(issue(nil, authority, loopback, sameName)))).inEveryCommand(),
		"another that is not a CA":     fails("certificate", trusting(known.pem(), showing(issue(nil, loopback, sameName)))),
		"another that shows ours too":  fails(unknownAuthority, trusting(known.pem(), showing(issue(nil, authority, loopback), known))),
		"ours without its key":         fails("BadSignature", trusting(known.pem(), impostor)),
		"ours without its key, TLS1.2": fails("BadSignature", trusting(known.pem(), oldImpostor)),
	})
}

func TestAServerUnderACA(t *testing.T) {
	ca := issue(nil, authority)
	leaf := func(options ...option) setup { return trusting(ca.pem(), showing(issue(ca, options...))) }
	under := func(root *pair, options ...option) setup {
		return trusting(root.pem(), showing(issue(root, append(options, loopback)...)))
	}
	root := func(options ...option) *pair { return issue(nil, append(options, authority)...) }
	through := func(root *pair, options ...option) setup {
		middle := issue(root, options...)
		return trusting(root.pem(), showing(issue(middle, loopback), middle))
	}
	calling := func(name string, options ...option) setup {
		return front(showing(issue(ca, options...)), "tls-server-name: "+name+", certificate-authority-data: "+encode(ca.pem()))
	}
	tuned := func(change func(*tls.Config), options ...option) setup {
		config := showing(issue(ca, append(options, loopback)...))
		change(config)
		return trusting(ca.pem(), config)
	}
	within := func(cidr string) option {
		_, network, _ := net.ParseCIDR(cidr)
		return func(d *draft) { d.PermittedIPRanges = []*net.IPNet{network} }
	}
	signedWith := func(a x509.SignatureAlgorithm) option { return func(d *draft) { d.SignatureAlgorithm = a } }
	cannotSign := func(d *draft) { d.KeyUsage = x509.KeyUsageDigitalSignature }
	p521, rsaKey := keyed(ecKey(elliptic.P521())), keyed(must(rsa.GenerateKey(rand.Reader, 2048)))
	_, edKey, _ := ed25519.GenerateKey(rand.Reader)
	forClients, middle, pinned, old := usage(x509.ExtKeyUsageClientAuth), issue(ca, authority), issue(ca, loopback), root()
	lapsed := root(expired, named(ca.cert.Subject.CommonName), keyed(ca.key))
	compare(t, map[string]example{
		"P-521":                works(alice, under(root(p521), keyed(ecKey(elliptic.P521())))).inEveryCommand(),
		"P-521 with SHA-256":   works(alice, under(root(p521), signedWith(x509.ECDSAWithSHA256))),
		"P-521 over TLS 1.2":   works(alice, tuned(func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 }, p521)),
		"Ed25519":              works(alice, under(root(keyed(edKey)), keyed(edKey))),
		"RSA-PSS":              works(alice, under(root(rsaKey), signedWith(x509.SHA256WithRSAPSS))),
		"SHA-1":                fails("certificate", under(root(rsaKey), signedWith(x509.SHA1WithRSA))),
		"for any usage":        works(alice, leaf(loopback, usage(x509.ExtKeyUsageAny))),
		"for clients":          fails(wrongUsage, leaf(loopback, forClients)),
		"expired":              fails(outOfDate, leaf(loopback, expired)),
		"a wildcard":           works(alice, calling("API.example.test.", forHost("*.example.test"))),
		"a wildcard too short": fails(wrongName, calling("a.b.example.test", forHost("*.example.test"))),
		"only a common name":   fails(wrongName, calling("api.test", named("api.test"))),
		"an address as a name": fails(wrongName, leaf(forHost("127.0.0.1"))),
		"trusted by itself":    works(alice, trusting(pinned.pem(), showing(pinned))),
		"another CA":           fails(unknownAuthority, trusting(root().pem(), showing(pinned, ca))),

		"marked as a CA":                   works(alice, leaf(loopback, authority)),
		"marked as a CA, an expired root":  fails(outOfDate, under(root(expired), authority)),
		"marked as a CA, out of its range": fails("certificate", under(root(within("10.0.0.0/8")), authority)),
		"marked as a CA, far from a root":  unsupported(alice, "certificate", trusting(ca.pem(), showing(issue(middle, loopback, authority), middle))),

		"a root of version 1":         works(alice, trusting(old.version1(old).pem(), showing(issue(old, loopback)))),
		"an expired root":             fails(outOfDate, under(root(expired))),
		"an expired root and its new": works(alice, trusting(lapsed.pem()+ca.pem(), showing(pinned))),
		"a root that is no CA":        fails(mayNotSign, under(issue(nil, forHost("other.test")))),
		"a root that may not sign":    fails(mayNotSign, under(root(cannotSign))),
		"a root for clients":          fails(wrongUsage, under(root(forClients))),
		"a root's unknown extension":  fails("critical", under(root(unknownCritical))),
		"in the root's range":         works(alice, under(root(within("127.0.0.0/8")))),
		"out of the root's range":     fails("certificate", under(root(within("10.0.0.0/8")))),

		"an intermediate":                   works(alice, through(ca, authority)),
		"an intermediate as the root":       works(alice, under(middle)),
		"an intermediate that is not shown": fails(unknownAuthority, trusting(ca.pem(), showing(issue(middle, loopback)))),
		"an intermediate that is no CA":     fails("certificate", through(ca, loopback)),
		"an intermediate that may not sign": fails(mayNotSign, through(ca, authority, cannotSign)),
		"an intermediate for clients":       fails(wrongUsage, through(ca, authority, forClients)),
		"an intermediate too many":          fails(mayNotSign, through(root(func(d *draft) { d.MaxPathLenZero = true }), authority)),
	})
}

func TestWhereTrustComesFrom(t *testing.T) {
	ca, self := string(cluster.CA.Cert), issue(nil, authority, loopback)
	bundle := func(text string) setup {
		return server("server: $SERVER, certificate-authority: ca.crt", "ca.crt", text)
	}
	system := func(text string) setup {
		return func(s *scene) {
			if runtime.GOOS == "darwin" {
				s.t.Skip("macOS does not take its roots from SSL_CERT_FILE")
			}
			s.setenv("SSL_CERT_FILE=" + s.write("system/roots.pem", text))
			s.setenv("SSL_CERT_DIR=$DIR/system")
		}
	}
	odd := issue(nil, expired)
	compare(t, map[string]example{
		"a bundle with text and CRLF":   works(alice, bundle(crlf("# Ours\n"+self.pem()+"\nsubject=ca\n"+ca))),
		"a bundle with a key":           works(alice, bundle(self.keyPEM()+ca)),
		"a bundle with a damaged block": works(alice, bundle(block("CERTIFICATE", []byte("noise"))+ca)),
		"a bundle with half a block":    works(alice, bundle(self.pem()[:100]+"\n"+ca+self.pem()[:100])),
		"a bundle with a BOM":           tolerated(alice, bundle(bom+ca)),
		"a bundle in DER":               fails("ca.crt", bundle(string(clientCA().cert.Raw))),
		"both data and a file":          tolerated(alice, server("server: $SERVER, certificate-authority-data: $CA, certificate-authority: ca.crt", "ca.crt", ca)),

		"the system's roots":             works(alice, server("server: $SERVER").and(system(ca))),
		"self-signed, in the system":     works(alice, front(showing(self), "").and(system(self.pem()))),
		"not in the system":              fails(unknownAuthority, server("server: $SERVER").and(system(self.pem()))),
		"a CA replaces the system's":     fails(unknownAuthority, bundle(self.pem()).and(system(ca))),
		"no verification":                works(alice, front(showing(odd.version1(odd)), "insecure-skip-tls-verify: true")).inEveryCommand(),
		"no verification, beside a CA":   tolerated(alice, server("server: $SERVER, certificate-authority-data: $CA, insecure-skip-tls-verify: true")),
		"no verification, a wrong CA":    fails("not signed by a trusted", front(showing(issue(issue(nil, authority), loopback)), "certificate-authority-data: $CA, insecure-skip-tls-verify: true")),
		"no verification, within quotes": fails("without quotes", server("server: $SERVER, insecure-skip-tls-verify: 'true'")),
	})
}

func TestAServerThatDemandsPostQuantumKeyExchangeIsReached(t *testing.T) {
	t.Parallel()
	config := showing(issue(clientCA(), loopback))
	config.CurvePreferences = []tls.CurveID{tls.X25519MLKEM768}
	works(alice, nil).expect(t, "proxy", newScene(t, trusting(string(cluster.CA.Cert), config)).proxy())
}
