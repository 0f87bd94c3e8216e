package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"

	"golang.org/x/sync/errgroup"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/memory"
	"metering.dev/dedup/engine/kafka"
	"metering.dev/dedup/engine/manifest"
	"metering.dev/dedup/engine/server"
	"metering.dev/dedup/engine/window"
)

// kafkaConfig combines the manifest's settings with the files that replace its Secrets.
func (f serveFlags) kafkaConfig(d *v1alpha1.Deduplicator) (config kafka.Config, err error) {
	settings := d.Spec.Streaming.Kafka
	internal := cmp.Or(settings.InternalTopics, &v1alpha1.InternalTopics{})
	config = kafka.Config{
		InputTopic: string(settings.InputTopic), OutputTopic: string(settings.OutputTopic), ErrorTopic: string(settings.ErrorTopic),
		Group: manifest.ConsumerGroup(d), StartAtLatest: settings.StartFrom == v1alpha1.StartFromLatest, PartitionedByKey: settings.PartitionedByKey,
		Partitions: *cmp.Or(internal.Partitions, new(int32)), Security: f.kafka.security(settings),
		ReplicationFactor: int16(*cmp.Or(internal.ReplicationFactor, new(int32))), //nolint:gosec // Validation has bounded it.
		ImportKeys:        settings.ImportKeys, LeaveGroup: f.isLeavingGroup,
	}
	for _, broker := range settings.Brokers {
		config.Brokers = append(config.Brokers, string(broker))
	}
	if settings.SessionTimeout != "" {
		config.SessionTimeout, err = window.ParseDuration(string(settings.SessionTimeout))
		if err != nil {
			return config, err
		}
	}
	if registry := settings.SchemaRegistry; registry != nil {
		config.SchemaRegistry = kafka.SchemaRegistry{
			URL: registry.URL, CredentialsDir: f.kafka.registryDir, CAFile: f.kafka.registryCAFile, DecodeKeys: *cmp.Or(registry.DecodeKeys, new(bool)),
		}
	}

	switch {
	case d.Name == "" && settings.ConsumerGroup == "":
		err = errors.New("the consumer group is named after the meter: write metadata.name, or spec.streaming.kafka.consumerGroup")
	case f.previous != "":
		err = errors.New("--previous has no effect on a Kafka meter: remove it")
	case d.Spec.Streaming.HTTP == nil && (f.server.TokenFile != "" || f.server.AdminTokenFile != "" || f.server.TokensDir != "" || f.advertise != "" || f.output != outputFlags{}):
		err = errors.New("--token-file, --admin-token-file, --tokens-dir, --advertise-address, --output-headers-dir and --oauth2-dir have no effect on a meter that reads from Kafka " +
			"and has no spec.streaming.http: remove them")
	default:
		err = f.kafka.check(settings)
	}
	return config, cmp.Or(err, config.Security.Check())
}

// checkAdvertised makes sure that the other replicas can be told where this one is.
func (f serveFlags) checkAdvertised(listening *net.TCPAddr) error {
	if f.advertise == "" {
		if listening.IP == nil || listening.IP.IsUnspecified() {
			return fmt.Errorf("--listen %s names no host at which the other replicas can reach this one: add --advertise-address HOST:PORT", f.listen)
		}
		return nil
	}
	host, port, splitErr := net.SplitHostPort(f.advertise)
	number, err := strconv.ParseUint(port, 10, 16)
	if splitErr != nil || err != nil || number == 0 || host == "" || net.ParseIP(host).IsUnspecified() {
		return fmt.Errorf("--advertise-address is %q: write the host and port at which the other replicas reach this one, as in 10.0.0.5:8080", f.advertise)
	}
	return nil
}

// advertised removes the brackets around an IPv4 address, which a pod template cannot leave out.
func (f serveFlags) advertised(listener net.Listener) string {
	host, port, _ := net.SplitHostPort(cmp.Or(f.advertise, listener.Addr().String())) // It has been checked.
	return net.JoinHostPort(host, port)
}

func (f serveFlags) serveKafka(ctx context.Context, d *v1alpha1.Deduplicator, rule engine.Rule, address *net.TCPAddr, log *slog.Logger) (err error) {
	config, err := f.kafkaConfig(d)
	api := d.Spec.Streaming.HTTP
	if err == nil && api != nil {
		err = cmp.Or(f.checkHTTP(api, address), f.checkAdvertised(address))
	}
	if err != nil {
		return usageError{err}
	}
	plan, noLimit := planMemory()
	defer limitServerMemory(ctx, plan, memory.KafkaGrowthPercent, log)()
	config.Log, config.MemoryLimit, f.server.MemoryLimit = log, plan.Limit, plan.Limit
	// The meter must know the port, which the kernel may choose.
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	closeAPIPort, err := f.listenForAPI(&f.server)
	if err != nil {
		return err
	}
	defer closeAPIPort()
	budget := log.With("fetchBytes", plan.FetchBytes, "messageBytes", plan.MessageBytes)
	if api != nil {
		budget = withRequestLimits(budget, plan)
		config.HTTP = &kafka.HTTP{
			AcceptRecords: *cmp.Or(api.AcceptRecords, new(true)), Concurrency: concurrencyOf(api.Output),
			Address: f.advertised(listener), TLS: f.server.CertFile != "",
		}
		if api.Output != nil {
			config.HTTP.Receiver, f.server.Metrics = f.output.receiver(api.Output, log)
		}
	}
	meter, err := kafka.Open(f.state, rule, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, meter.Close()) }()
	logMemory(budget, plan, noLimit)
	log.Info("listening", "address", listener.Addr().String(), "window", rule.Window.String(), "group", config.Group)
	f.logAPIWarnings(d.Spec, log)
	for _, warning := range manifest.KafkaWarnings(d.Spec) {
		log.Warn(warning.Message)
	}

	// The partitions work until the last request has its response.
	running, stopRunning := context.WithCancel(context.WithoutCancel(ctx))
	defer stopRunning()
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return meter.Run(running) })
	both.Go(func() error {
		defer stopRunning()
		return f.kafkaServer(meter).Serve(ctx, listener)
	})
	return both.Wait()
}

func (f serveFlags) kafkaServer(meter *kafka.Meter) *server.Server {
	if front := meter.Front(); front != nil {
		return server.NewReplica(front, f.server)
	}
	return server.NewMonitor(meter, f.server)
}
