package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"metering.dev/dedup/engine/internal/backoff"
)

// patience bounds each exchange with the brokers, a whole transaction included. It is less
// than the 30 seconds that Kubernetes gives a pod to stop.
const patience = 20 * time.Second

// connect returns a client with the settings that all of a meter's share.
func (m *Meter) connect(own ...kgo.Opt) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(m.config.Brokers...), kgo.Dialer(m.dialer.dial), kgo.ClientID("dedup"), kgo.DisableClientMetrics(),
		// A client finds a new leader only when it tries again, so it does so often. Timeouts end the retries.
		kgo.MetadataMinAge(250 * time.Millisecond), kgo.RetryBackoffFn(retryDelay), kgo.RequestRetries(math.MaxInt32),
	}
	if name := m.config.Security.Mechanism; name != "" {
		mechanism, err := m.credentials.mechanism(name)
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
	open := m.credentials.dial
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
