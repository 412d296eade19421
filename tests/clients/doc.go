// Package clients runs five Kubernetes client libraries in real pods, under each redirect.
//
// Each folder holds a probe, which takes a name prefix. It connects twice: as the library does by
// default, to the Service PREFIX-default, and by its in-cluster loader, to PREFIX-in-cluster.
// Each time it lists the Service, annotates it, takes the first event of a watch, and then puts
// a condition with the copy that it listed, which is stale by now. It prints the listed name,
// the event's type and the HTTP status of the put.
package clients
