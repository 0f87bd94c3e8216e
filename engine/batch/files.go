package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"metering.dev/dedup/engine/internal/bucket"
	"metering.dev/dedup/engine/internal/bucket/bucketurl"
)

// files are a job's files, wherever they are.
type files struct {
	Job
	buckets bucket.Pool
}

// input is a file to read.
type input struct {
	// name is a path, [Standard], or a URL without its options.
	name string
	// url is zero unless the file is in a bucket.
	url bucketurl.URL
	// size is negative for a stream.
	size      int64
	isHistory bool
}

// checkURLs refuses a malformed URL before it can be taken for a path.
func (j Job) checkURLs() error {
	for _, path := range slices.Concat(j.History, j.Inputs, []string{j.Output, j.Errors, j.Summary}) {
		if _, err := bucketurl.Parse(path); err != nil && bucketurl.Is(path) {
			scheme, _, _ := strings.Cut(path, "://")
			return fmt.Errorf("%w: %.16q://... %w", ErrBadPath, scheme, err)
		}
	}
	return nil
}

// asURL relies on [Job.checkURLs].
func asURL(path string) (u bucketurl.URL, ok bool) {
	u, err := bucketurl.Parse(path)
	return u, err == nil
}

// list returns the history and then the inputs.
func (f *files) list(ctx context.Context) ([]input, error) {
	outputs := []string{f.Output, f.Errors, f.Summary, f.markerPath()}
	history, err := f.find(ctx, f.History, true)
	if err != nil {
		return nil, fmt.Errorf("history: %w", err)
	}
	// Named in full, history would be destroyed by the run, not just made again.
	if err := checkDistinct(f.History, outputs...); err != nil {
		return nil, err
	}
	// A run that is made again would otherwise drop all that it had kept the first time.
	history = slices.DeleteFunc(history, func(in input) bool {
		return slices.ContainsFunc(outputs, func(path string) bool { return path != "" && path != Standard && sameFile(path, in.name) })
	})
	inputs, err := f.find(ctx, f.Inputs, false)
	if err != nil {
		return nil, err
	}
	stdin, _ := f.Stdin.(*os.File)
	stdout, _ := f.Stdout.(*os.File)
	names := make([]string, len(inputs))
	for i, in := range inputs {
		names[i] = redirected(in.name, stdin)
	}
	outputs[0] = redirected(f.Output, stdout)
	return append(history, inputs...), checkDistinct(names, outputs...)
}

// redirected returns a path of the regular file that a standard stream stands for, or else path.
func redirected(path string, stream *os.File) string {
	if info, err := stream.Stat(); path == Standard && err == nil && info.Mode().IsRegular() {
		return stream.Name()
	}
	return path
}

func (f *files) find(ctx context.Context, patterns []string, isHistory bool) (all []input, err error) {
	for _, pattern := range patterns {
		found, err := f.match(ctx, pattern)
		if err != nil && (!isHistory || !errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
		for _, in := range found {
			in.isHistory = isHistory
			all = append(all, in)
		}
	}
	return all, nil
}

// match fails with [fs.ErrNotExist] if nothing matches.
func (f *files) match(ctx context.Context, pattern string) (found []input, err error) {
	if u, ok := asURL(pattern); ok {
		objects, err := f.buckets.Glob(ctx, u)
		if err == nil && len(objects) == 0 {
			err = noMatchError{}
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", u, err)
		}
		for _, object := range objects {
			found = append(found, input{name: object.String(), url: object.URL, size: object.Size})
		}
		return found, nil
	}
	paths, err := Expand([]string{pattern})
	for _, path := range paths {
		in := input{name: path, size: -1}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && path != Standard {
			in.size = info.Size()
		}
		found = append(found, in)
	}
	return found, err
}

func (f *files) open(ctx context.Context, in input) (io.ReadCloser, error) {
	switch {
	case in.name == Standard:
		return io.NopCloser(f.Stdin), nil
	case in.url.Bucket != "":
		return f.buckets.Open(ctx, in.url)
	default:
		return os.Open(in.name)
	}
}

// readFile fails with [fs.ErrNotExist] only if nothing has that name, not even a broken link.
func (f *files) readFile(ctx context.Context, path string) ([]byte, error) {
	if u, ok := asURL(path); ok {
		return f.buckets.ReadFile(ctx, u)
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is a link to nothing", path)
	}
	return data, err
}

// sibling returns the path of a file of that name in the folder of another.
func sibling(path, name string) string {
	if u, ok := asURL(path); ok {
		u.Key = u.Key[:strings.LastIndexByte(u.Key, '/')+1] + name
		return strings.TrimSuffix(u.String()+"?"+u.Options, "?")
	}
	dir, _ := filepath.Split(path)
	return dir + name
}

// nameOf leaves out a URL's options.
func nameOf(path string) string {
	if u, ok := asURL(path); ok {
		return u.String()
	}
	return path
}

// checkDistinct refuses to let an output replace an input or another output.
func checkDistinct(inputs []string, outputs ...string) error {
	outputs = slices.DeleteFunc(slices.Clone(outputs), func(path string) bool { return path == "" || path == os.DevNull })
	for i, path := range outputs {
		same := func(other string) bool { return sameFile(path, other) }
		if slices.ContainsFunc(outputs[:i], same) {
			return fmt.Errorf("%w: %s would take two of the output, the errors and the summary; write another path", ErrSameFile, nameOf(path))
		}
		if path != Standard && slices.ContainsFunc(inputs, same) {
			return fmt.Errorf("%w: %s is both an input and an output; write another path", ErrSameFile, nameOf(path))
		}
	}
	return nil
}

// sameFile compares files that need not exist yet, through links and relative paths.
// Standard output and standard error may well be one terminal.
func sameFile(a, b string) bool {
	if bucketurl.Is(a) || bucketurl.Is(b) {
		return nameOf(a) == nameOf(b)
	}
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
