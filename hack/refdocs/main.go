// Command refdocs writes the reference pages of the manifest and the command line.
// hack/generate runs it from the root of the repository.
//
//	refdocs -crd CRD -dedup DEDUP -plugin PLUGIN -out DIR
//
// DIR/manifest.md comes from the CRD, with the field order and the type comments of
// api/v1alpha1. If a field's comment ends in a sentence that starts with "Defaults to",
// that sentence fills the Default column.
//
// DIR/cli.md comes from the help that DEDUP and PLUGIN print. A help text consists of
// blocks with an empty line between them. A block may start with a heading, which is a
// line of a few words and a colon. The rest of the block is one of these:
//
//	A paragraph, which is not indented.
//
//	  - A list, whose items may continue
//	    on further lines.
//
//	  NAME  A table of two columns, with at least two spaces between them.
//
// On both pages, text in double quotes and words that look like code are set as code.
package main

import (
	"bytes"
	"embed"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"text/template"
)

//go:embed *.tmpl
var templateFiles embed.FS

var templates = template.Must(template.ParseFS(templateFiles, "*.tmpl"))

func main() {
	crd := flag.String("crd", "config/crd/dedup.metering.dev_deduplicators.yaml", "the CRD's `FILE`")
	program := flag.String("dedup", "bin/dedup", "the `PROGRAM` to ask for its help")
	plugin := flag.String("plugin", "bin/kubectl-dedup", "the kubectl `PLUGIN` to ask for its help")
	dir := flag.String("out", "docs/reference", "the `DIR` to write the pages to")
	flag.Parse()
	if err := run(*crd, *program, *plugin, *dir); err != nil {
		fmt.Fprintln(os.Stderr, "refdocs:", err)
		os.Exit(1)
	}
}

func run(crd, program, plugin, dir string) error {
	manifest, err := readManifestPage(crd, "api/v1alpha1")
	if err != nil {
		return err
	}
	cli, err := readCLIPage(program, plugin)
	if err != nil {
		return err
	}
	return errors.Join(writePage(dir, "manifest.md", manifest), writePage(dir, "cli.md", cli))
}

func writePage[Page *manifestPage | []command](dir, name string, page Page) error {
	var text bytes.Buffer
	if err := templates.ExecuteTemplate(&text, name+".tmpl", page); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), text.Bytes(), 0o600)
}
