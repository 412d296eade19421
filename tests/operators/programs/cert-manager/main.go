// Command cert-manager runs the controllers that cert-manager needs for self-signed certificates.
// It stands in for cert-manager's own main, which is not part of its published Go module.
package main

import (
	"context"
	"flag"
	"fmt"
	"time"

	"github.com/cert-manager/cert-manager/pkg/controller"
	"github.com/cert-manager/cert-manager/pkg/util/feature"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	// Each of these packages registers one controller.
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/approver"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/selfsigned"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/issuing"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/keymanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/readiness"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/requestmanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/revisionmanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/trigger"
	_ "github.com/cert-manager/cert-manager/pkg/controller/issuers"

	// This one registers the kind of issuer.
	_ "github.com/cert-manager/cert-manager/pkg/issuer/selfsigned"
)

// workers and options repeat cert-manager's defaults, which are in a package that we may not import.
const workers = 5

var options = controller.ContextOptions{
	KubernetesAPIQPS:   20,
	KubernetesAPIBurst: 50,
	CertificateOptions: controller.CertificateOptions{
		CopiedAnnotationPrefixes:                 []string{"*", "-kubectl.kubernetes.io/", "-fluxcd.io/", "-argocd.argoproj.io/"},
		CertificateRequestMinimumBackoffDuration: time.Hour,
		CertificateRequestMaximumBackoffDuration: 32 * time.Hour,
	},
}

func main() {
	flag.StringVar(&options.Kubeconfig, "kubeconfig", "", "the kubeconfig `file`")
	flag.Func("feature-gates", "cert-manager's feature gates, as `NAME=true,...`", feature.DefaultMutableFeatureGate.Set)
	flag.Parse()
	klog.Exit(run(context.Background()))
}

func run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(klog.NewContext(ctx, klog.Background()))
	factory, err := controller.NewContextFactory(ctx, options)
	if err != nil {
		return err
	}
	// The factory gives each controller its own User-Agent and field manager, as in the released program.
	for name, construct := range controller.Known() {
		loop, err := construct(factory)
		if err != nil {
			return fmt.Errorf("set up %s: %w", name, err)
		}
		group.Go(func() error { return loop.Run(workers, ctx) })
	}

	// The informers are shared, and start last because the controllers have only now asked for them.
	shared, err := factory.Build()
	if err != nil {
		return err
	}
	shared.SharedInformerFactory.Start(ctx.Done())
	shared.KubeSharedInformerFactory.Start(ctx.Done())
	shared.SharedInformerFactory.WaitForCacheSync(ctx.Done())
	shared.KubeSharedInformerFactory.WaitForCacheSync(ctx.Done())
	klog.InfoS("Caches are synced", "controllers", len(controller.Known()))
	return group.Wait()
}
