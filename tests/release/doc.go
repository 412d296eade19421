// Package release rehearses a release against a registry on loopback: `make rehearse`.
//
// It calls the targets that .github/workflows/release.yaml calls, and then verifies and installs the
// result as docs/install.md tells a user to. It signs with a key, since keyless signing needs Sigstore.
package release
