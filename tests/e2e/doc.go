// Package e2e runs restatus in real pods. `make e2e` builds and loads the images, and then runs these tests:
//
//	make e2e E2E_CONTEXT=kind-kind E2E_LOAD='kind load image-archive'
//
// The cluster must be a throwaway one without restatus, on the architecture of this Linux machine.
// E2E_EXEC, if set, is a command that runs the test programs where the cluster can be reached.
// E2E_NO_UPGRADE, if set, leaves out the upgrade test, which needs the first release's commit.
package e2e
