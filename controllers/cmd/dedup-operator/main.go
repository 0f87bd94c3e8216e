// Command dedup-operator runs the Deduplicators of a Kubernetes cluster.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"metering.dev/dedup/controllers"
)

// version is set by the linker.
var version = "dev"

func main() {
	var opts controllers.Options
	flag.StringVar(&opts.EngineImage, "engine-image", "", "the `image` that meters run (required)")
	flag.StringVar((*string)(&opts.EnginePullPolicy), "engine-pull-policy", string(corev1.PullIfNotPresent), "the pull `policy` of that image")
	flag.StringVar(&opts.OperatorImage, "operator-image", "", "the `image` that this operator runs from, if it is not the engine's")
	flag.IntVar(&opts.MaxConcurrentUpgrades, "max-concurrent-upgrades", 3, "the `number` of meters that restart at a time when the engine's image changes")
	flag.Func("namespaces", "comma-separated `namespaces` to watch for Deduplicators (default all)", func(list string) error {
		opts.Namespaces = append(opts.Namespaces, strings.Split(list, ",")...)
		return checkNamespaces(opts.Namespaces)
	})
	flag.StringVar(&opts.LeaseNamespace, "lease-namespace", "", "the `namespace` in which replicas elect a leader; without it there is no election")
	flag.StringVar(&opts.HealthAddress, "health-address", ":8081", "the `address` of /healthz and /readyz, or 0 for none")
	flag.StringVar(&opts.MetricsAddress, "metrics-address", "0", "the `address` of /metrics, or 0 for none")
	showVersion := flag.Bool("version", false, "print the version")
	flag.Parse()

	if *showVersion {
		fmt.Println("dedup-operator", version)
		return
	}
	if err := checkUsage(opts); err != nil {
		fmt.Fprintln(os.Stderr, "dedup-operator:", err)
		os.Exit(2)
	}

	logger := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, nil))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	logger.Info("Starting", "version", version, "engineImage", opts.EngineImage)

	cluster, err := config.GetConfig()
	if err == nil {
		err = controllers.Run(signals.SetupSignalHandler(), cluster, opts)
	}
	if err != nil {
		logger.Error(err, "Stopped")
		os.Exit(1)
	}
}

func checkUsage(opts controllers.Options) error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case opts.EngineImage == "":
		return errors.New("--engine-image is required")
	case !slices.Contains([]corev1.PullPolicy{corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever}, opts.EnginePullPolicy):
		return errors.New("--engine-pull-policy must be Always, IfNotPresent or Never")
	case opts.MaxConcurrentUpgrades < 1:
		return errors.New("--max-concurrent-upgrades must be at least 1")
	default:
		return nil
	}
}

// checkNamespaces refuses an empty name too, which would mean all namespaces.
func checkNamespaces(names []string) error {
	for _, name := range names {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("%q is not a valid namespace name", name)
		}
	}
	return nil
}
