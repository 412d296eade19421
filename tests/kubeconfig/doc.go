// Package kubeconfig gives the same kubeconfig to kubectl and to restatus, and asks the API server
// who each of them is.
//
// Every case states its outcome, so that a mistake in the case cannot pass as agreement.
package kubeconfig
