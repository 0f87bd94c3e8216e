package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // As in kubectl.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/internal/cli"
)

var (
	deduplicators = v1alpha1.GroupVersion.WithResource("deduplicators")
	pods          = corev1.SchemeGroupVersion.WithResource("pods")
	secrets       = corev1.SchemeGroupVersion.WithResource("secrets")
)

var (
	errNotFound  = errors.New("not found")
	errForbidden = errors.New("ask an admin of the cluster for the RBAC rule")
)

// isDenied reports whether an object is missing or closed to this user, so that another may be tried.
func isDenied(err error) bool { return errors.Is(err, errNotFound) || errors.Is(err, errForbidden) }

// cluster reads the objects of one namespace. It gets each by name, so that a Role can be limited to one meter.
type cluster struct {
	config    *rest.Config
	api       *rest.RESTClient
	namespace string
	// timeout limits each request.
	timeout time.Duration
}

func openCluster(kubeconfig clientcmd.ClientConfig, timeout time.Duration) (*cluster, error) {
	config, err := kubeconfig.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("no cluster is configured: set KUBECONFIG, --kubeconfig or --context")
	}
	if err != nil {
		return nil, cli.Refuse(err)
	}
	c := &cluster{config: config, timeout: cmp.Or(config.Timeout, timeout)}
	c.namespace, _, err = kubeconfig.Namespace()
	if err != nil {
		return nil, cli.Refuse(err)
	}
	// The typed clients would link every API group.
	generic := dynamic.ConfigFor(config)
	generic.GroupVersion, generic.ContentType, generic.AcceptContentTypes = nil, "application/json", "application/json"
	generic.Timeout, generic.QPS = 0, -1
	c.api, err = rest.UnversionedRESTClientFor(generic)
	return c, err
}

func (c *cluster) request(resource schema.GroupVersionResource, name string) *rest.Request {
	prefix := "/apis"
	if resource.Group == "" {
		prefix = "/api"
	}
	return c.api.Get().AbsPath(prefix, resource.Group, resource.Version).Namespace(c.namespace).Resource(resource.Resource).Name(name)
}

// get decodes an object, and also returns its JSON.
func get[T v1alpha1.Deduplicator | corev1.Pod | corev1.Secret](ctx context.Context, c *cluster, resource schema.GroupVersionResource, name string, into *T) ([]byte, error) {
	timeout := c.timeout
	if c.config.ExecProvider != nil {
		timeout += signInTime
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result := c.request(resource, name).Do(ctx)
	object, _ := result.Raw() // Error has the API server's own message.
	switch err := result.Error(); {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%s %q in the namespace %q: %w", resource.Resource, name, c.namespace, errNotFound)
	case err != nil:
		return nil, explainRefusal(err)
	default:
		return object, json.Unmarshal(object, into)
	}
}

// signInTime is for a kubeconfig's credential plugin, which may wait for a person in the middle of a request.
const signInTime = 5 * time.Minute

func explainRefusal(err error) error {
	switch {
	// The dialer of a port-forward keeps only the text of a refusal.
	case apierrors.IsForbidden(err), strings.Contains(err.Error(), `" is forbidden: `):
		return fmt.Errorf("%w: %w", err, errForbidden)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster does not accept your credentials, so sign in to it again: %w", err)
	default:
		return err
	}
}

// secret returns a Secret's data, or nothing for an empty name.
func (c *cluster) secret(ctx context.Context, name string) (map[string][]byte, error) {
	if name == "" {
		return nil, nil
	}
	var secret corev1.Secret
	_, err := get(ctx, c, secrets, name, &secret)
	return secret.Data, err
}
