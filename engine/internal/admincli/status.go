package admincli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/client"
)

// Find returns the Deduplicator that a command selects, as JSON.
type Find func(cmd *cobra.Command) ([]byte, error)

// ErrNoAPI is wrapped by a [Connect] whose meter is not meant to take requests, such as a batch meter.
var ErrNoAPI = errors.New("it has no HTTP API")

const statusHelp = `Show how a meter is doing. In the kubectl plugin, that is the Deduplicator's status,
with its conditions, backups, tokens or runs, followed by what "stats" shows. With
--url there is no Deduplicator, so only the stats are shown. JSON has the two
members "status" and "stats". Any token is enough.

If the plugin can read the Deduplicator but not the stats, it says why, in JSON as
"statsError", and the exit code is still 0. To wait for a meter, use "kubectl wait".`

// statusFields is a Deduplicator's status, including the fields that only a newer operator knows.
type statusFields map[string]jsontext.Value

// meterStatus is the JSON of the status command.
type meterStatus struct {
	Status     statusFields   `json:"status,omitzero"`
	Stats      jsontext.Value `json:"stats,omitzero"`
	StatsError string         `json:"statsError,omitzero"`
}

func statusCommand(connect Connect, find Find) *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show a meter's status and counts",
		Long:    statusHelp,
		Example: "  dedup status\n  dedup status | jq .stats.accepted",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return ignoreClosedPipe(session{cmd: cmd, out: newOutput(cmd, format)}.status(connect, find))
		},
	}
	addOutputFlag(cmd, &format)
	return cmd
}

func (s session) status(connect Connect, find Find) error {
	var fields statusFields
	if find != nil {
		object, err := find(s.cmd)
		if err != nil {
			return err
		}
		fields, err = s.describe(object)
		if err != nil {
			return err
		}
	}
	all := meterStatus{Status: fields}
	var stats client.Stats
	var err error
	s.meter, err = open(s.cmd, connect, AnyRole)
	if err == nil {
		stats, err = s.meter.Client.Stats(s.cmd.Context())
	}
	var lines []string
	switch {
	case err == nil:
		all.Stats, lines = jsontext.Value(stats.Raw), slices.Concat(totals(stats), s.nextSteps(stats.Outbox))
	case find == nil || s.cmd.Context().Err() != nil:
		return err
	case !errors.Is(err, ErrNoAPI):
		all.StatsError, lines = err.Error(), strings.Split("The stats cannot be read: "+err.Error(), "\n")
	}
	if !s.out.isTable {
		value, err := json.Marshal(all, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return err
		}
		return s.out.json(value)
	}
	if find != nil && lines != nil {
		lines = slices.Insert(lines, 0, "")
	}
	// The operator's counts may be a minute old, so they only stand in for the stats.
	counts, err := fields.lines(func(name string) bool { return name == "counts" && all.Stats == nil })
	if err != nil {
		return err
	}
	return s.out.lines(slices.Concat(counts, lines)...)
}

// describe returns a Deduplicator's status. For a table it prints it at once, since the stats may be slow to fail.
func (s session) describe(object []byte) (statusFields, error) {
	var d v1alpha1.Deduplicator
	var generic struct {
		Status statusFields `json:"status"`
	}
	if err := cmp.Or(json.Unmarshal(object, &d), json.Unmarshal(object, &generic)); err != nil {
		return nil, fmt.Errorf("reading the Deduplicator: %w", err)
	}
	if !s.out.isTable {
		return generic.Status, nil
	}
	others, err := generic.Status.lines(func(name string) bool {
		return !slices.Contains([]string{"conditions", "counts", "observedGeneration", "runs", "selector"}, name)
	})
	if err != nil {
		return nil, err
	}
	return generic.Status, s.out.lines(slices.Concat(conditionLines(d, min(s.out.width, proseWidth)), others, runLines(d.Status.Runs, s.out.width))...)
}

func conditionLines(d v1alpha1.Deduplicator, width int) []string {
	lines := []string{fmt.Sprintf("Deduplicator %s/%s (%s)", d.Namespace, d.Name, d.Spec.Mode)}
	if d.Status.ObservedGeneration != d.Generation {
		lines = append(lines, "", "The operator has not yet seen the latest spec. If this lasts, check that it runs.")
	}
	if len(d.Status.Conditions) > 0 {
		lines = append(lines, "")
	}
	var last string
	for _, c := range d.Status.Conditions {
		lines = append(lines, fmt.Sprintf("%s: %s (%s) for %s", c.Type, c.Status, c.Reason, age(c.LastTransitionTime.Time)))
		// Reconciling and Stalled repeat the message of Ready.
		if c.Message != last {
			for _, line := range wrap(c.Message, width-2) {
				lines = append(lines, "  "+line)
			}
		}
		last = c.Message
	}
	return lines
}

// lines shows the selected fields as YAML, after an empty line.
func (f statusFields) lines(isSelected func(name string) bool) ([]string, error) {
	status := maps.Clone(f)
	maps.DeleteFunc(status, func(name string, _ jsontext.Value) bool { return !isSelected(name) })
	if len(status) == 0 {
		return nil, nil
	}
	text, err := json.Marshal(status)
	if err == nil {
		text, err = yaml.JSONToYAML(text)
	}
	return strings.Split("\n"+strings.TrimSpace(string(text)), "\n"), err
}

func runLines(runs []v1alpha1.Run, width int) []string {
	if len(runs) == 0 {
		return nil
	}
	number := func(n *int64) string {
		if n == nil {
			return "-"
		}
		return strconv.FormatInt(*n, 10)
	}
	var t table
	var notes []string
	t.add("RUN", "SCHEDULED", "PHASE", "RECORDS", "ACCEPTED", "DUPLICATES", "INVALID")
	for _, r := range runs {
		t.add(r.Name, cmp.Or(r.ScheduledTime, "-"), string(r.Phase), number(r.Records), number(r.Accepted), number(r.Duplicates), number(r.Invalid))
		if r.Message != "" {
			notes = append(notes, r.Name+": "+r.Message)
		}
		for _, text := range *cmp.Or(r.Warnings, new([]string)) {
			notes = append(notes, r.Name+": warning: "+text)
		}
	}
	t.firstNumber = 3
	lines, _ := t.fit(width)
	if notes != nil {
		lines = append(lines, "")
	}
	return slices.Concat([]string{""}, lines, notes)
}
