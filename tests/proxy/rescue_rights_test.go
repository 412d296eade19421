package proxy

import (
	"net/http"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
)

func TestARescueMakesDoWithTheCallersRights(t *testing.T) {
	type rights struct {
		strategy string
		reads    []rbacv1.PolicyRule
		outcome  string
	}
	const forbidden = "returned; reason=forbidden"
	each(t, map[string]rights{
		"get and list":              {"safe", []rbacv1.PolicyRule{may("get", "widgets"), may("list", "widgets")}, "rescued"},
		"list alone":                {"safe", []rbacv1.PolicyRule{may("list", "widgets")}, "rescued"},
		"get alone gives no base":   {"safe", []rbacv1.PolicyRule{may("get", "widgets")}, forbidden},
		"get alone, overwrite":      {"overwrite", []rbacv1.PolicyRule{may("get", "widgets")}, "rescued"},
		"get of /status, overwrite": {"overwrite", []rbacv1.PolicyRule{may("get", "widgets/status")}, "rescued"},
		"no reads":                  {"overwrite", nil, forbidden},
	}, func(t *testing.T, r rights) {
		caller, o := newAccount(t, append(r.reads, may("update", "widgets/status"))...), create(t, widgets)
		answer := startBefore(t, caller.Config, "--strategy", r.strategy).put(o.status, o.staleWrite())
		equal(t, "outcome", answer.outcome(), r.outcome)
		equal(t, "written", o.read().conditions() == "Ours", r.outcome == "rescued")
	})
}

func TestARescueActsAsTheImpersonatedUser(t *testing.T) {
	each(t, map[string]wire{"JSON": {widgets, jsonType}, "protobuf": {services, protobufType}}, func(t *testing.T, w wire) {
		s, tap := startTapped(t)
		caller := s.speaking(w.encoding).with("Impersonate-User", "jane").with("Impersonate-Uid", "7").
			with("Impersonate-Group", "a, b", "system:masters").with("Impersonate-Extra-Scope", "x", "y")
		o := create(t, w.kind)
		caller.put(o.status, o.staleWrite()).rescued()

		for _, request := range tap.requests() {
			for _, name := range []string{"User-Agent", "Impersonate-User", "Impersonate-Uid", "Impersonate-Group", "Impersonate-Extra-Scope"} {
				equal(t, name+" of the step "+request.step, request.Header[name], caller.header[name])
			}
		}
	})
}

func TestAnImpersonatedUserGainsNoReadsFromTheProxy(t *testing.T) {
	t.Parallel()
	writer, o := newAccount(t, may("update", "widgets/status")), create(t, widgets)
	start(t).with("Impersonate-User", writer.user).put(o.status, o.staleWrite()).returned("forbidden")
}

func TestACallerWithoutOurTokenGainsNothingFromAClientCertificate(t *testing.T) {
	each(t, protocols, func(t *testing.T, protocol func(client) client) {
		s := startBefore(t, try(cluster.CertUser("root", "system:masters"))(t))
		writer, o := newAccount(t, may("update", "widgets/status")), create(t, widgets)
		ours, token := protocol(s.client), s.Config().BearerToken
		stranger := ours.with("Authorization", "Bearer "+writer.BearerToken)

		// All on one connection to the proxy, each after a request that did use the certificate.
		for _, authorization := range []string{"Bearer " + writer.BearerToken, "Bearer " + token[1:], "Bearer " + token + "x", "Bearer", "Basic " + token} {
			equal(t, "the user with our token", ours.whoami(), "root")
			equal(t, "the user without it", ours.with("Authorization", authorization).whoami(), admin(t).with("Authorization", authorization).whoami())
		}
		ours.with("Authorization").get(o.path).is(http.StatusForbidden)

		stranger.put(o.status, o.staleWrite()).returned("forbidden")
		ours.put(o.status, o.staleWrite()).rescued()

		watch := o.collection + "?watch=true&fieldSelector=metadata.name%3D" + o.name
		equal(t, "our upgrade", ours.webSocket(watch).StatusCode, http.StatusSwitchingProtocols)
		equal(t, "a stranger's upgrade", stranger.webSocket(watch).StatusCode, http.StatusForbidden)
		equal(t, "an anonymous upgrade", ours.with("Authorization").webSocket(watch).StatusCode, http.StatusForbidden)
	})
}

func TestOurTokenNeverGoesUpstream(t *testing.T) {
	t.Parallel()
	s, tap := startTapped(t)
	o := create(t, widgets)
	s.put(o.status, o.staleWrite()).rescued()
	for _, request := range tap.requests() {
		equal(t, "Authorization of the step "+request.step, request.Header["Authorization"], []string{"Bearer " + tap.config.BearerToken})
	}
}
