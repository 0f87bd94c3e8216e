package batch

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"metering.dev/dedup/engine/internal/durable"
)

// output is a file that is written under a hidden name and renamed when whole. A
// stream, such as standard output, a pipe or a device, is written as it is.
type output struct {
	*bufio.Writer
	zip  *gzip.Writer
	file *os.File
	// path is where file belongs, and is empty for a stream and after the rename.
	path string
}

// unfinishedPrefix starts the hidden names of a job's files.
func (j Job) unfinishedPrefix() string {
	if j.Once == nil {
		return ".dedup-"
	}
	return ".dedup-part." + j.Once.name() + "_"
}

// removeUnfinished removes what killed attempts at this same run have left. Without an
// identity, such files cannot be told from those of a run that is going.
func (j Job) removeUnfinished() error {
	if j.Once == nil {
		return nil
	}
	for _, path := range []string{j.Output, j.Errors, j.Summary, j.markerPath()} {
		if info, err := os.Stat(path); path == "" || path == Standard || err == nil && isStream(path, info) {
			continue
		}
		if err := durable.RemovePrefixed(filepath.Dir(followLinks(path)), j.unfinishedPrefix()); err != nil {
			return fmt.Errorf("cannot write %s: %w", path, err)
		}
	}
	return nil
}

func followLinks(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func (j Job) create(path string) (*output, error) {
	var o output
	destination := io.Discard
	switch path {
	case "":
	case Standard:
		destination = j.Stdout
	default:
		if err := o.open(path, j.unfinishedPrefix()); err != nil {
			return nil, errors.Join(fmt.Errorf("cannot write %s: %w", path, err), o.discard())
		}
		destination = o.file
	}
	if isGzipName(path) {
		o.zip = gzip.NewWriter(destination)
		destination = o.zip
	}
	o.Writer = bufio.NewWriterSize(destination, 64<<10)
	return &o, nil
}

func isGzipName(path string) bool { return strings.EqualFold(filepath.Ext(path), ".gz") }

func (o *output) open(path, prefix string) (err error) {
	existing, err := os.Stat(path)
	if err == nil && isStream(path, existing) {
		o.file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		return err
	}
	path = followLinks(path)
	dir := filepath.Dir(path)
	if err := durable.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	// os.CreateTemp would ignore the umask, and hide the result from its readers.
	if o.file, err = os.Create(filepath.Join(dir, prefix+rand.Text())); err != nil {
		return err
	}
	if o.path = path; existing != nil {
		return o.file.Chmod(existing.Mode())
	}
	return nil
}

// isStream counts the regular files that cannot be replaced: /dev/stdout when it is
// redirected, and a pod's /dev/termination-log.
func isStream(path string, info fs.FileInfo) bool {
	return !info.Mode().IsRegular() || slices.Contains([]string{"/dev", "/dev/fd"}, filepath.Dir(path))
}

// publish renames no file until all are on disk.
func publish(outputs ...*output) error {
	for _, o := range outputs {
		if err := o.complete(); err != nil {
			return err
		}
	}
	for _, o := range outputs {
		if o.path == "" {
			continue
		}
		if err := durable.Rename(o.file.Name(), o.path); err != nil {
			return err
		}
		o.path = ""
	}
	return nil
}

func (o *output) complete() error {
	err := o.Flush()
	if err == nil && o.zip != nil {
		err = o.zip.Close()
	}
	if err == nil && o.path != "" {
		err = o.file.Sync()
	}
	if err == nil && o.file != nil {
		err = o.file.Close()
	}
	return err
}

// discard removes a file that was not published. A stream cannot be taken back, so
// it is flushed, lest it end within a record. It may be called on nil.
func (o *output) discard() error {
	if o == nil {
		return nil
	}
	// The run has ended or failed already, and the file may be closed.
	if o.path == "" && o.Writer != nil {
		_ = o.Flush()
	}
	if o.file != nil {
		_ = o.file.Close()
	}
	if o.path == "" {
		return nil
	}
	return os.Remove(o.file.Name())
}

// checkDistinct refuses to let an output replace an input or another output.
func checkDistinct(inputs []string, outputs ...string) error {
	outputs = slices.DeleteFunc(outputs, func(path string) bool { return path == "" || path == os.DevNull })
	for i, path := range outputs {
		same := func(other string) bool { return sameFile(path, other) }
		if slices.ContainsFunc(outputs[:i], same) {
			return fmt.Errorf("%w: %s would take two of the output, the errors and the summary; write another path", ErrSameFile, path)
		}
		if path != Standard && slices.ContainsFunc(inputs, same) {
			return fmt.Errorf("%w: %s is both an input and an output; write another path", ErrSameFile, path)
		}
	}
	return nil
}

// sameFile compares files that need not exist yet, through links and relative paths.
// Standard output and standard error may well be one terminal.
func sameFile(a, b string) bool {
	a, b = filepath.Clean(a), filepath.Clean(b)
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	switch {
	case a == b:
		return true
	case errA == nil && errB == nil:
		return os.SameFile(infoA, infoB) && (infoA.IsDir() || infoA.Mode().IsRegular())
	default:
		return filepath.Base(a) == filepath.Base(b) && sameFile(filepath.Dir(a), filepath.Dir(b))
	}
}
