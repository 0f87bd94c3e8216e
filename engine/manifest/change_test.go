package manifest

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEditsThatSkipOrRereadInputGiveAWarning(t *testing.T) {
	spec := func(epoch, kafka string) string {
		return head + "spec: {stateEpoch: " + epoch + ", streaming: {kafka: {brokers: ['k:1'], outputTopic: out, errorTopic: errors, " + kafka + "}}}\n"
	}
	for after, want := range map[string][]string{
		spec("0", "inputTopic: in, sessionTimeout: 1m"):                  nil,
		spec("0", "inputTopic: other"):                                   {"InputChanged"},
		head + "spec: {stateEpoch: 1}":                                   {"InputChanged", "StateEpochChanged"},
		spec("1", "inputTopic: in, consumerGroup: b"):                    {"ConsumerGroupChanged", "StateEpochChanged"},
		spec("1", "inputTopic: in, consumerGroup: b, startFrom: Latest"): {"StateEpochChanged"},
	} {
		checkWarnings(t, spec("0", "inputTopic: in"), after, want)
	}
}

func TestEditsThatStrandRecordsGiveAWarning(t *testing.T) {
	spec := func(epoch, http, kafka string) string {
		return head + "spec: {stateEpoch: " + epoch + ", streaming: {" + http + "kafka: {brokers: ['k:1'], errorTopic: errors, " + kafka + "}}}\n"
	}
	const output = "http: {output: {url: 'http://billing'}}, "
	for after, want := range map[string][]string{
		spec("0", output, "outputTopic: out, inputTopic: in"): nil,
		spec("0", output, ""):                                   {"OutputTopicRemoved"},
		spec("0", "http: {}, ", "outputTopic: out"):             {"OutputRemoved"},
		spec("0", "", "outputTopic: out, inputTopic: in"):       {"HTTPRemoved"},
		spec("1", output, "outputTopic: out, consumerGroup: b"): {"GroupAbandoned", "StateEpochChanged"},
		head + "spec: {stateEpoch: 1}":                          {"GroupAbandoned", "StateEpochChanged"},
	} {
		checkWarnings(t, spec("0", output, "outputTopic: out"), after, want)
	}
}

func TestUndoingAnImportGivesAWarning(t *testing.T) {
	const importing = "spec: {streaming: {kafka: {brokers: ['k:1'], inputTopic: in, outputTopic: out, errorTopic: errors, importKeys: true}}}"
	checkWarnings(t, head+"spec: {}", head+importing, nil)
	checkWarnings(t, head+importing, head+"spec: {}", []string{"InputChanged", "ImportUndone"})
}

func checkWarnings(t *testing.T, before, after string, want []string) {
	t.Helper()
	found, err := Parse([]byte(before))
	edited, editedErr := Parse([]byte(after))
	if err != nil || editedErr != nil {
		t.Fatal(err, editedErr)
	}
	warnings, err := CheckChange(found[0].Spec, edited[0].Spec)
	var got []string
	for _, w := range warnings {
		got = append(got, w.Reason)
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%s: %v %s", after, err, diff)
	}
}

func TestWarningsAboutAChangeOfKey(t *testing.T) {
	const (
		old     = "match: {ignoreFields: [t]}"
		changed = "stateEpoch: 1, previousRule: {" + old + "}"
	)
	for _, tc := range []struct {
		before, after string
		want          []string
	}{
		{old, changed, nil},
		{changed, old, nil},
		{changed, "stateEpoch: 2, previousRule: {stateEpoch: 1}", nil},
		{"stateEpoch: 2, previousRule: {stateEpoch: 1}", changed, nil},
		{"stateEpoch: 1", changed, nil},
		{changed, "stateEpoch: 1", []string{"PreviousRuleRemoved"}},
		{changed, "stateEpoch: 2", []string{"StateEpochChanged"}},
		{changed, "stateEpoch: 0", []string{"StateEpochChanged"}},
		{"stateEpoch: 2", changed, []string{"StateEpochChanged"}},
		{old, changed + ", input: {cloudEvents: true}", []string{"InputSettingsChanged"}},
	} {
		checkWarnings(t, head+"spec: {"+tc.before+"}", head+"spec: {"+tc.after+"}", tc.want)
	}
}
