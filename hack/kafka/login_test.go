//go:build kafka

package kafka

import (
	"os"
	"path/filepath"
	"testing"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/hack/internal/broker"
	"metering.dev/dedup/hack/internal/traffic"
)

func TestAPrivateAuthority(t *testing.T) {
	t.Parallel()
	m := newMeter(t, traffic.Flow{Partitions: 1})
	m.kafka.Brokers, m.kafka.TLS = []v1alpha1.Broker{v1alpha1.Broker(m.Broker.Secure.TLS)}, &v1alpha1.KafkaTLS{}
	m.start(t.TempDir()).refuses(2, "certificate", "trust")
	m.useTLS(m.Broker.Secure.TLS)
	m.works()
}

func TestAClientCertificate(t *testing.T) {
	t.Parallel()
	m := newMeter(t, traffic.Flow{Partitions: 1})
	m.useTLS(m.Broker.Secure.MutualTLS)
	m.start(t.TempDir()).refuses(2, "certificate")
	m.kafka.TLS.CertSecretName = "client"
	m.flags = append(m.flags, "--kafka-cert-file", m.Broker.Secure.CertFile, "--kafka-key-file", m.Broker.Secure.KeyFile)
	m.works()
}

func TestPasswords(t *testing.T) {
	t.Parallel()
	must(t, startShared())
	must(t, shared.AddUser(t.Context(), broker.User, broker.Password))
	for _, mechanism := range []v1alpha1.SASLMechanism{v1alpha1.SASLPlain, v1alpha1.SASLScramSHA256, v1alpha1.SASLScramSHA512} {
		t.Run(string(mechanism), func(t *testing.T) {
			t.Parallel()
			m := newMeter(t, traffic.Flow{Partitions: 1})
			m.logIn(mechanism, broker.User, "mistyped")
			m.start(t.TempDir()).refuses(2, "password")
			m.logIn(mechanism, broker.User, broker.Password)
			m.works()
		})
	}
}

func (m *meter) useTLS(listener string) {
	m.kafka.Brokers, m.kafka.TLS = []v1alpha1.Broker{v1alpha1.Broker(listener)}, &v1alpha1.KafkaTLS{CASecretName: "authority"}
	m.flags = []string{"--kafka-ca-file", m.Broker.Secure.CAFile}
}

func (m *meter) logIn(mechanism v1alpha1.SASLMechanism, user, password string) {
	m.useTLS(m.Broker.Secure.SASL)
	m.kafka.SASL = &v1alpha1.KafkaSASL{Mechanism: mechanism, SecretName: "login"}
	for name, text := range map[string]string{"username": user, "password": password} {
		path := filepath.Join(m.TempDir(), name)
		m.must(os.WriteFile(path, []byte(text), 0o600))
		m.flags = append(m.flags, "--kafka-"+name+"-file", path)
	}
}
