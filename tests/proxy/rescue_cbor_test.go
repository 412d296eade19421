package proxy

import (
	"bytes"
	"encoding/json"
	"net/http"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor/direct"

	"restatus.dev/tests/rig"
)

func TestCBORIsRelayedAndItsConflictsAreCounted(t *testing.T) {
	t.Parallel()
	if rig.KubeVersion() < "1.32" {
		t.Skip("API servers speak CBOR from 1.32 on")
	}
	const cborType = "application/cbor"
	own := try(rig.StartCluster(t.Context(), "--feature-gates=CBORServingAndStorage=true"))(t)
	t.Cleanup(own.Stop)
	s, o := startBefore(t, own.Admin()), connect(t, own.Admin()).create("default", deployments)
	caller, server := s.speaking(cborType), o.rival.speaking(cborType)
	put := func(c client, body doc) reply {
		var typed appsv1.Deployment
		must(t, json.Unmarshal(body.json(), &typed))
		return c.send(http.MethodPut, o.status, try(direct.Marshal(&typed))(t))
	}

	stale := o.staleWrite()
	// The server writes a map's members in a new order each time.
	var relayed, original metav1.Status
	must(t, direct.Unmarshal(put(caller, stale).returned("encoding").body, &relayed))
	must(t, direct.Unmarshal(put(server, stale).is(http.StatusConflict).body, &original))
	equal(t, "the 409", relayed, original)
	s.counts(1, "restatus_conflicts_total", "outcome=returned", "reason=encoding")

	events := caller.stream(patient(t), o.collection+"?watch=true&"+o.following())
	equal(t, "Content-Type", put(caller, o.read().withCondition("Fresh")).is(http.StatusOK).Header.Get("Content-Type"), cborType)
	equal(t, "conditions", o.read().conditions(), "Fresh")
	for seen, piece := []byte{}, make([]byte, 512); !bytes.Contains(seen, []byte("Fresh")); {
		seen = append(seen, piece[:try(events.Read(piece))(t)]...)
	}

	// A client that allows CBOR but does not prefer it sends JSON, which is rescued.
	s.with("Accept", jsonType+";q=0.9,"+cborType+";q=1").put(o.status, o.staleWrite()).rescued()
}
