// Package clients runs five Kubernetes client libraries in real pods, under each redirect.
//
// Each folder holds a probe, a program that takes a name prefix. It runs twice: with the library's
// default loader on the Service PREFIX-default, and with its in-cluster loader on PREFIX-in-cluster.
// Each time it lists the Service, edits its spec, takes the first event of a watch, and then puts
// the condition Probed=False with the copy that it listed, which is stale by now. If that succeeds,
// it changes the condition to True in the answer, adds Confirmed=True, and puts that.
//
// Except for fabric8, only a follow-up can store the second put. The first answer is hidden, and
// compared with the listed copy the two puts set Probed to different values, which is a collision.
//
// A probe prints the listed name, the event's type, the HTTP status of each put, and the
// resourceVersion of the last copy that it got.
package clients
