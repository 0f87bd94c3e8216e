package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/manifest"
)

func validateCommand() *cobra.Command {
	var paths []string
	var previousPath string
	cmd := &cobra.Command{
		Use:   "validate [--previous FILE] -f MANIFEST...",
		Short: "Check manifests as a cluster would",
		Long: `Check every Deduplicator in the files as a cluster would, and skip other resources.
With --previous, check each as an edit of the one with its namespace and name there.
The exit status is 2 if any is refused.`,
		Example: `  dedup validate -f meters/*.yaml
  kustomize build . | dedup validate -f -
  git show origin/main:meter.yaml | dedup validate --previous - -f meter.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if paths = append(paths, args...); len(paths) == 0 {
				return usageError{errors.New("name a manifest with -f")}
			}
			if previousPath == "-" && slices.Contains(paths, "-") {
				return usageError{errors.New("standard input cannot hold both the previous manifests and the new: name a file for one")}
			}
			checkEdit := ignoreEdit
			if cmd.Flags().Changed("previous") {
				previous, err := parseManifests(previousPath, cmd.InOrStdin())
				if err != nil {
					return fmt.Errorf("--previous: %w", err)
				}
				checkEdit = previousManifests(previous).checkEdit
			}
			var faults []error
			for _, path := range paths {
				faults = append(faults, validateFile(cmd, path, checkEdit))
			}
			return errors.Join(faults...)
		},
	}
	cmd.Flags().StringArrayVarP(&paths, "filename", "f", nil, "a `MANIFEST` to check, or - for standard input")
	cmd.Flags().StringVar(&previousPath, "previous", "", "the `FILE` with the manifests as they were, or - for standard input")
	return cmd
}

func validateFile(cmd *cobra.Command, path string, checkEdit editCheck) error {
	found, err := readManifests(path, cmd.InOrStdin())
	faults := []error{err}
	for _, d := range found {
		where := fmt.Sprintf("%s: %.64q", path, d.Name)
		_, invalid := manifest.Validate(d)
		warnings, refused := checkEdit(d)
		for _, warning := range warnings {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s: %s\n", where, warning.Message)
		}
		if err := errors.Join(invalid, refused); err != nil {
			faults = append(faults, manifestError(where, err))
		} else {
			fmt.Fprintln(cmd.OutOrStdout(), where, "is valid")
		}
	}
	return errors.Join(faults...)
}

// An editCheck holds a Deduplicator against what it was.
type editCheck func(*v1alpha1.Deduplicator) ([]manifest.Warning, error)

func ignoreEdit(*v1alpha1.Deduplicator) ([]manifest.Warning, error) { return nil, nil }

type previousManifests []*v1alpha1.Deduplicator

func (previous previousManifests) checkEdit(d *v1alpha1.Deduplicator) ([]manifest.Warning, error) {
	// Of several with one name, the last was applied last.
	for _, before := range slices.Backward(previous) {
		if before.Namespace == d.Namespace && before.Name == d.Name {
			warnings, err := manifest.CheckChange(before.Spec, d.Spec)
			return append(warnings, manifest.CheckStorageChange(before.Spec, d.Spec)...), err
		}
	}
	// A rename, or a git show that failed, would otherwise pass for a check that was made.
	return []manifest.Warning{{Message: "is not among the previous manifests, so it is taken for a new meter, which remembers nothing"}}, nil
}
