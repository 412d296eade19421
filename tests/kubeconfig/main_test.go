package kubeconfig

import (
	"context"
	"flag"
	"log"
	"testing"

	"restatus.dev/tests/rig"
)

var (
	cluster         *rig.Cluster
	kubectl, binary string
	// The tokens of two service accounts, which have no rights.
	aliceToken, bobToken string
)

const (
	alice = "system:serviceaccount:default:alice"
	bob   = "system:serviceaccount:default:bob"
)

func TestMain(m *testing.M) {
	ctx := context.Background()
	check(flag.Set("test.parallel", "4"))
	kubectl, binary = must(rig.Tool(ctx, "kubectl")), must(rig.Binary())
	cluster = must(rig.StartCluster(ctx))
	aliceToken = must(cluster.TokenUser(ctx, "default", "alice")).BearerToken
	bobToken = must(cluster.TokenUser(ctx, "default", "bob")).BearerToken
	rig.Main(m)
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
