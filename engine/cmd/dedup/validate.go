package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"metering.dev/dedup/engine/manifest"
)

func validateCommand() *cobra.Command {
	var paths []string
	cmd := &cobra.Command{
		Use:   "validate -f MANIFEST...",
		Short: "Check manifests as a cluster would",
		Long: `Check every Deduplicator in the files as a cluster would, and skip other resources.
The exit status is 2 if any is refused.`,
		Example: "  dedup validate -f meters/*.yaml\n  kustomize build . | dedup validate -f -",
		RunE: func(cmd *cobra.Command, args []string) error {
			if paths = append(paths, args...); len(paths) == 0 {
				return usageError{errors.New("name a manifest with -f")}
			}
			var faults []error
			for _, path := range paths {
				faults = append(faults, validateFile(cmd, path))
			}
			return errors.Join(faults...)
		},
	}
	cmd.Flags().StringArrayVarP(&paths, "filename", "f", nil, "a `MANIFEST` to check, or - for standard input")
	return cmd
}

func validateFile(cmd *cobra.Command, path string) error {
	found, err := readManifests(path, cmd.InOrStdin())
	faults := []error{err}
	for _, d := range found {
		where := fmt.Sprintf("%s: %.64q", path, d.Name)
		if _, err := manifest.Validate(d); err != nil {
			faults = append(faults, manifestError(where, err))
		} else {
			fmt.Fprintln(cmd.OutOrStdout(), where, "is valid")
		}
	}
	return errors.Join(faults...)
}
