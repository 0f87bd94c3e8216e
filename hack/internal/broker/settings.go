package broker

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"metering.dev/dedup/hack/internal/port"
)

const settingsFile = "server.properties"

// Small internal topics and indexes make for a quick start, and a short session for a quick failover.
const commonSettings = `process.roles=broker,controller
node.id=1
log.dirs=data
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAINTEXT
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=2
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=2
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
log.cleaner.dedupe.buffer.size=16777216
log.index.size.max.bytes=1048576
broker.heartbeat.interval.ms=500
`

type listener struct {
	name, protocol string
	addr           *string
}

// configure chooses the ports, and writes the broker's settings.
func (b *Broker) configure() error {
	ip := cmp.Or(b.options.IP, "127.0.0.1")
	settings := commonSettings
	var controller string
	listeners := []listener{{"CONTROLLER", "PLAINTEXT", &controller}, {"PLAINTEXT", "PLAINTEXT", &b.Addr}}
	if b.options.Secure {
		if err := b.Secure.issue(b.dir, ip); err != nil {
			return err
		}
		settings += secureSettings
		listeners = append(listeners, b.Secure.listeners()...)
	}
	var addresses, protocols []string
	for _, l := range listeners {
		address, err := port.Reserve(ip)
		if err != nil {
			return err
		}
		*l.addr = address.String()
		addresses = append(addresses, l.name+"://"+*l.addr)
		protocols = append(protocols, l.name+":"+l.protocol)
	}
	settings += fmt.Sprintf("controller.quorum.voters=1@%s\nlisteners=%s\nlistener.security.protocol.map=%s\n",
		controller, strings.Join(addresses, ","), strings.Join(protocols, ","))
	return os.WriteFile(filepath.Join(b.dir, settingsFile), []byte(settings), 0o600)
}
