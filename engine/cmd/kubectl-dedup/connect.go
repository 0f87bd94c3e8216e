package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/internal/admincli"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/internal/tokenset"
	"metering.dev/dedup/engine/manifest"
)

// plugin holds the command line that selects a meter, and what has been found for it.
type plugin struct {
	name, kubeconfig                          string
	overrides                                 clientcmd.ConfigOverrides
	tokenName, tokenSecret, tokenFile, caFile string

	cluster *cluster
	meter   v1alpha1.Deduplicator
	// tokenOrigin says which token was used.
	tokenOrigin string
}

func (p *plugin) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	names.ContextOverrideFlags.Namespace.Description = "the meter's `NAMESPACE`, instead of the context's"
	names.CurrentContext.Description = "the kubeconfig `CONTEXT` to use"
	clientcmd.BindOverrideFlags(&p.overrides, flags, names)
	// kubectl's other flags work too, but would fill each command's help.
	flags.VisitAll(func(f *pflag.Flag) { f.Hidden = f.Name != "namespace" && f.Name != "context" })
	flags.StringVar(&p.kubeconfig, "kubeconfig", "", "the kubeconfig `FILE` to use")
	flags.StringVar(&p.tokenName, "token-name", "", "use the token with this `KEY` in its Secret, such as read.support or adminToken")
	flags.StringVar(&p.tokenSecret, "token-secret", "", "take the token from this `SECRET`, instead of the meter's own")
	flags.StringVar(&p.tokenFile, "token-file", "", "take the token from this `FILE`, instead of a Secret")
	flags.StringVar(&p.caFile, "ca-file", "", "trust only the CA certificates in this PEM `FILE` for the meter")
	root.MarkFlagsMutuallyExclusive("token-file", "token-name")
	root.MarkFlagsMutuallyExclusive("token-file", "token-secret")
}

// args returns the flags with which another command reaches the same meter. It leaves out those that hold a secret.
func (p *plugin) args(cmd *cobra.Command) (args []string) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if cmd.Root().PersistentFlags().Lookup(f.Name) == nil || slices.Contains([]string{"token", "password", "proxy-url"}, f.Name) {
			return
		}
		values := []string{f.Value.String()}
		if list, isList := f.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			args = append(args, "--"+f.Name+"="+value)
		}
	})
	return args
}

// find reads the Deduplicator.
func (p *plugin) find(cmd *cobra.Command) ([]byte, error) {
	timeout, err := admincli.Timeout(cmd)
	if err != nil {
		return nil, err
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = p.kubeconfig
	p.cluster, err = openCluster(clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &p.overrides), timeout)
	if err != nil {
		return nil, err
	}
	object, err := get(cmd.Context(), p.cluster, deduplicators, p.name, &p.meter)
	if errors.Is(err, errNotFound) {
		return nil, fmt.Errorf("%w: see \"kubectl get dedup --all-namespaces\", and check --namespace and --context", err)
	}
	return object, err
}

func (p *plugin) connect(cmd *cobra.Command, needs tokenset.Role) (meter admincli.Meter, err error) {
	ctx := cmd.Context()
	if p.cluster == nil {
		if _, err := p.find(cmd); err != nil {
			return meter, err
		}
	}
	if err := checkHasAPI(&p.meter); err != nil {
		return meter, cli.Refuse(err)
	}
	tunnel, err := openTunnel(ctx, p.cluster, &p.meter)
	if err != nil {
		return meter, err
	}
	token, err := p.token(cmd, needs)
	if err != nil {
		return meter, err
	}
	// Nothing resolves this name. It is the one that a certificate must have.
	scheme, host := "http://", p.name+"."+p.cluster.namespace+".svc"
	transport := &http.Transport{
		DialContext:     func(ctx context.Context, _, _ string) (net.Conn, error) { return tunnel.dial(ctx) },
		IdleConnTimeout: time.Minute,
	}
	context.AfterFunc(ctx, transport.CloseIdleConnections)
	if httpOf(&p.meter).TLSSecretName != "" {
		roots, err := p.roots(ctx)
		if err != nil {
			return meter, err
		}
		scheme, transport.TLSClientConfig = "https://", &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	return admincli.Meter{
		Client: client.Client{URL: scheme + net.JoinHostPort(host, apiPort), Token: token, HTTP: &http.Client{Transport: transport, Timeout: 2 * time.Minute}},
		Name:   p.name, Args: p.args(cmd), Files: []string{p.tokenFile, p.caFile},
	}, nil
}

func httpOf(d *v1alpha1.Deduplicator) *v1alpha1.HTTP {
	return cmp.Or(cmp.Or(d.Spec.Streaming, &v1alpha1.Streaming{}).HTTP, &v1alpha1.HTTP{})
}

func checkHasAPI(d *v1alpha1.Deduplicator) error {
	replicas := cmp.Or(d.Spec.Streaming, &v1alpha1.Streaming{}).Replicas
	switch {
	case d.Spec.Mode == v1alpha1.ModeBatch:
		return fmt.Errorf("%s is a batch meter, so %w: \"kubectl dedup status %[1]s\" lists its runs, whose results are in the files that spec.batch names", d.Name, admincli.ErrNoAPI)
	case manifest.KafkaOf(d.Spec) != nil && d.Spec.Streaming.HTTP == nil:
		return fmt.Errorf("%s is a Kafka meter without spec.streaming.http, so %w: add \"http: {}\" there, or read its topics", d.Name, admincli.ErrNoAPI)
	case d.Spec.Suspend:
		return fmt.Errorf("%s is suspended, so it has no pod: set spec.suspend to false", d.Name)
	case replicas != nil && *replicas == 0:
		return fmt.Errorf("%s is scaled to 0, so it has no pod: raise spec.streaming.replicas", d.Name)
	default:
		return nil
	}
}

// roots returns the certificates to trust. The meter's own is among them, since its Secret may have no ca.crt.
func (p *plugin) roots(ctx context.Context) (*x509.CertPool, error) {
	if p.caFile != "" {
		return cli.ReadCA(p.caFile)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	for _, name := range []string{p.tokenSecret, string(httpOf(&p.meter).TLSSecretName)} {
		data, err := p.cluster.secret(ctx, name)
		if err != nil && !isDenied(err) {
			return nil, err
		}
		roots.AppendCertsFromPEM(data["ca.crt"])
		roots.AppendCertsFromPEM(data["tls.crt"])
	}
	return roots, nil
}
