package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

type module struct {
	path string
	// public holds the packages that another module can import.
	public []*types.Package
	// importer finds the module's packages and their dependencies.
	importer types.Importer
}

// load reads the compiler's export data with the standard library's importer, so that
// the two are always of one Go version.
func load(dir string) (m module, err error) {
	cmd := exec.CommandContext(context.Background(), "go", "list", "-export", "-deps", "-buildvcs=false",
		"-json=ImportPath,Name,Export,GoFiles,DepOnly,Module", "./...")
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return m, fmt.Errorf("go list in %s: %w", dir, err)
	}
	exports := map[string]string{}
	m.importer = importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		if exports[path] == "" {
			return nil, fmt.Errorf("the module no longer depends on %s", path)
		}
		return os.Open(exports[path])
	})
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var p struct {
			ImportPath, Name, Export string
			GoFiles                  []string
			DepOnly                  bool
			Module                   struct{ Path string }
		}
		if err := decoder.Decode(&p); err != nil {
			return m, err
		}
		exports[p.ImportPath] = p.Export
		if p.DepOnly || p.Name == "main" || len(p.GoFiles) == 0 || slices.Contains(strings.Split(p.ImportPath, "/"), "internal") {
			continue
		}
		pkg, err := m.importer.Import(p.ImportPath)
		if err != nil {
			return m, err
		}
		m.path, m.public = p.Module.Path, append(m.public, pkg)
	}
	if len(m.public) == 0 {
		return m, fmt.Errorf("%s has no public package", dir)
	}
	return m, nil
}
