package controllers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/controllers/internal/resources"
	"metering.dev/dedup/engine/manifest"
)

// maxTokenStatuses keeps the status far below the size limit of an object.
const maxTokenStatuses = 1000

// podTokens has the tokens that an engine accepts, each with the minute of its last use in Unix seconds, or 0.
type podTokens map[string]int64

// tokensFrom returns nil unless the engine has named tokens. It rounds the times down, so that the
// replicas of a busy meter do not each cause a write of the status.
func tokensFrom(g gauges) podTokens {
	if _, hasNamed := g["dedup_credential_usable"]["named_tokens"]; !hasNamed {
		return nil
	}
	tokens := podTokens{}
	for name, lastUsed := range g["dedup_token_last_used_timestamp_seconds"] {
		if manifest.IsTokenName(name) {
			tokens[name] = int64(lastUsed) / 60 * 60
		}
	}
	return tokens
}

// updateTokens compares the tokens in the Secrets with those that the pods accept. A bad key is only a
// warning: the engine ignores it, so it must not block the meter's other changes.
func (m *meter) updateTokens(ctx context.Context, pods podsByName) error {
	if resources.HTTP(m.d).NamedTokensSecretName == "" {
		m.d.Status.Tokens = nil
		return nil
	}
	valid, problems, err := m.readTokens(ctx)
	if err != nil {
		return err
	}
	if len(problems) > 0 {
		m.warnings = append(m.warnings, warning{"TokensIgnored", fmt.Sprintf("some tokens are ignored, so correct or remove these keys of Secret %s: %s",
			resources.HTTP(m.d).NamedTokensSecretName, strings.Join(problems, "; "))})
	}
	var samples []podTokens
	for name, pod := range pods {
		// A pod that starts later reads the Secret as it is then.
		if engineStatus(pod).State.Running == nil {
			continue
		}
		latest, seen := m.lookUp(name)
		if !seen {
			// An operator that has just started must not call every token Pending for a moment.
			return nil
		}
		samples = append(samples, latest.tokens)
	}
	m.d.Status.Tokens = tokenStatuses(valid, samples, m.d.Status.Tokens)
	return nil
}

// readTokens takes a missing Secret as empty. [meter.ensureSecrets] reports it.
func (m *meter) readTokens(ctx context.Context) (valid, problems []string, err error) {
	unnamed, unnamedErr := read[corev1.Secret](ctx, m, resources.TokenSecretInUse(m.d))
	named, namedErr := read[corev1.Secret](ctx, m, string(resources.HTTP(m.d).NamedTokensSecretName))
	unnamed, named = cmp.Or(unnamed, &corev1.Secret{}), cmp.Or(named, &corev1.Secret{})
	valid, problem := manifest.ValidTokens(valueOf(unnamed, resources.TokenKey), valueOf(unnamed, resources.AdminTokenKey), named.Data)
	if problem != "" {
		problems = append(problems, problem)
	}
	for _, key := range []string{resources.TokenKey, resources.AdminTokenKey} {
		if _, isPresent := named.Data[key]; isPresent && named.Name != unnamed.Name {
			problems = append(problems, fmt.Sprintf("%q is read only from Secret %s", key, resources.TokenSecretInUse(m.d)))
		}
	}
	return valid, problems, cmp.Or(unnamedErr, namedErr)
}

// tokenStatuses takes a sample for each running engine, which is nil if that has not said what it accepts.
// The last statuses supply the uses that a restarted pod has forgotten.
func tokenStatuses(valid []string, samples []podTokens, last []v1alpha1.TokenStatus) (statuses []v1alpha1.TokenStatus) {
	lastUsed, acceptedBy := podTokens{}, map[string]int{}
	for _, name := range valid {
		lastUsed[name] = 0
	}
	isAnyUnknown := false
	for _, sample := range samples {
		isAnyUnknown = isAnyUnknown || sample == nil
		for name, at := range sample {
			lastUsed[name] = max(lastUsed[name], at)
			acceptedBy[name]++
		}
	}
	for _, was := range last {
		if _, isListed := lastUsed[was.Name]; isListed || isAnyUnknown {
			lastUsed[was.Name] = max(lastUsed[was.Name], cmp.Or(was.LastUsedTime, &metav1.Time{}).Unix())
		}
	}

	for _, name := range slices.Sorted(maps.Keys(lastUsed)) {
		status := v1alpha1.TokenStatus{Name: name, State: v1alpha1.TokenPending}
		switch {
		case !slices.Contains(valid, name):
			status.State = v1alpha1.TokenRevoking
		case len(samples) > 0 && acceptedBy[name] == len(samples):
			status.State = v1alpha1.TokenActive
		}
		if at := lastUsed[name]; at > 0 {
			status.LastUsedTime = new(metav1.NewTime(time.Unix(at, 0)))
		}
		statuses = append(statuses, status)
	}
	return statuses[:min(len(statuses), maxTokenStatuses)]
}
