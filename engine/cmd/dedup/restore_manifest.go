package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/manifest"
)

const restoreField = "spec.streaming.storage.restore"

// restoreByManifest runs at every start of a pod, so it skips the steps that are already done.
func (f restoreFlags) restoreByManifest(cmd *cobra.Command) error {
	d, rule, err := cli.LoadMeter(f.manifest, cmd.InOrStdin())
	if err != nil {
		return err
	}
	previous, err := loadServed(f.previous)
	if err != nil {
		return err
	}
	out, restore := cmd.OutOrStdout(), manifest.StorageOf(d.Spec).Restore
	if restore == nil {
		fmt.Fprintf(out, "The manifest has no %s, so there is nothing to do.\n", restoreField)
		return nil
	}
	options := engine.RestoreOptions{Replace: restore.Replace, GuardOutbox: true, Rule: &rule, Name: restoreName(restore)}
	options.MadeBefore = slices.ContainsFunc(previous, func(d *v1alpha1.Deduplicator) bool {
		return restoreName(manifest.StorageOf(d.Spec).Restore) == options.Name
	})

	field, open := "path", func() (io.ReadCloser, error) { return openSnapshot(string(restore.Path)) }
	if restore.URL != "" {
		field, open = "url", func() (io.ReadCloser, error) { return downloadSnapshot(cmd, string(restore.URL)) }
	}
	report, kept, err := engine.Restore(f.state, open, options)
	switch {
	case errors.Is(err, engine.ErrRestoredBefore):
		fmt.Fprintf(out, "This restore was already done, and is not repeated. To do it again, change %s.restoreID.\n", restoreField)
	case errors.Is(err, engine.ErrStateExists):
		return usageError{fmt.Errorf("the meter has state already: write %[1]s.replace: true, which keeps that state under another name, "+
			"or remove %[1]s to keep using it", restoreField)}
	case errors.Is(err, engine.ErrUndelivered):
		return usageError{fmt.Errorf("%w: remove %s until the outbox is empty", err, restoreField)}
	case err != nil:
		return fmt.Errorf("%s.%s: %s: %w", restoreField, field, manifest.RestoreIdentity(restore).Path, err)
	default:
		describeRestore(out, report, kept)
	}
	if restore.Undelivered == v1alpha1.UndeliveredSend || restore.Undelivered == v1alpha1.UndeliveredDrop {
		return f.resolveByManifest(out, options.Name, restore.Undelivered == v1alpha1.UndeliveredSend)
	}
	if report.Outbox.Records > 0 {
		fmt.Fprintf(out, "%d undelivered records are held, and nothing is delivered until you write %s.undelivered: Send, or Drop.\n",
			report.Outbox.Records, restoreField)
	}
	return nil
}

func (f restoreFlags) resolveByManifest(out io.Writer, name string, send bool) error {
	switch held, err := engine.ResolveHeld(f.state, name, send); {
	case errors.Is(err, fs.ErrNotExist):
		// The serve command decides whether a meter may start without state.
	case errors.Is(err, engine.ErrHeldByAnother):
		fmt.Fprintf(out, "%d records stay held, because they came with another restore. To send or drop them, put that restore's settings in %s.\n", held, restoreField)
	case err != nil:
		return err
	case held > 0:
		describeResolved(out, held, send)
	}
	return nil
}

// restoreName identifies a restore, and is empty for nil. Its form must never change, or
// completed restores would be repeated.
func restoreName(r *v1alpha1.Restore) string {
	if r == nil {
		return ""
	}
	r = manifest.RestoreIdentity(r)
	// Text that was read from JSON can always be written as JSON.
	name, _ := json.Marshal([]string{string(r.ClaimName), string(r.Path), r.RestoreID})
	return string(name)
}
