package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"path"
	"sync"
	"time"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"metering.dev/dedup/engine/internal/bucket/bucketurl"
)

const (
	// abortTime is how long an interrupted upload has to remove the parts that it has sent.
	abortTime = 10 * time.Second

	// S3 takes parts of at least 5 MiB, and at most 10,000 of them.
	minPartSize = 5 << 20
	maxParts    = 9000
)

// Upload writes content, from its start, to an object that appears whole or not at all.
func (p *Pool) Upload(ctx context.Context, u bucketurl.URL, content io.ReadSeeker) error {
	return p.upload(ctx, u, blob.WriterOptions{MaxConcurrency: 2}, func(b *bucket, options blob.WriterOptions) error {
		if _, err := content.Seek(0, io.SeekStart); err != nil {
			return err
		}
		return b.send(ctx, u, content, options)
	})
}

// Stream is [Pool.Upload] for content of up to about maxSize bytes that is not stored anywhere.
// It buffers as little as the store allows, and may call write a second time to start again.
func (p *Pool) Stream(ctx context.Context, u bucketurl.URL, maxSize int64, write func(io.Writer) error) error {
	options := blob.WriterOptions{MaxConcurrency: 1, BufferSize: int(max(minPartSize, maxSize/maxParts))}
	return p.upload(ctx, u, options, func(b *bucket, options blob.WriterOptions) error {
		if s3, ok := b.store.(s3Store); ok {
			options.BeforeWrite = s3.bufferingOnePart(options)
		}
		content, w := io.Pipe()
		var writer sync.WaitGroup
		defer writer.Wait()
		defer content.Close()
		writer.Go(func() {
			err := write(w)
			if err != nil {
				err = sanitize(err) // It must not pass for the end of the content.
			}
			w.CloseWithError(err)
		})
		return b.send(ctx, u, content, options)
	})
}

func (p *Pool) upload(ctx context.Context, u bucketurl.URL, options blob.WriterOptions, send func(*bucket, blob.WriterOptions) error) error {
	b, err := p.bucket(ctx, u)
	if err != nil {
		return err
	}
	options.ContentType, options.BeforeWrite = contentType(u.Key), retryGCSUpload
	err = send(b, options)
	if s3WantsChecksum(err) {
		options.BeforeWrite = addS3Checksum
		err = send(b, options)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", u, sanitize(err))
	}
	return nil
}

// Delete deletes an object, if it is there.
func (p *Pool) Delete(ctx context.Context, u bucketurl.URL) error {
	b, err := p.bucket(ctx, u)
	if err != nil {
		return err
	}
	err = b.Delete(ctx, u.Key)
	if err != nil && gcerrors.Code(err) != gcerrors.NotFound {
		return fmt.Errorf("cannot delete %s: %w", u, sanitize(err))
	}
	return nil
}

func (b *bucket) send(ctx context.Context, u bucketurl.URL, content io.Reader, options blob.WriterOptions) error {
	upload, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(abortTime, cancel) })()

	source := readerFunc(func(p []byte) (n int, err error) {
		err = context.Cause(ctx)
		if err == nil {
			n, err = content.Read(p)
		}
		// S3's driver aborts on a failed read, and needs a live context to do so. The others
		// would commit a partial object, unless the context is cancelled.
		if err != nil && !errors.Is(err, io.EOF) && u.Scheme != "s3" {
			cancel()
		}
		return n, err
	})
	return b.Upload(upload, u.Key, source, &options)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func contentType(key string) string {
	return cmp.Or(mime.TypeByExtension(path.Ext(key)), "application/octet-stream")
}
