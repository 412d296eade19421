// Command operators runs real operators against a real API server, direct and then through
// restatus, and compares their conflicts and their side effects. See docs/results.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"restatus.dev/tests/workload/trial"
)

var operators = []operator{certManager, kubeRay, controllerManager, argoRollouts, javaSDK}

// options are the flags that apply to every run.
type options struct {
	objects, atOnce int
	impatient       bool
	logs            string
}

func main() {
	var opts options
	var tries []setting
	chosen := operators
	flag.Func("operator", "run only the operator with this `name`: "+operatorNames(), func(name string) error {
		i := slices.IndexFunc(operators, func(o operator) bool { return o.name == name })
		if i < 0 {
			return errors.New("choose one of " + operatorNames())
		}
		chosen = operators[i : i+1]
		return nil
	})
	flag.Func("try", "run restatus with these `flags` instead of the usual settings; repeatable", func(flags string) error {
		tries = append(tries, through(strings.Fields(flags)...))
		return nil
	})
	flag.IntVar(&opts.objects, "objects", 0, "how many objects of each kind to create, or 0 for each operator's usual number")
	flag.IntVar(&opts.atOnce, "at-once", 4, "how many objects are being worked on at any moment")
	flag.BoolVar(&opts.impatient, "impatient", false, "edit each Certificate as soon as it is ready, while cert-manager still cleans up")
	flag.StringVar(&opts.logs, "logs", "", "keep each run's logs, metrics and /conflicts page under this `folder`")
	flag.Parse()
	if flag.NArg() > 0 || opts.objects < 0 || opts.atOnce < 1 {
		flag.Usage()
		os.Exit(2)
	}
	log.SetLogger(logr.Discard())

	trial.Main(func(ctx context.Context) error {
		var failures []error
		for _, o := range chosen {
			if len(tries) > 0 {
				o.settings = tries
			}
			if err := compare(ctx, o, opts); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", o.name, err))
			}
		}
		return errors.Join(failures...)
	})
}

// compare runs one operator direct and with each of its settings, and prints and judges the results.
func compare(ctx context.Context, o operator, opts options) error {
	done := trial.Step("Preparing %s", o.name)
	built, err := o.prepare(ctx)
	done()
	if err != nil {
		return err
	}
	var results []result
	for _, s := range slices.Concat([]setting{direct}, o.settings) {
		done := trial.Step("  %s", s.name)
		r, runErr := run(ctx, o, built, s, opts)
		done()
		if runErr != nil {
			// The runs before it are still worth printing.
			err = fmt.Errorf("%s: %w", s.name, runErr)
			break
		}
		results = append(results, r)
	}
	if len(results) == 0 {
		return err
	}
	return errors.Join(err, report(os.Stdout, o.name+" "+built.version, results), judge(o, results))
}

func operatorNames() string {
	var names []string
	for _, o := range operators {
		names = append(names, o.name)
	}
	return strings.Join(names, ", ")
}
