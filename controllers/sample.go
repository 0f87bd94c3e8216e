package controllers

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/types"

	"metering.dev/dedup/api/v1alpha1"
)

// A sample is the result of one scrape of an engine.
type sample struct {
	warnings  []warning
	counts    *podCounts      // nil unless the engine has answered
	snapshots *snapshotSample // likewise
	tokens    podTokens       // nil unless the engine has named tokens
	// previousKeysExpire is zero unless the engine looks up the keys of a previous rule.
	previousKeysExpire time.Time

	// Only a Kafka engine sets these.
	kafka       *v1alpha1.KafkaStatus
	whyNotReady string
	catchingUp  bool // it is connected, and no partition is failing

	// Only a pod that is ready before it has caught up has these: which pod answered, and when.
	pod types.UID
	at  time.Time
}

// sampleEngine reads the metrics of the engine at url. Unless the engine is known to be
// ready, it also asks for the reason why it is not.
func sampleEngine(ctx context.Context, url string, isReady bool) (sample, error) {
	g, err := scrape(ctx, url)
	if err != nil {
		return sample{}, err
	}
	s := sample{warnings: warningsFrom(g), counts: countsFrom(g), snapshots: snapshotsFrom(g), tokens: tokensFrom(g)}
	s.previousKeysExpire = previousKeysExpiry(g)
	const partitions = "dedup_kafka_partitions"
	isConnected := g.highest("dedup_kafka_connected") > 0
	// A replica outside its consumer group does not know its lag, and must not report
	// zero.
	if isConnected || g.sum(partitions) > 0 {
		s.kafka = &v1alpha1.KafkaStatus{
			Partitions:      g.sum(partitions),
			LagMessages:     g.sum("dedup_kafka_lag_messages"),
			LagSeconds:      int64(g.highest("dedup_kafka_lag_seconds")),
			CatchUpMessages: g.sum("dedup_kafka_catch_up_messages"),
		}
		s.catchingUp = g[partitions]["catching_up"] > 0 && g[partitions]["failing"] == 0 && isConnected
	}
	if !isReady {
		s.whyNotReady, err = whyNotReady(ctx, url)
	}
	return s, err
}

// whyNotReady returns "" for an engine that is ready.
func whyNotReady(ctx context.Context, url string) (string, error) {
	var problem struct {
		Detail string `json:"detail"`
	}
	err := httpGet(ctx, url+"/readyz", func(status int, body io.Reader) error {
		if status == http.StatusOK {
			return nil
		}
		err := json.NewDecoder(body).Decode(&problem)
		problem.Detail = cmp.Or(problem.Detail, fmt.Sprint("/readyz returned HTTP status ", status))
		return err
	})
	return truncate(problem.Detail, maxEventMessage), err
}

// gauges hold each gauge and counter under its name and the values of its labels.
type gauges map[string]map[string]float64

func (g gauges) highest(name string) (highest float64) {
	for _, value := range g[name] {
		highest = max(highest, value)
	}
	return highest
}

func (g gauges) sum(name string) (sum int64) {
	for _, value := range g[name] {
		sum += int64(value)
	}
	return sum
}

func scrape(ctx context.Context, url string) (gauges, error) {
	g := gauges{}
	return g, httpGet(ctx, url+"/metrics", func(status int, body io.Reader) error {
		if status != http.StatusOK {
			return fmt.Errorf("unexpected HTTP status %d", status)
		}
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(body)
		for name, family := range families {
			g[name] = map[string]float64{}
			for _, series := range family.GetMetric() {
				var labels []string
				for _, label := range series.GetLabel() {
					labels = append(labels, label.GetValue())
				}
				g[name][strings.Join(labels, ",")] = cmp.Or(series.GetGauge().GetValue(), series.GetCounter().GetValue())
			}
		}
		return err
	})
}

// podTransport follows no redirect and uses no proxy.
var podTransport = &http.Transport{
	DisableKeepAlives: true,
	TLSClientConfig:   &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // As for a probe: no certificate names a pod's address, and no secret is sent.
}

func httpGet(ctx context.Context, url string, decode func(status int, body io.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := podTransport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := decode(response.StatusCode, io.LimitReader(response.Body, 4<<20)); err != nil {
		return fmt.Errorf("reading %s: %w", url, err)
	}
	return nil
}
