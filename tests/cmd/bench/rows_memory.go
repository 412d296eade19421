package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"restatus.dev/tests/rig"
)

// memoryRow is work that must fit into the sidecar's default memory limit.
func memoryRow(name, title, table string, work func(context.Context, *bench, *peer, *sample) error, more ...figure) *row {
	var limit float64
	fits := &goal{text: "the sidecar's default limit", below: true, limit: func(medians) float64 { return limit }}
	return &row{
		name: name, title: title, table: table, fresh: true, capped: true,
		figures: append([]figure{{title: "peak resident memory", unit: "MiB", value: noted(peak), goal: fits}}, more...),
		prepare: func(ctx context.Context, b *bench, _ contender) (_ turn, err error) {
			limit, err = defaultLimit(ctx)
			return func(ctx context.Context, p *peer, s *sample) error {
				return errors.Join(work(ctx, b, p, s), s.noteMemory(p))
			}, err
		},
	}
}

// within gives a memory row a tighter goal, in MiB.
func (r *row) within(limit float64) *row {
	r.figures[0].goal = fixed(fmt.Sprint(limit, " MiB"), limit)
	return r
}

// defaultLimit asks the injector, so that the goal follows the product. It is in MiB.
func defaultLimit(ctx context.Context) (float64, error) {
	binary, err := rig.Binary()
	if err != nil {
		return 0, err
	}
	inject := exec.Command(binary, "inject", "--image", "example.com/restatus", "-")
	inject.Env = rig.CleanEnv()
	inject.Stdin = strings.NewReader(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p"},"spec":{"containers":[{"name":"c","image":"c"}]}}`)
	pod, err := rig.Run(ctx, inject)
	if err != nil {
		return 0, err
	}
	match := regexp.MustCompile(`(?s)limits.*?memory\W+(\w+)`).FindStringSubmatch(pod)
	if match == nil {
		return 0, fmt.Errorf("the injected pod has no memory limit: %s", pod)
	}
	limit, err := resource.ParseQuantity(match[1])
	return limit.AsApproximateFloat64() / (1 << 20), err
}

var slowListRow = memoryRow("slow-list", "500 MB list to a slow reader", memoryTable, func(ctx context.Context, b *bench, p *peer, _ *sample) error {
	size := amount(500)
	if err := b.growList(ctx, size); err != nil {
		return err
	}
	return readList(ctx, p, size, &slowReader{})
})

// slowReader stalls at first, and then takes 50 MB a second, a fraction of what the server sends.
// Much slower, and the server would cut the list off at its one-minute timeout.
type slowReader struct{ due time.Time }

func (r *slowReader) Write(data []byte) (int, error) {
	if r.due.IsZero() {
		r.due = time.Now().Add(3 * time.Second)
	}
	r.due = r.due.Add(time.Duration(len(data)) * time.Second / (50 * megabyte))
	time.Sleep(time.Until(r.due))
	return len(data), nil
}

var bigConflictsRow = memoryRow("big-conflicts", "64 objects of 1.5 MB conflict at once", memoryTable, bigConflicts,
	figure{title: "rescued (the others get their 409)", value: noted("rescued")})

func bigConflicts(ctx context.Context, b *bench, p *peer, s *sample) error {
	all, err := b.largeOutdated(ctx, 64)
	if err != nil {
		return err
	}
	return writeAtOnce(ctx, p, s, all)
}

func (b *bench) largeOutdated(ctx context.Context, count int) ([]*widget, error) {
	all, err := b.newWidgets(ctx, amount(count), shape{parts: 1500, conditions: typical.conditions})
	if err != nil {
		return nil, err
	}
	return all, inParallel(len(all), 2, func(i int) error { return b.outdate(ctx, all[i]) })
}

// writtenRow uses Ingresses in protobuf, as the server stores few things with a status more cheaply.
var writtenRow = memoryRow("written", "100,000 objects written", longTable, func(ctx context.Context, b *bench, p *peer, _ *sample) error {
	namespace, namespaceErr := b.newNamespace(ctx)
	client, clientErr := kubernetes.NewForConfig(p.config)
	if err := errors.Join(namespaceErr, clientErr); err != nil {
		return err
	}
	ingresses := client.NetworkingV1().Ingresses(namespace)
	backend := &networkingv1.IngressServiceBackend{Name: "app", Port: networkingv1.ServiceBackendPort{Number: 80}}
	return inParallel(amount(100_000), 32, func(i int) error {
		ingress, err := ingresses.Create(ctx, &networkingv1.Ingress{
			ObjectMeta: metav1.ObjectMeta{Name: "ingress-" + strconv.Itoa(i)},
			Spec:       networkingv1.IngressSpec{DefaultBackend: &networkingv1.IngressBackend{Service: backend}},
		}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		ingress.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{IP: "192.0.2.1"}}
		_, err = ingresses.UpdateStatus(ctx, ingress, metav1.UpdateOptions{})
		return err
	})
})

var soakRow = memoryRow("soak", "10 minutes of mixed work, never scraped", longTable, soak,
	figure{title: "growth from the second minute to the last", unit: "MiB", value: noted("growth"), goal: fixed("1 MiB", 1)})

// soak goes round 100 objects, 20 a second: a read, a watch that opens and closes, a write under it, and a rescue.
func soak(ctx context.Context, b *bench, p *peer, s *sample) error {
	all, err := b.newWidgets(ctx, 100, typical)
	if err != nil {
		return err
	}
	minute := time.Duration(amount(60)) * time.Second
	var most [10]float64
	pace := time.NewTicker(50 * time.Millisecond)
	defer pace.Stop()
	for i, start := 0, time.Now(); ; i++ {
		<-pace.C
		now := int(time.Since(start) / minute)
		if now >= len(most) {
			s.set("growth", most[len(most)-1]-most[1])
			return nil
		}
		w, ignored := all[i%len(all)], &sample{}
		_, err := p.get(ctx, w.path())
		err = errors.Join(err, conflicts(1)(ctx, b, w, p, ignored), watchedWrites(1, 1)(ctx, b, w, p, ignored), ignored.noteMemory(p))
		if err != nil {
			return err
		}
		most[now] = max(most[now], ignored.values[resident])
	}
}
