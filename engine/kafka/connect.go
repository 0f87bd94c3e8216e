package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"metering.dev/dedup/engine/internal/backoff"
)

// patience bounds each exchange with the brokers, a whole transaction included. It is less
// than the 30 seconds that Kubernetes gives a pod to stop.
const patience = 20 * time.Second

// Security says how to connect. Its files are read again for each connection.
type Security struct {
	TLS bool
	// CAFile replaces the system's authorities. CertFile and KeyFile are the client's. All are PEM.
	CAFile, CertFile, KeyFile string
	// Mechanism is PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, or empty for no SASL.
	Mechanism                  string
	UsernameFile, PasswordFile string
}

// Check reports a file that could not be used as things stand.
func (s Security) Check() error {
	_, err := s.tlsConfig()
	if err == nil && s.Mechanism != "" {
		_, _, err = s.credentials()
	}
	return err
}

func (s Security) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.CAFile != "" {
		authorities, err := os.ReadFile(s.CAFile)
		if err != nil {
			return nil, misconfigured("reading the brokers' authority: %v", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, misconfigured("%s holds no PEM certificate", s.CAFile)
		}
	}
	if s.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
		if err != nil {
			return nil, misconfigured("reading the client certificate: %v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (s Security) dial(ctx context.Context, network, address string) (net.Conn, error) {
	tcp := &net.Dialer{Timeout: patience / 2}
	if !s.TLS {
		return tcp.DialContext(ctx, network, address)
	}
	config, err := s.tlsConfig()
	if err != nil {
		return nil, err
	}
	return (&tls.Dialer{NetDialer: tcp, Config: config}).DialContext(ctx, network, address)
}

func (s Security) credentials() (username, password string, err error) {
	if username, err = readCredential("username", s.UsernameFile); err == nil {
		password, err = readCredential("password", s.PasswordFile)
	}
	return username, password, err
}

// readCredential leaves out the line end that editors and echo add.
func readCredential(what, path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", misconfigured("reading the SASL %s: %v", what, err)
	}
	text := strings.TrimRight(strings.TrimPrefix(string(data), "\ufeff"), "\r\n")
	if text == "" {
		return "", misconfigured("the SASL %s in %s is empty", what, path)
	}
	return text, nil
}

func (s Security) mechanism() (sasl.Mechanism, error) {
	hashed := func(context.Context) (auth scram.Auth, err error) {
		auth.User, auth.Pass, err = s.credentials()
		return auth, err
	}
	switch s.Mechanism {
	case "PLAIN":
		return plain.Plain(func(context.Context) (auth plain.Auth, err error) {
			auth.User, auth.Pass, err = s.credentials()
			return auth, err
		}), nil
	case "SCRAM-SHA-256":
		return scram.Sha256(hashed), nil
	case "SCRAM-SHA-512":
		return scram.Sha512(hashed), nil
	default:
		return nil, errors.New("the SASL mechanism must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512")
	}
}

// connect returns a client with the settings that all of a meter's share.
func (m *Meter) connect(own ...kgo.Opt) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(m.config.Brokers...), kgo.Dialer(m.dialer.dial), kgo.ClientID("dedup"), kgo.DisableClientMetrics(),
		// A client finds a new leader only when it tries again, so it does so often. Timeouts end the retries.
		kgo.MetadataMinAge(250 * time.Millisecond), kgo.RetryBackoffFn(retryDelay), kgo.RequestRetries(math.MaxInt32),
	}
	if security := m.config.Security; security.Mechanism != "" {
		mechanism, err := security.mechanism()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	client, err := kgo.NewClient(append(options, own...)...)
	if err != nil {
		return nil, fmt.Errorf("making a Kafka client: %w", err)
	}
	return client, nil
}

// retryDelay grows from a quarter of a second to about one.
func retryDelay(failures int) time.Duration { return backoff.Delay(min(failures, 3)+2, nil) }

func (m *Meter) newDialer() *dialer {
	open := m.config.Security.dial
	return &dialer{
		open: open, seeds: m.config.Brokers, log: m.config.Log, endpoints: map[string]*endpoint{},
		newProber: func(address string) (*kgo.Client, error) {
			return m.connect(kgo.SeedBrokers(address), kgo.Dialer(open))
		},
	}
}

// liveBrokers returns the seeds for a short-lived client: the brokers that the cluster has now, of which
// the configured ones may be none. Asking also makes the admin client drop a coordinator that has left.
func (m *Meter) liveBrokers(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // Nil would ask for all.
	response, err := request.RequestWith(ctx, m.admin)
	if err != nil {
		return nil, fmt.Errorf("listing the brokers: %w", err)
	}
	var addresses []string
	for _, broker := range response.Brokers {
		addresses = append(addresses, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))))
	}
	if len(addresses) == 0 {
		return nil, errors.New("the cluster lists no brokers")
	}
	return m.dialer.withoutHung(addresses), nil
}

// connectReader returns a client that reads only what is committed, and fails rather than
// skip or repeat. It delivers transactions' markers too, or a partition's end would never be seen.
func (m *Meter) connectReader(fetchBytes int64, own ...kgo.Opt) (*kgo.Client, error) {
	bytes := int32(fetchBytes) //nolint:gosec // No plan has more than a few MiB.
	return m.connect(append(own, kgo.MaxDecompressBatchBytes(m.plan.LargestBatch()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(bytes), kgo.FetchMaxPartitionBytes(bytes), kgo.FetchMaxWait(m.config.pace.fetchWait))...)
}
