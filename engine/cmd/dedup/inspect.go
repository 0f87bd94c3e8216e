package main

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"metering.dev/dedup/engine"
)

func inspectCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "inspect FILE|DIR",
		Short: "Check a state file or snapshot, and print what is in it",
		Long: `Verify every page and checksum of a snapshot, or of state that is not in use, and print
its rule, counts and sizes as JSON. Nothing is changed. The exit status is 1 if it is damaged.`,
		Example: "  dedup inspect backup.db\n  dedup inspect ./state",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := engine.Inspect(args[0])
			if err != nil {
				return err
			}
			return json.MarshalEncode(jsontext.NewEncoder(cmd.OutOrStdout(), jsontext.WithIndent("  ")), report)
		},
	}
}
