//go:build !nobuckets

package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	transfertypes "github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"
)

type s3Store struct {
	client    *s3.Client
	bucket    string
	checksums aws.RequestChecksumCalculation
}

// openS3 lets the Go CDK read the URL, and then opens the bucket again with other defaults.
// Adding options to the URL would not work, since most are dropped when it names a role.
func openS3(ctx context.Context, u *url.URL) (*blob.Bucket, store, error) {
	var opener s3blob.URLOpener
	fromURL, err := opener.OpenBucketURL(ctx, u)
	if err != nil {
		return nil, nil, err
	}
	defer fromURL.Close()
	var client *s3.Client
	fromURL.As(&client)
	client = s3.New(client.Options(), func(o *s3.Options) {
		o.Logger = logging.Nop{} // It would write a line for each object that has no checksum.
		o.APIOptions = append(o.APIOptions, refuseEmptyListResponse)
	})
	opener.Options.RequestChecksumCalculation, err = uploadChecksums(ctx, u.Query())
	if err != nil {
		return nil, nil, err
	}
	b, err := s3blob.OpenBucket(ctx, client, u.Host, &opener.Options)
	return b, s3Store{client, u.Host, opener.Options.RequestChecksumCalculation}, err
}

// uploadChecksums returns the setting in the URL, the environment or the profile. Without
// one, the SDK would always send checksums, which many S3-compatible stores refuse.
func uploadChecksums(ctx context.Context, query url.Values) (aws.RequestChecksumCalculation, error) {
	switch strings.ToLower(query.Get("request_checksum_calculation")) {
	case "when_supported":
		return aws.RequestChecksumCalculationWhenSupported, nil
	case "when_required":
		return aws.RequestChecksumCalculationWhenRequired, nil
	}
	loaded, err := config.LoadDefaultConfig(ctx, config.WithSharedConfigProfile(query.Get("profile")))
	// The merged config cannot distinguish a user's setting from the SDK's default, so check its sources.
	for _, source := range loaded.ConfigSources {
		var setting aws.RequestChecksumCalculation
		switch source := source.(type) {
		case config.EnvConfig:
			setting = source.RequestChecksumCalculation
		case config.SharedConfig:
			setting = source.RequestChecksumCalculation
		}
		if setting != aws.RequestChecksumCalculationUnset {
			return setting, nil
		}
	}
	return aws.RequestChecksumCalculationWhenRequired, err
}

// s3WantsChecksum recognizes the error with which a bucket with Object Lock refuses an upload
// that has no checksum. Its code is the general InvalidRequest, so the message is matched.
func s3WantsChecksum(err error) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && strings.Contains(strings.ToLower(refusal.ErrorMessage()), "content-md5")
}

func addS3Checksum(as func(any) bool) error {
	var input *transfermanager.UploadObjectInput
	if as(&input) {
		input.ChecksumAlgorithm = transfertypes.ChecksumAlgorithmCrc32
	}
	return nil
}

// bufferingOnePart extends an upload's BeforeWrite. By default the SDK reads 16 MiB into memory
// before it starts on the parts, and the Go CDK has no option for that.
func (s s3Store) bufferingOnePart(options blob.WriterOptions) func(func(any) bool) error {
	return func(as func(any) bool) error {
		var manager *transfermanager.Client
		if as(&manager) {
			*manager = *transfermanager.New(s.client, func(o *transfermanager.Options) {
				o.RequestChecksumCalculation, o.Concurrency = s.checksums, options.MaxConcurrency
				o.PartSizeBytes, o.MultipartUploadThreshold = int64(options.BufferSize), int64(options.BufferSize)
			})
		}
		return options.BeforeWrite(as)
	}
}

// refuseEmptyListResponse keeps the SDK from reading an answer with no content as an empty bucket.
func refuseEmptyListResponse(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("RefuseBlankListing",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			out, metadata, err := next.HandleInitialize(ctx, in)
			page, isListing := out.Result.(*s3.ListObjectsV2Output)
			if isListing && page.Name == nil && page.IsTruncated == nil && page.KeyCount == nil && len(page.Contents) == 0 {
				err = io.ErrUnexpectedEOF
			}
			return out, metadata, err
		}), middleware.After)
}

func (s3Store) storedName(entry *blob.ListObject) string {
	var object types.Object
	entry.As(&object)
	return aws.ToString(object.Key)
}

// get identifies the version by its ETag, since a request for a version ID needs another permission.
func (s s3Store) get(ctx context.Context, name string, offset int64, version string) (response, error) {
	input := &s3.GetObjectInput{Bucket: &s.bucket, Key: &name}
	if version != "" {
		input.IfMatch = &version
	}
	var options []func(*s3.Options)
	if offset > 0 {
		input.Range = new(fmt.Sprintf("bytes=%d-", offset))
		// A store may send the whole object's checksum with a range, which cannot match it.
		options = append(options, func(o *s3.Options) { o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired })
	}
	out, err := s.client.GetObject(ctx, input, options...)
	if refusal, ok := errors.AsType[*awshttp.ResponseError](err); ok && version != "" && meansChanged(refusal.HTTPStatusCode()) {
		return response{}, errChanged
	}
	if err != nil {
		return response{}, err
	}
	start, size := parseRange(out.ContentRange, out.ContentLength)
	return response{out.Body, start, size, aws.ToString(out.ETag), aws.ToString(out.ContentEncoding)}, nil
}
