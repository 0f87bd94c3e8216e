//go:build nobuckets

package bucket

import (
	"context"
	"errors"
	"net/url"

	"gocloud.dev/blob"
)

// This file takes the place of the stores' SDKs in kubectl-dedup, which would be much larger with them.

var (
	openS3, openGCS, openAzure    = refuseToOpen, refuseToOpen, refuseToOpen
	retryGCSUpload, addS3Checksum func(as func(any) bool) error
)

func refuseToOpen(context.Context, *url.URL) (*blob.Bucket, store, error) {
	return nil, nil, errors.New("this program uses only local files: copy the file, or use the dedup program")
}

func s3WantsChecksum(error) bool { return false }

type s3Store struct{ store }

func (s3Store) bufferingOnePart(blob.WriterOptions) func(as func(any) bool) error { return nil }
