//go:build !nobuckets

package bucket

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptrace"
	"net/url"
	"os"
	"strconv"
	"sync/atomic"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob"
	"gocloud.dev/blob/gcsblob"
	"gocloud.dev/gcp"
	"golang.org/x/oauth2/google"
)

// gcsAttempts limits the attempts at a request. By default the library retries for ever.
const gcsAttempts = 5

var errConnectionBroke = errors.New("the connection broke")

type gcsStore struct{ bucket *storage.BucketHandle }

func openGCS(ctx context.Context, u *url.URL) (*blob.Bucket, store, error) {
	opener, err := gcsOpener(ctx, u.Query())
	if err != nil {
		return nil, nil, err
	}
	b, err := opener.OpenBucketURL(ctx, u)
	if err != nil {
		return nil, nil, err
	}
	var client *storage.Client
	b.As(&client)
	client.SetRetry(storage.WithMaxAttempts(gcsAttempts))
	return b, gcsStore{client.Bucket(u.Host)}, nil
}

// gcsOpener avoids the Go CDK's default opener when there are no credentials, because that
// one then prints a warning to standard output, which is where the records may go.
func gcsOpener(ctx context.Context, query url.Values) (blob.BucketURLOpener, error) {
	if os.Getenv("STORAGE_EMULATOR_HOST") != "" || os.Getenv("STORAGE_EMULATOR_HOST_GRPC") != "" {
		return blob.DefaultURLMux(), nil
	}
	_, err := gcp.DefaultCredentialsWithParams(ctx, google.CredentialsParams{UniverseDomain: query.Get("universe_domain")})
	anonymous, _ := strconv.ParseBool(query.Get("anonymous"))
	switch {
	case err == nil:
		return blob.DefaultURLMux(), nil
	case anonymous || query.Get("access_id") == "-":
		return &gcsblob.URLOpener{}, nil
	default:
		return nil, fmt.Errorf("no credentials for Google Cloud Storage (a public bucket needs ?anonymous=true): %w", err)
	}
}

// retryGCSUpload enables retries of an upload, as the other stores' libraries do by default. It
// counts the failures itself, since uploads ignore [storage.WithMaxAttempts].
func retryGCSUpload(as func(any) bool) error {
	var object **storage.ObjectHandle
	if !as(&object) {
		return nil
	}
	var failures atomic.Int32
	*object = (*object).Retryer(storage.WithPolicy(storage.RetryAlways), storage.WithErrorFunc(func(err error) bool {
		if err == nil {
			failures.Store(0)
		}
		return storage.ShouldRetry(err) && failures.Add(1) < gcsAttempts
	}))
	return nil
}

func (gcsStore) storedName(entry *blob.ListObject) string {
	var attrs storage.ObjectAttrs
	entry.As(&attrs)
	return attrs.Name
}

func (s gcsStore) get(ctx context.Context, name string, offset int64, version string) (response, error) {
	object := s.bucket.Object(name).ReadCompressed(true)
	if generation, err := strconv.ParseInt(version, 10, 64); err == nil {
		object = object.Generation(generation)
	}
	body, err := readOnce(ctx, object, offset)
	if version != "" && errors.Is(err, storage.ErrObjectNotExist) {
		return response{}, errChanged
	}
	if err != nil {
		return response{}, err
	}
	attrs := body.reader.Attrs
	r := response{body: body, start: attrs.StartOffset, size: attrs.Size, encoding: attrs.ContentEncoding}
	if attrs.Generation > 0 {
		r.version = strconv.FormatInt(attrs.Generation, 10)
	}
	return r, nil
}

// readOnce stops the library from resuming by itself, for which it has no option. It would
// do so without pause or limit, and skip too far into a gzip-encoded object.
func readOnce(ctx context.Context, object *storage.ObjectHandle, offset int64) (gcsBody, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	var answered atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
		if answered.Load() {
			cancel(errConnectionBroke)
		}
	}}
	reader, err := object.NewRangeReader(httptrace.WithClientTrace(ctx, trace), offset, -1)
	if err != nil {
		cancel(nil)
		return gcsBody{}, err
	}
	answered.Store(true)
	return gcsBody{ctx, cancel, reader}, nil
}

type gcsBody struct {
	ctx    context.Context //nolint:containedctx // Read has no parameter for it.
	cancel context.CancelCauseFunc
	reader *storage.Reader
}

func (b gcsBody) Read(p []byte) (int, error) {
	n, err := b.reader.Read(p)
	if cause := context.Cause(b.ctx); cause != nil {
		return 0, cause // Some of the bytes may be from the library's second request.
	}
	return n, err
}

func (b gcsBody) Close() error {
	defer b.cancel(nil)
	return b.reader.Close()
}
