package manifest

// AnnotationPreviousEpoch stands for previousRule.stateEpoch in the operator's record of what a meter has
// served with. After a rollback an older engine reads that record, and would refuse the field itself.
const AnnotationPreviousEpoch = "dedup.metering.dev/previous-epoch"
