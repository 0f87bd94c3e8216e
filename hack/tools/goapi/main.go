// Command goapi lists a module's exported Go API, and checks a module against such a listing.
//
//	goapi list MODULE_DIR
//	goapi check MODULE_DIR LISTING
//
// The check is apidiff's. Its own command is not used because its baseline is binary export
// data, and because it reports a type that has moved behind an alias as a break.
package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"strings"

	"golang.org/x/exp/apidiff"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "goapi:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	listing, checking := len(args) == 2 && args[0] == "list", len(args) == 3 && args[0] == "check"
	if !listing && !checking {
		return errors.New("write goapi list MODULE_DIR, or goapi check MODULE_DIR LISTING")
	}
	m, err := load(args[1])
	if err != nil {
		return err
	}
	if listing {
		_, err := fmt.Print(list(m))
		return err
	}
	released, err := os.ReadFile(args[2]) //nolint:gosec // Reading the file that the user names is the job.
	if err != nil {
		return err
	}
	return check(m, string(released))
}

// check fails if a program that compiles against the released listing may not compile against m.
func check(m module, released string) error {
	before, err := parse(released, m.importer)
	if err != nil {
		return fmt.Errorf("the release's listing: %w", err)
	}
	after, err := parse(list(m), m.importer)
	if err != nil {
		return fmt.Errorf("the module's listing: %w", err)
	}
	var breaks []string
	for _, change := range apidiff.Changes(before, after).Changes {
		if !change.Compatible {
			breaks = append(breaks, change.Message)
		}
	}
	if len(breaks) > 0 {
		return fmt.Errorf("these changes break programs written against the release:\n  %s", strings.Join(breaks, "\n  "))
	}
	return nil
}

func parse(listing string, importer types.Importer) (*types.Package, error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "listing", listing, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	config := types.Config{Importer: importer, IgnoreFuncBodies: true}
	return config.Check("api", files, []*ast.File{file}, nil)
}
