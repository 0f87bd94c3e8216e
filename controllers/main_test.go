package controllers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
)

// The tests share one API server and one operator, which has the rights in
// config/rbac and no others. There is no kubelet and no other controller, so
// the tests write the status of pods and workloads themselves.
var (
	admin          client.Client
	operatorConfig *rest.Config
	testImage      = resources.Image{Name: "dedup:test", PullPolicy: corev1.PullNever}
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
	if err := withOperator(func() { m.Run() }); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withOperator(runTests func()) (err error) {
	env := &envtest.Environment{
		CRDDirectoryPaths:     []string{"../config/crd"},
		ErrorIfCRDPathMissing: true,
		UseExistingCluster:    new(false),
	}
	// With this plugin, which OpenShift has on, a change of owner needs the right to delete.
	env.ControlPlane.GetAPIServer().Configure().Append("enable-admission-plugins", "OwnerReferencesPermissionEnforcement")
	config, err := env.Start()
	if err != nil {
		return errors.Join(fmt.Errorf(`starting the API server, which "make test" installs: %w`, err), env.Stop())
	}
	defer func() { err = errors.Join(err, env.Stop()) }()

	if err := v1alpha1.AddToScheme(scheme.Scheme); err != nil {
		return err
	}
	if admin, err = client.New(config, client.Options{FieldValidation: metav1.FieldValidationStrict}); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	for _, path := range []string{"manager/namespace.yaml", "rbac/role.yaml", "rbac/account.yaml"} {
		if err := install(ctx, "../config/"+path); err != nil {
			return err
		}
	}
	operator, err := env.AddUser(envtest.User{Name: "system:serviceaccount:dedup-system:dedup-operator"}, config)
	if err != nil {
		return err
	}
	operatorConfig = operator.Config()

	stopped := make(chan error)
	go func() {
		stopped <- Run(ctx, operatorConfig, Options{
			EngineImage:      testImage.Name,
			EnginePullPolicy: testImage.PullPolicy,
			LeaseNamespace:   "dedup-system",
			HealthAddress:    "0",
			MetricsAddress:   "0",
		})
	}()
	runTests()
	stop()
	return <-stopped
}

func install(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	for decoder := yaml.NewYAMLToJSONDecoder(file); ; {
		var o unstructured.Unstructured
		if err := decoder.Decode(&o); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if err := admin.Create(ctx, &o); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
}
