package manifest

import (
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/bucket/bucketurl"
)

// Kubernetes adds 11 characters to a StatefulSet's name, in a label value that is limited to 63.
var nameSyntax = regexp.MustCompile(`^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$`)

// Validate is like [Compile], but also checks what a cluster requires: a name that is
// valid for a Service, and the claim and files of a batch.
func Validate(d *v1alpha1.Deduplicator) (engine.Rule, error) {
	var p problems
	if !nameSyntax.MatchString(d.Name) {
		p.add("metadata.name", "is also used to name a Service and pods: write at most 52 lower-case letters, digits and hyphens, starting with a letter")
	}
	rule := p.compile(d.Spec)
	if d.Spec.Mode == v1alpha1.ModeBatch {
		p.requireFiles(d.Spec.Batch)
	}
	return rule, p.err()
}

func (p *problems) requireFiles(b *v1alpha1.Batch) {
	if b == nil {
		p.add("spec.batch", "is required in a cluster in Batch mode: write batch with claimName, input and output")
		return
	}
	isLocal := func(path v1alpha1.Path) bool { return path != "" && !bucketurl.Is(string(path)) }
	if b.ClaimName == "" && slices.ContainsFunc(slices.Concat(b.Input, b.History, []v1alpha1.Path{b.Output, b.Errors, b.Ledger}), isLocal) {
		p.add("spec.batch.claimName", "is required in a cluster, unless every path is a bucket URL: write the name of the PersistentVolumeClaim that holds the files")
	}
	if len(b.Input) == 0 {
		p.add("spec.batch.input", "is required in a cluster: write a list of paths or globs, such as [in/*.csv]")
	}
	if b.Output == "" {
		p.add("spec.batch.output", "is required in a cluster: write the path for the accepted records")
	}
}

func (p *problems) checkMode(spec v1alpha1.DeduplicatorSpec) {
	switch choose(p, "spec.mode", spec.Mode, v1alpha1.ModeStreaming, v1alpha1.ModeBatch) {
	case v1alpha1.ModeStreaming:
		p.forbid(spec.Batch != nil, "spec.batch", "mode: Streaming", "mode: Batch")
	case v1alpha1.ModeBatch:
		p.forbid(spec.Streaming != nil, "spec.streaming", "mode: Batch", "mode: Streaming")
		if spec.StateEpoch != 0 {
			p.add("spec.stateEpoch", "has no effect in Batch mode, whose state ends with the run: remove it, and change batch.runID to run again")
		}
	}
	if spec.Streaming != nil {
		p.checkStreaming(spec.Streaming)
		p.checkRetries(spec)
	}
	if spec.Batch != nil {
		p.checkBatch(spec.Batch)
		p.schedule(spec)
	}
	if spec.Pod != nil {
		p.checkPod(spec.Pod)
	}
	if spec.CommonMetadata != nil {
		p.checkCommonMetadata(spec.CommonMetadata)
	}
}

// BatchWarnings describes the settings that have no effect when a spec of either mode runs as a batch.
func BatchWarnings(spec v1alpha1.DeduplicatorSpec) []Warning {
	if spec.Rolling == nil || spec.Rolling.Duration == "" || spec.Batch != nil && spec.Batch.ArrivalTimeField != "" {
		return nil
	}
	message := "rolling.duration is ignored, because a batch run remembers every key until it ends: to expire keys by each record's time, write "
	if spec.Mode != v1alpha1.ModeBatch {
		message += "mode: Batch and "
	}
	return []Warning{{"IgnoredDuration", message + "batch.arrivalTimeField"}}
}

func (p *problems) checkStreaming(s *v1alpha1.Streaming) {
	if storage := s.Storage; storage != nil {
		if storage.Size != nil && !isStorageSize(storage.Size) {
			p.add("spec.streaming.storage.size", "write a size above zero and up to 1Ei, with no exponent, such as 10Gi")
		}
		if storage.StorageClassName != nil {
			p.checkObjectName("spec.streaming.storage.storageClassName", v1alpha1.ObjectName(*storage.StorageClassName))
		}
		p.checkClaimName(s)
		choose(p, "spec.streaming.storage.whenDeleted", storage.WhenDeleted, v1alpha1.WhenDeletedRetain, v1alpha1.WhenDeletedDelete)
		if storage.Backup != nil {
			p.checkBackup(storage.Backup)
		}
		if storage.Restore != nil {
			p.checkRestore(storage.Restore)
		}
	}
	if s.Meter != nil {
		p.checkMeter(s.Meter)
	}
	if s.Service != nil {
		p.checkService(s)
	}
	p.checkRange("spec.streaming.replicas", s.Replicas, 0, 256)
	if s.Kafka != nil {
		p.checkKafkaConflicts(s)
		p.checkTopics(s)
		p.checkKafka(s.Kafka)
	} else if s.Replicas != nil && *s.Replicas > 1 {
		p.add("spec.streaming.replicas", "an HTTP meter is one pod, because a second pod would not share its keys: write 1, or add kafka")
	}
	if s.HTTP == nil {
		return
	}
	p.checkObjectName("spec.streaming.http.tokenSecretName", s.HTTP.TokenSecretName)
	p.checkObjectName("spec.streaming.http.namedTokensSecretName", s.HTTP.NamedTokensSecretName)
	p.checkObjectName("spec.streaming.http.tlsSecretName", s.HTTP.TLSSecretName)
	if s.HTTP.ErrorRetention != "" {
		p.duration("spec.streaming.http.errorRetention", s.HTTP.ErrorRetention)
	}
	if s.HTTP.AcceptRecords != nil && s.Kafka == nil {
		p.add("spec.streaming.http.acceptRecords", "has no effect without kafka, because HTTP is then the only input: remove it")
	}
	if s.HTTP.Output != nil {
		p.checkOutput(s.HTTP.Output)
	}
}

func (p *problems) checkBatch(b *v1alpha1.Batch) {
	p.checkObjectName("spec.batch.claimName", b.ClaimName)
	p.limitLength("spec.batch.runID", b.RunID, 128)
	p.limitCount("spec.batch.input", len(b.Input), 256)
	for i, input := range b.Input {
		p.checkPath(fmt.Sprintf("spec.batch.input[%d]", i), input, nil)
	}
	p.limitCount("spec.batch.history", len(b.History), 256)
	for i, billed := range b.History {
		p.checkPath(fmt.Sprintf("spec.batch.history[%d]", i), billed, nil)
	}
	p.checkPath("spec.batch.output", b.Output, b.Input)
	p.checkPath("spec.batch.errors", b.Errors, b.Input)
	if b.Errors != "" && b.Errors == b.Output {
		p.add("spec.batch.errors", "is also the output: write another path")
	}
	p.checkLedgerFile(b)
	if percent := b.MaxInvalidPercent; percent != nil && (*percent < 0 || *percent > 100) {
		p.add("spec.batch.maxInvalidPercent", "is not a percentage: write a whole number from 0 to 100")
	}
}

func (p *problems) checkPath(path string, file v1alpha1.Path, inputs []v1alpha1.Path) {
	p.limitLength(path, string(file), 1024)
	if bucketurl.Is(string(file)) {
		_, err := bucketurl.Parse(string(file))
		p.check(path, err)
	}
	if slices.Contains(inputs, file) {
		p.add(path, "is also an input: write another path")
	}
}

func (p *problems) checkObjectName(path string, name v1alpha1.ObjectName) {
	if name != "" && len(validation.IsDNS1123Subdomain(string(name))) > 0 {
		p.add(path, fmt.Sprintf("%.64q is not a Kubernetes name: write lower-case letters, digits, hyphens and dots", name))
	}
}
