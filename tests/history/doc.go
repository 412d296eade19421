// Package history checks that nobody's write is lost.
//
// Writers with the habits of real controllers race on a few objects, some through restatus and some
// direct, while restatus is killed at random moments. A recorder in front of the API server notes what
// each request really stored. The checker then replays that record: each stored version must be the one
// before it, changed by exactly what its writer meant, and each answer must be true to it.
package history
