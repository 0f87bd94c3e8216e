package manifest

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"metering.dev/dedup/api/v1alpha1"
)

// StorageOf returns a spec's storage settings, with the default size filled in.
func StorageOf(spec v1alpha1.DeduplicatorSpec) v1alpha1.Storage {
	storage := *cmp.Or(cmp.Or(spec.Streaming, &v1alpha1.Streaming{}).Storage, &v1alpha1.Storage{})
	if storage.Size == nil {
		storage.Size = new(resource.MustParse("10Gi"))
	}
	return storage
}

// StateClaim returns the name of the PersistentVolumeClaim that holds an HTTP meter's state.
func StateClaim(d *v1alpha1.Deduplicator) string {
	return cmp.Or(string(StorageOf(d.Spec).ClaimName), "state-"+d.Name+"-0")
}

func (p *problems) checkClaimName(s *v1alpha1.Streaming) {
	const path = "spec.streaming.storage.claimName"
	p.checkObjectName(path, s.Storage.ClaimName)
	if s.Storage.ClaimName != "" && s.Kafka != nil {
		p.add(path, "cannot be combined with kafka, because the state is in the consumer group's topics: remove it, and keep the state with kafka.consumerGroup")
	}
}

// checkImportSource refuses an import that would read the keys of a claim that the meter does not use.
func (p *problems) checkImportSource(before v1alpha1.DeduplicatorSpec, after *v1alpha1.Kafka) {
	if after != nil && after.ImportKeys && StorageOf(before).ClaimName != "" {
		p.add(kafkaPath+"importKeys", "reads the claim state-NAME-0, not the one in storage.claimName: first remove claimName and restore a snapshot, then add kafka")
	}
}

// CheckStorageChange warns about edits that the API server allows, but that cannot be
// applied to an existing PersistentVolumeClaim, or that leave it behind.
func CheckStorageChange(before, after v1alpha1.DeduplicatorSpec) (warnings []Warning) {
	was, now := StorageOf(before), StorageOf(after)
	from, to := was.Size.DeepCopy(), now.Size.DeepCopy()
	if isStorageSize(&from) && isStorageSize(&to) && to.Cmp(from) < 0 {
		warnings = append(warnings, Warning{"StorageShrunk", fmt.Sprintf(
			"spec.streaming.storage.size went from %s to %s: a claim cannot shrink, so the meter becomes Stalled if its claim is larger", &from, &to)})
	}
	if !equality.Semantic.DeepEqual(was.StorageClassName, now.StorageClassName) {
		const message = "spec.streaming.storage.storageClassName changed: a claim keeps its class, so the meter becomes Stalled if its claim has another one"
		warnings = append(warnings, Warning{"StorageClassChanged", message})
	}
	if was.ClaimName != now.ClaimName {
		const message = "spec.streaming.storage.claimName changed: the keys on the claim that the meter leaves are not copied, so duplicates of those records pass"
		warnings = append(warnings, Warning{"ClaimChanged", message})
	}
	return warnings
}

// isStorageSize refuses exponents first, because comparing 1e999999999 would compute all its digits.
func isStorageSize(size *resource.Quantity) bool {
	return size.Format != resource.DecimalExponent && size.Sign() > 0 && size.CmpInt64(1<<60) <= 0
}
