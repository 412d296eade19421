package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"restatus.dev/tests/rig"
)

const (
	ticketAPI      = "operators.restatus.dev/v1"
	javaSDKVersion = "5.5.0"
)

// javaSDK is a small controller of our own on the unmodified SDK, whose cache trusts the version in an answer.
var javaSDK = operator{
	name:     "java-sdk",
	prepare:  buildJavaSDK,
	ready:    regexp.MustCompile(`The controller has started`),
	settings: []setting{rescuing()},
	setUp:    setUpJavaSDK,
	stories:  []story{{"ticket", playTicket}},
	objects:  45,
}

func buildJavaSDK(ctx context.Context) (program, error) {
	source := filepath.Join(rig.Root(), "tests", "operators", "programs", "java-sdk")
	built := filepath.Join(rig.Root(), ".tools", "java-sdk")
	java, javaErr := exec.LookPath("java")
	mvn, mvnErr := exec.LookPath("mvn")
	if err := errors.Join(javaErr, mvnErr); err != nil {
		return program{}, fmt.Errorf("%w: install Maven and a JDK, 17 or later", err)
	}
	_, err := rig.Run(ctx, exec.Command(mvn, "--batch-mode", "--quiet", "--file", source, "-Dsdk.version="+javaSDKVersion,
		"-Dbuild.folder="+built, "compiler:compile", "dependency:copy-dependencies"))
	return program{
		path: java, args: []string{"-cp", built + "/classes:" + built + "/dependency/*", "Tickets"},
		version: javaSDKVersion, crds: []string{filepath.Join(source, "tickets.yaml")},
	}, err
}

func setUpJavaSDK(ctx context.Context, s *scene) error {
	first := map[string]string{}
	return errors.Join(
		observe(ctx, s, custom(ticketAPI, "Ticket"), func(ticket *unstructured.Unstructured) {
			name, id := ticket.GetName(), status(ticket, "id")
			if first[name] == "" && id != "" {
				first[name] = id
				s.count("IDs allocated", name)
			} else if id != first[name] {
				s.count(overwrittenID, name, id)
			}
		}),
		observe(ctx, s, &corev1.ConfigMap{}, func(note *corev1.ConfigMap) {
			if name := note.Labels[storyLabel]; name != "" {
				s.count(staleReconcile, name, note.UID)
			}
		}),
	)
}

// playTicket creates a Ticket, and edits it while its ID is being allocated.
func playTicket(ctx context.Context, u *user) error {
	ticket := custom(ticketAPI, "Ticket")
	err := u.create(ctx, ticket, fmt.Sprintf(`{apiVersion: %s, kind: Ticket, metadata: {name: %s}, spec: {seats: 1}}`, ticketAPI, u.name))
	if err != nil {
		return err
	}
	if err := u.editSoon(ctx, ticket, `{"spec": {"seats": 2}}`); err != nil {
		return err
	}
	return u.awaitEnd(ctx, ticket, "given an ID", func() bool { return status(ticket, "id") != "" })
}
