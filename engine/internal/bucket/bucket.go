// Package bucket reads and writes the objects of S3, Google Cloud Storage and Azure Blob
// Storage. Credentials come from the environment, as each store's own library finds them.
package bucket

import (
	"context"
	"errors"
	"net/url"
	"sync"

	"gocloud.dev/blob"

	"metering.dev/dedup/engine/internal/bucket/bucketurl"
)

// Pool holds the buckets that have been used. Its zero value is ready, and it is safe
// for concurrent use.
type Pool struct {
	mu   sync.Mutex
	open map[string]*bucket
}

// bucket lists and writes through the Go CDK, and reads through the store's own library.
type bucket struct {
	*blob.Bucket
	store store
}

// store is what a resumable download needs and the Go CDK does not offer.
type store interface {
	// storedName returns the store's own name for a listed object.
	storedName(*blob.ListObject) string
	// get requests an object's stored bytes from an offset on. If a version is given
	// and the object no longer has it, the error is errChanged.
	get(ctx context.Context, name string, offset int64, version string) (response, error)
}

var drivers = map[string]func(context.Context, *url.URL) (*blob.Bucket, store, error){
	"s3": openS3, "gs": openGCS, "azblob": openAzure,
}

func (p *Pool) bucket(ctx context.Context, u bucketurl.URL) (*bucket, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	address := u.Scheme + "://" + u.Bucket + "?" + u.Options
	if b := p.open[address]; b != nil {
		return b, nil
	}
	// Credentials are refreshed under this context for as long as the bucket is open.
	b, err := openBucket(context.WithoutCancel(ctx), u.Scheme, address)
	if err != nil {
		return nil, err
	}
	if p.open == nil {
		p.open = map[string]*bucket{}
	}
	p.open[address] = b
	return b, nil
}

// openBucket goes through a [blob.URLMux], which applies the options that all stores share.
func openBucket(ctx context.Context, scheme, address string) (b *bucket, err error) {
	b = &bucket{}
	var mux blob.URLMux
	mux.RegisterBucket(scheme, openerFunc(func(ctx context.Context, u *url.URL) (opened *blob.Bucket, err error) {
		opened, b.store, err = drivers[scheme](ctx, u)
		return opened, err
	}))
	b.Bucket, err = mux.OpenBucket(ctx, address)
	return b, err
}

type openerFunc func(context.Context, *url.URL) (*blob.Bucket, error)

func (f openerFunc) OpenBucketURL(ctx context.Context, u *url.URL) (*blob.Bucket, error) {
	return f(ctx, u)
}

// Check fails if the bucket's settings are unusable. It sends no request to the store.
func (p *Pool) Check(ctx context.Context, u bucketurl.URL) error {
	_, err := p.bucket(ctx, u)
	return err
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
