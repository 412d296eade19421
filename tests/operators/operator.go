package main

import (
	"cmp"
	"context"
	"regexp"
	"strings"
)

// operator is a program that is not ours, and the workload that it is given.
type operator struct {
	name    string
	prepare func(context.Context) (program, error)
	// args are its flags besides --kubeconfig.
	args []string
	// ready matches its log once it has started its controllers.
	ready *regexp.Regexp
	// settings are run after the direct run.
	settings []setting
	// harmsItself says that it can come to harm with no proxy. Then only harm to a rescued object is held against restatus.
	harmsItself bool
	// repeats names a side effect that it sometimes has once too often with no proxy.
	repeats string

	// setUp creates what the stories share, and starts counting side effects.
	setUp func(context.Context, *scene) error
	// Each of the stories is played once for each object.
	stories []story
	objects int
}

// story creates one object, edits it as a user would, and waits for the operator to finish with it.
type story struct {
	kind string
	play func(context.Context, *user) error
}

// setting is one way to run an operator.
type setting struct {
	name string
	// proxied says whether the operator goes through restatus, which then has proxyArgs as its flags.
	proxied      bool
	proxyArgs    []string
	operatorArgs []string
	// mustMeetGoal is set on the setting that docs/results.md recommends.
	mustMeetGoal bool
	// mustRescue is set on a setting that is run to show that rescues do no harm.
	mustRescue bool
}

var direct = setting{name: "direct"}

func through(flags ...string) setting {
	return setting{name: cmp.Or(strings.Join(flags, " "), "defaults"), proxied: true, proxyArgs: flags}
}

func recommended(flags ...string) setting {
	s := through(flags...)
	s.mustMeetGoal = true
	return s
}

func rescuing(flags ...string) setting {
	s := through(flags...)
	s.mustRescue = true
	return s
}
