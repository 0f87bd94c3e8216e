package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"

	"metering.dev/dedup/hack/internal/traffic"
)

const streamsSource = "hack/bench/streams/Deduplicate.java"

func (b *bench) findStreams(ctx context.Context) (err error) {
	b.streamsJars, err = install(ctx, "kafka-streams")
	if err != nil {
		return err
	}
	fmt.Printf("- library: %s\n", filepath.Base(b.streamsJars))
	_, err = find(ctx, "javac", "--version")
	return err
}

// streamsDrainer compiles the Kafka Streams application, and makes a contender of it.
func (b *bench) streamsDrainer(ctx context.Context, input string, want outcome) (contender, error) {
	classes := b.path("classes")
	classPath := classes + ":" + filepath.Join(b.streamsJars, "*")
	compile := exec.CommandContext(ctx, "javac", "-cp", classPath, "-d", classes, streamsSource) //nolint:gosec // The paths are the benchmark's own.
	if output, err := compile.CombinedOutput(); err != nil {
		return contender{}, fmt.Errorf("%s: %w\n%s", compile, err, output)
	}
	launch := func(ctx context.Context, f traffic.Flow, state string) (server, error) {
		cmd := exec.CommandContext(ctx, "java", //nolint:gosec // The paths are the benchmark's own.
			"-Xms1g", "-Xmx1g", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages",
			// A killed process leaves RocksDB's library and Java's own files in the temporary directory.
			"-Djava.io.tmpdir="+b.dir, "-XX:-UsePerfData",
			"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classPath,
			"Deduplicate", f.Broker.Addr, f.Group, state, f.Input, f.Output, f.Errors)
		return startPeer(cmd)
	}
	return b.drainer(ctx, "Kafka Streams", traffic.Flow{Input: input, RepartitionSuffix: "-by-id-repartition"}, want, launch), nil
}
