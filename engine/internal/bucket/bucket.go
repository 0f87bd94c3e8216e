// Package bucket reads and writes the objects of S3, Google Cloud Storage and Azure Blob
// Storage. Credentials come from the environment, as each store's own library finds them.
package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"
	_ "gocloud.dev/blob/azureblob" // azblob://
	_ "gocloud.dev/blob/gcsblob"   // gs://
	_ "gocloud.dev/blob/s3blob"    // s3://

	"metering.dev/dedup/engine/internal/bucket/bucketurl"
)

// Pool holds the buckets that have been used. Its zero value is ready, and it is safe
// for concurrent use.
type Pool struct {
	mu   sync.Mutex
	open map[string]*blob.Bucket
}

// Object is a URL that was found, and the size of what is there.
type Object struct {
	bucketurl.URL
	Size int64
}

func (p *Pool) bucket(ctx context.Context, u bucketurl.URL) (*blob.Bucket, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	address := u.Scheme + "://" + u.Bucket + "?" + u.Options
	if b := p.open[address]; b != nil {
		return b, nil
	}
	// Credentials are refreshed under this context for as long as the bucket is open.
	b, err := blob.OpenBucket(context.WithoutCancel(ctx), address)
	if err != nil {
		return nil, err
	}
	if p.open == nil {
		p.open = map[string]*blob.Bucket{}
	}
	p.open[address] = b
	return b, nil
}

// Close closes the buckets.
func (p *Pool) Close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range p.open {
		err = errors.Join(err, b.Close())
	}
	p.open = nil
	return err
}

// Glob returns the objects that a pattern matches, in name order. It goes by the listing even
// for a plain name, since a read reports a misspelt bucket just as it does a missing object.
func (p *Pool) Glob(ctx context.Context, pattern bucketurl.URL) (found []Object, err error) {
	b, err := p.bucket(ctx, pattern)
	if err != nil {
		return nil, err
	}
	options := blob.ListOptions{Prefix: pattern.Key, Delimiter: "/"}
	if i := strings.IndexAny(pattern.Key, `*[`); i >= 0 {
		if options.Prefix = pattern.Key[:i]; strings.Contains(pattern.Key[i:], "/") {
			options.Delimiter = ""
		}
	}
	for listing := b.List(&options); ; {
		entry, err := listing.Next(ctx)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		object := Object{pattern.WithKey(entry.Key), entry.Size}
		if entry.Key == pattern.Key && !entry.IsDir {
			return []Object{object}, nil // A name that exists is taken as it is, brackets and all.
		}
		if matches(pattern.Key, entry.Key) {
			found = append(found, object)
		}
	}
	if _, err := path.Match(escapeBackslashes(pattern.Key), ""); err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b Object) int { return strings.Compare(a.Key, b.Key) })
	return found, nil
}

// matches skips hidden names as a shell does, and the empty objects that stand for folders.
func matches(pattern, key string) bool {
	patterns, names := strings.Split(pattern, "/"), strings.Split(key, "/")
	return !strings.HasSuffix(key, "/") && slices.EqualFunc(patterns, names, func(pattern, name string) bool {
		matched, _ := path.Match(escapeBackslashes(pattern), name)
		return matched && (!strings.HasPrefix(name, ".") || strings.HasPrefix(pattern, "."))
	})
}

func escapeBackslashes(pattern string) string { return strings.ReplaceAll(pattern, `\`, `\\`) }

// Open reads an object.
func (p *Pool) Open(ctx context.Context, u bucketurl.URL) (io.ReadCloser, error) {
	b, err := p.bucket(ctx, u)
	if err != nil {
		return nil, err
	}
	return b.NewReader(ctx, u.Key, &blob.ReaderOptions{BeforeRead: quietS3})
}

// quietS3 stops a line on standard error for each object that has no checksum to verify.
func quietS3(as func(any) bool) error {
	var options *[]func(*s3.Options)
	if as(&options) {
		*options = append(*options, func(o *s3.Options) { o.DisableLogOutputChecksumValidationSkipped = true })
	}
	return nil
}

// ReadFile returns a small object's contents, or [fs.ErrNotExist].
func (p *Pool) ReadFile(ctx context.Context, u bucketurl.URL) ([]byte, error) {
	found, err := p.Glob(ctx, u)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(found, func(o Object) bool { return o.URL == u }) {
		return nil, fs.ErrNotExist
	}
	r, err := p.Open(ctx, u)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// Check fails if the bucket's settings are unusable. It sends no request.
func (p *Pool) Check(ctx context.Context, u bucketurl.URL) error {
	_, err := p.bucket(ctx, u)
	return err
}

// abortTime is how long an interrupted upload has to remove the parts that it has sent.
const abortTime = 10 * time.Second

// Upload writes an object, which appears whole or not at all.
func (p *Pool) Upload(ctx context.Context, u bucketurl.URL, content io.Reader) error {
	b, err := p.bucket(ctx, u)
	if err != nil {
		return err
	}
	upload, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(abortTime, cancel) })()

	source := readerFunc(func(p []byte) (n int, err error) {
		if err = context.Cause(ctx); err == nil {
			n, err = content.Read(p)
		}
		// S3's driver aborts on a failed read, and needs the context to do so. The others
		// would commit what they have, unless the context has ended.
		if err != nil && !errors.Is(err, io.EOF) && u.Scheme != "s3" {
			cancel()
		}
		return n, err
	})
	options := &blob.WriterOptions{ContentType: contentType(u.Key), MaxConcurrency: 2}
	if err := b.Upload(upload, u.Key, source, options); err != nil {
		return fmt.Errorf("cannot write %s: %w", u, err)
	}
	return nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func contentType(key string) string {
	return cmp.Or(mime.TypeByExtension(path.Ext(key)), "application/octet-stream")
}
