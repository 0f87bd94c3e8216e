package batch

import (
	"context"
	"os"

	"metering.dev/dedup/engine/internal/bucket"
	"metering.dev/dedup/engine/internal/bucket/bucketurl"
)

// upload is an object that is gathered on local disk, so that a run that fails or is
// killed has sent the bucket nothing, not even parts.
type upload struct {
	spool
	buckets *bucket.Pool
	url     bucketurl.URL
}

func newUpload(ctx context.Context, buckets *bucket.Pool, url bucketurl.URL) (destination, error) {
	if err := buckets.Check(ctx, url); err != nil {
		return nil, err
	}
	file, err := newSpool()
	return upload{file, buckets, url}, err
}

func (upload) complete() error { return nil }

func (u upload) publish(ctx context.Context) error { return u.buckets.Upload(ctx, u.url, u.File) }

// spool is a scratch file in [os.TempDir].
type spool struct{ *os.File }

func newSpool() (spool, error) {
	file, err := os.CreateTemp("", "dedup-spool-")
	if err == nil {
		// Where the system allows it, the file then ends with the process, however that ends.
		_ = os.Remove(file.Name())
	}
	return spool{file}, err
}

func (s spool) discard() error {
	err := s.Close()
	_ = os.Remove(s.Name()) // It is gone already, except on Windows.
	return err
}
