package main

import (
	"slices"
	"strings"
	"testing"
)

func TestValidatingAnEdit(t *testing.T) {
	const byID = "match: {type: SpecificFields, fields: [id]}"
	storage := func(settings string) string { return meterFile("{streaming: {storage: {" + settings + "}}}") }
	for _, test := range []struct {
		before, after string
		status        int
		stderr        string
	}{
		{meterFile("{}"), meterFile("{rolling: {duration: 1d}, match: {type: AllFields}}"), 0, ""},
		{meterFile("{}"), meterFile("{" + byID + "}"), 2, "spec.stateEpoch: must change"},
		{meterFile("{}"), meterFile("{stateEpoch: 1, " + byID + "}"), 0, `warning: new.yaml: "meter": stateEpoch went from 0 to 1`},
		{meterFile("{mode: Batch}"), meterFile("{}"), 2, "spec.mode: cannot change"},
		{meterFile("{rolling: {duration: 0s}}"), meterFile("{}"), 0, ""},
		{"", meterFile("{" + byID + "}"), 0, "treated as a new meter"},
		{"apiVersion: v1\nkind: Secret\n", meterFile("{" + byID + "}"), 0, "treated as a new meter"},
		{strings.Replace(meterFile("{}"), "name: meter", "name: other", 1), meterFile("{" + byID + "}"), 0, "treated as a new meter"},
		{strings.Replace(meterFile("{}"), "name: meter", "name: meter, namespace: a", 1), meterFile("{" + byID + "}"), 0, "treated as a new meter"},
		{"spec: [", meterFile("{}"), 2, "--previous: "},
		{meterFile("{}"), storage("size: 1Gi"), 0, "size went from 10Gi to 1Gi"},
		{storage("size: 20Gi"), meterFile("{}"), 0, "size went from 20Gi to 10Gi"},
		{storage("size: 1Gi"), storage("size: 1024Mi"), 0, ""},
		{storage("size: 1Gi"), storage("size: 2Gi"), 0, ""},
		{storage("size: '1e999999999'"), storage("size: 2Gi"), 2, "write a size such as"},
		{storage("storageClassName: a"), storage("storageClassName: b"), 0, "storageClassName changed"},
		{storage("storageClassName: a"), storage("storageClassName: a"), 0, ""},
	} {
		enter(t)
		write(t, "new.yaml", test.after)
		status, _, stderr := dedup(t, "validate --previous - -f new.yaml", test.before)
		if status != test.status || !strings.Contains(stderr, test.stderr) || test.stderr == "" && stderr != "" {
			t.Errorf("%+v: got %d, %q", test, status, stderr)
		}
	}
	if status, _, stderr := dedup(t, "validate --previous id.yaml -f -", meterFile("{}")); status != 2 || !strings.Contains(stderr, "stateEpoch") {
		t.Errorf("the new manifest on standard input got %d, %q", status, stderr)
	}
	expect(t, "validate --previous - -f -", 2, "cannot hold both")
	expect(t, "validate --previous gone.yaml -f id.yaml", 2, "gone.yaml")
}

func TestValidatingARename(t *testing.T) {
	named := func(name, spec string) string {
		return strings.Replace(meterFile(spec), "name: meter", "name: "+name, 1) + "\n---\n"
	}
	kafka := func(more string) string {
		return `{streaming: {kafka: {brokers: ["kafka:9092"], inputTopic: in, outputTopic: out, errorTopic: errors, ` + more + "}}}"
	}
	const adopts, deletes = "streaming: {storage: {claimName: state-old-0}}", "{streaming: {storage: {whenDeleted: Delete}}}"
	const byID = "match: {type: SpecificFields, fields: [id]}"
	old := named("old", "{}")
	for name, test := range map[string]struct {
		before, after string
		stderr        []string // none if it passes under --strict
	}{
		"without the claim":     {old, named("new", "{}"), []string{`claimName: "state-old-0"`, "--allow RenamedWithoutState"}},
		"without the epoch":     {named("old", "{stateEpoch: 2}"), named("new", "{}"), []string{"keep stateEpoch: 2"}},
		"for a second time":     {named("new", "{"+adopts+"}"), named("newer", "{}"), []string{`claimName: "state-old-0"`}},
		"to another namespace":  {old, named("old, namespace: b", "{}"), []string{"restore a snapshot"}},
		"of a claim to delete":  {named("old", deletes), named("new", "{}"), []string{"whenDeleted: Retain, and then write"}},
		"with the claim":        {old, named("new", "{"+adopts+"}"), nil},
		"reverted":              {named("new", "{"+adopts+"}"), old, nil},
		"with another rule":     {old, named("new", "{"+byID+", "+adopts+"}"), []string{"spec.stateEpoch: must change"}},
		"with a change of key":  {old, named("new", "{stateEpoch: 1, previousRule: {}, "+byID+", "+adopts+"}"), nil},
		"with only the new key": {old, named("new", "{stateEpoch: 1, previousRule: {}, "+byID+"}"), []string{"--allow RenamedWithoutState"}},
		"with another epoch":    {named("old", "{stateEpoch: 2}"), named("new", "{"+adopts+"}"), []string{"--allow StateEpochChanged"}},
		"with a deleted claim":  {named("old", deletes), named("new", "{"+adopts+"}"), []string{"--allow ClaimDeleted"}},
		"with the old one kept": {old, old + named("new", "{"+adopts+"}"), []string{"NewMeter,ClaimInUse"}},
		"the claim added later": {named("new", "{}"), named("new", "{"+adopts+"}"), []string{"--allow ClaimChanged"}},
		"a second meter":        {old, named("new", "{}") + old, []string{"--allow NewMeter"}},
		"an unrelated meter":    {old, named("new", "{"+byID+"}"), []string{"--allow NewMeter"}},

		"Kafka without the group":  {named("old, namespace: a", kafka("")), named("new, namespace: a", kafka("")), []string{`consumerGroup: "dedup.a.old"`}},
		"Kafka with no namespace":  {named("old", kafka("")), named("new", kafka("")), []string{`"dedup.NAMESPACE.old"`}},
		"Kafka with the group":     {named("old", kafka("")), named("new", kafka("consumerGroup: dedup.a.old")), nil},
		"Kafka reverted":           {named("new", kafka("consumerGroup: dedup.a.old")), named("old", kafka("")), nil},
		"Kafka with a wrong group": {named("old, namespace: a", kafka("")), named("new", kafka("consumerGroup: dedup.b.old")), []string{`"dedup.a.old"`}},
		"Kafka with other partitions": {
			named("old", kafka("consumerGroup: g")), named("new", kafka("consumerGroup: g, internalTopics: {partitions: 3}")), []string{"partitions: cannot change"},
		},
		"and a move to Kafka": {old, named("new", kafka("")), []string{"a commit of its own"}},
	} {
		enter(t)
		write(t, "new.yaml", test.after)
		status, _, stderr := dedup(t, "validate --strict --previous - -f new.yaml", test.before)
		isMissing := func(part string) bool { return !strings.Contains(stderr, part) }
		if status != 2*min(len(test.stderr), 1) || slices.ContainsFunc(test.stderr, isMissing) {
			t.Errorf("%s: got %d, %q", name, status, stderr)
		}
	}

	write(t, "old.yaml", old)
	write(t, "new.yaml", named("new", "{}"))
	expect(t, "validate --previous old.yaml -f new.yaml", 0, "if this is a rename")
	expect(t, "validate --previous old.yaml -f new.yaml old.yaml", 0, "treated as a new meter")
	expect(t, "validate --previous old.yaml -f new.yaml --strict --allow NewMeter", 2, "--allow RenamedWithoutState")
	expect(t, "validate --previous old.yaml -f new.yaml --strict --allow NewMeter,RenamedWithoutState", 0, "if this is a rename")
	expect(t, "validate -f new.yaml --allow NewMeter", 2, "no effect without --strict")

	write(t, "batch.yaml", meterFile("{mode: Batch, rolling: {duration: 1d}, batch: {claimName: a, input: [a], output: b}}"))
	expect(t, "validate --strict -f batch.yaml", 2, "--allow IgnoredDuration")
}
