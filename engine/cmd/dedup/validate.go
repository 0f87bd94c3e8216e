package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/manifest"
)

const validateHelp = `Check every Deduplicator in the files as a cluster would, and skip other
resources. A batch manifest therefore needs batch.input and batch.output, and
batch.claimName unless all its paths are bucket URLs, although "dedup run" can do
without them. Each error names the field and says how to fix it. The exit code is
2 if any manifest is refused.

These settings pass, with a warning on standard error:

  - In Batch mode, a rolling.duration with no batch.arrivalTimeField.
  - In Batch mode, a ledger with no batch.ledger, or with a retention.
  - An ageLimit under which a late copy of an event can be accepted. To rule that
    out, set maxAge and maxAhead, and keep keys for at least their sum in a rolling
    or event-time window.
  - An alreadyDelivered item with no bodyContains and a status other than 409.
  - A tokenURL, or a schemaRegistry with a password, that uses plain HTTP to a host
    that is neither loopback nor a Service.
  - SASL PLAIN or OAUTHBEARER without TLS.
  - A messageKey fallback on a meter that has no Kafka inputTopic.

Checking an edit:
With --previous, each Deduplicator is also checked as an edit of the one with the
same namespace and name in that file. Use this in a pull request to catch a rule
change without a new stateEpoch. The file may be empty, as it is for a new
manifest. A Deduplicator that is not in it gets a warning.

These edits pass, with a warning on standard error:

  - A new stateEpoch without previousRule, or a change under eventTime, input or csv.
  - A removal of previousRule, since its keys may not have expired.
  - Other match.conflictFields, a looser ageLimit, or a changed or removed ledger.
  - Another Kafka inputTopic, or a new consumerGroup without "startFrom: Latest".
  - On a Kafka meter: a removal of outputTopic, http or http.output, a new
    consumerGroup while it has http, or a change of schemaRegistry.
  - A removal of kafka, or a new consumerGroup, while importKeys is set.
  - A smaller storage.size, or another storageClassName. The meter becomes Stalled
    if the change cannot be applied to its claim.
  - Another storage.claimName.

Checking a rename:
A new Deduplicator that has the claim or the consumer group of one that is gone is
checked as an edit of that one. If it only has the same rule, the warning says how
to keep the state. Name all the manifests, so that none seems to be gone.

Failing on warnings:
With --strict, a manifest with a warning is refused too. The error names each
warning's reason. To let an intended change pass, list those in --allow, as in
"--allow NewMeter,StateEpochChanged".`

type validateFlags struct {
	paths    []string
	previous string
	strict   bool
	allow    []string
}

func validateCommand() *cobra.Command {
	var f validateFlags
	cmd := &cobra.Command{
		Use:   "validate [--previous FILE] [--strict] -f MANIFEST...",
		Short: "Check manifests as a cluster would",
		Long:  validateHelp,
		Example: `  dedup validate -f meters/*.yaml
  kustomize build . | dedup validate -f -
  git show origin/main:meter.yaml | dedup validate --strict --previous - -f meter.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			f.paths = append(f.paths, args...)
			return f.validate(cmd)
		},
	}
	cmd.Flags().StringArrayVarP(&f.paths, "filename", "f", nil, "`MANIFEST` to check, or - for standard input")
	cmd.Flags().StringVar(&f.previous, "previous", "", "`FILE` with the manifests before the edit, or - for standard input")
	cmd.Flags().BoolVar(&f.strict, "strict", false, "fail on warnings too")
	cmd.Flags().StringSliceVar(&f.allow, "allow", nil, "`REASONS` of the warnings that --strict lets pass, separated by commas")
	return cmd
}

func (f validateFlags) validate(cmd *cobra.Command) error {
	switch {
	case len(f.paths) == 0:
		return usageError{errors.New("name a manifest with -f")}
	case f.previous == "-" && slices.Contains(f.paths, "-"):
		return usageError{errors.New("standard input cannot hold both the previous manifests and the new ones: name a file for one of them")}
	case len(f.allow) > 0 && !f.strict:
		return usageError{errors.New("--allow has no effect without --strict")}
	}
	var change *manifestChange
	if cmd.Flags().Changed("previous") {
		previous, err := cli.ParseManifests(f.previous, cmd.InOrStdin())
		if err != nil {
			return fmt.Errorf("--previous: %w", err)
		}
		change = &manifestChange{before: previous}
	}
	// A meter is known to be gone only once every file has been read.
	files, errs := make([][]*v1alpha1.Deduplicator, len(f.paths)), make([]error, len(f.paths))
	for i, path := range f.paths {
		files[i], errs[i] = cli.ReadManifests(path, cmd.InOrStdin())
	}
	if change != nil {
		change.after = slices.Concat(files...)
	}
	for i, path := range f.paths {
		for _, d := range files[i] {
			errs[i] = errors.Join(errs[i], f.validateMeter(cmd, path, d, change))
		}
	}
	return errors.Join(errs...)
}

// validateMeter checks d by itself, and as a part of change unless that is nil.
func (f validateFlags) validateMeter(cmd *cobra.Command, path string, d *v1alpha1.Deduplicator, change *manifestChange) error {
	where := fmt.Sprintf("%s: %.64q", path, d.Name)
	_, invalid := manifest.Validate(d)
	var warnings []manifest.Warning
	var refused error
	if change != nil {
		warnings, refused = change.check(d)
	}
	if d.Spec.Mode == v1alpha1.ModeBatch {
		warnings = append(warnings, manifest.BatchWarnings(d.Spec)...)
	}
	warnings = slices.Concat(warnings, manifest.OutputWarnings(d.Spec), manifest.KafkaWarnings(d.Spec), manifest.BillingWarnings(d.Spec))
	for _, warning := range warnings {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s: %s\n", where, warning.Message)
	}
	if err := errors.Join(invalid, refused, f.checkWarnings(warnings)); err != nil {
		return cli.ManifestError(where, err)
	}
	fmt.Fprintln(cmd.OutOrStdout(), where, "is valid")
	return nil
}

func (f validateFlags) checkWarnings(warnings []manifest.Warning) error {
	var reasons []string
	for _, w := range warnings {
		if f.strict && !slices.Contains(f.allow, w.Reason) && !slices.Contains(reasons, w.Reason) {
			reasons = append(reasons, w.Reason)
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	return fmt.Errorf("--strict refuses its warnings: fix them, or accept them with --allow %s", strings.Join(reasons, ","))
}
