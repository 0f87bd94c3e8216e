//go:build !nobuckets

package bucket

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob"
	azureblobs "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob"
	"gocloud.dev/blob/azureblob"
	"k8s.io/utils/ptr"
)

type azureStore struct{ client *container.Client }

func openAzure(ctx context.Context, u *url.URL) (*blob.Bucket, store, error) {
	opener := azureblob.URLOpener{MakeClient: azureblob.NewDefaultClient, ServiceURLOptions: *azureblob.NewDefaultServiceURLOptions()}
	b, err := opener.OpenBucketURL(ctx, u)
	if err != nil {
		return nil, nil, err
	}
	var s azureStore
	b.As(&s.client)
	return b, s, nil
}

func (azureStore) storedName(entry *blob.ListObject) string {
	var item container.BlobItem
	entry.As(&item)
	return ptr.Deref(item.Name, "")
}

func (s azureStore) get(ctx context.Context, name string, offset int64, version string) (response, error) {
	options := &azblob.DownloadStreamOptions{Range: azblob.HTTPRange{Offset: offset}}
	if version != "" {
		options.AccessConditions = &azblob.AccessConditions{
			ModifiedAccessConditions: &azureblobs.ModifiedAccessConditions{IfMatch: new(azcore.ETag(version))},
		}
	}
	// Without this header, Go's HTTP client removes a gzip encoding.
	ctx = policy.WithHTTPHeader(ctx, http.Header{"Accept-Encoding": {"identity"}})
	out, err := s.client.NewBlobClient(name).DownloadStream(ctx, options)
	if refusal, ok := errors.AsType[*azcore.ResponseError](err); ok && version != "" && meansChanged(refusal.StatusCode) {
		return response{}, errChanged
	}
	if err != nil {
		return response{}, err
	}
	start, size := parseRange(out.ContentRange, out.ContentLength)
	return response{out.Body, start, size, string(ptr.Deref(out.ETag, "")), ptr.Deref(out.ContentEncoding, "")}, nil
}
