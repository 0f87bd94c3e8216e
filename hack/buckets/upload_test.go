//go:build integration

package buckets

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"metering.dev/dedup/engine/batch"
)

// Every store's library sends this many MiB in several parts.
const multipart = 17

// megabytes returns count records of 1 MiB.
func megabytes(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, `{"id":%d,"text":"%s"}`+"\n", i, strings.Repeat("x", 1<<20))
	}
	return text.String()
}

func upload(ctx context.Context, text, url string) error {
	_, err := run(ctx, batch.Job{Inputs: []string{batch.Standard}, Stdin: strings.NewReader(text), Output: url})
	return err
}

func (f folder) uploadsWhole(text, options string) {
	f.Helper()
	f.must(upload(f.Context(), text, f.url("out"+options)))
	equal(f, "the output is whole", f.get("out")[""] == text, true)
	f.must(f.bucket.Delete(f.Context(), f.prefix+"out"))
}

func isPart(r *http.Request) bool {
	query := r.URL.Query()
	return query.Has("partNumber") || query.Has("blockid") || query.Has("upload_id")
}

func testInterruptedUpload(f folder) {
	// This is more than any library reads ahead, so the upload is still reading when it is interrupted.
	large := megabytes(64)
	job := batch.Job{Inputs: []string{batch.Standard}, Stdin: strings.NewReader(large), Output: f.url("out"), Once: &batch.Once{Key: "k"}}
	ctx, interrupt := context.WithCancel(f.Context())
	defer interrupt()
	f.through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isPart(r) {
			interrupt()
		}
		server.ServeHTTP(w, r)
	})
	if _, err := run(ctx, job); !errors.Is(err, context.Canceled) {
		f.Fatal("the run ended with", err)
	}
	equal(f, "objects", len(f.get("")), 0)
	f.noUnfinishedUploads()

	next := megabytes(multipart)
	job.Stdin = strings.NewReader(next)
	f.succeed(job)
	equal(f, "the output of the next attempt is whole", f.get("")["out"] == next, true)
}

// noUnfinishedUploads checks S3. The other stores expire parts themselves.
func (f folder) noUnfinishedUploads() {
	f.Helper()
	var client *s3.Client
	if f.bucket.As(&client) {
		uploads, err := client.ListMultipartUploads(f.Context(), &s3.ListMultipartUploadsInput{Bucket: new(bucketName)})
		f.must(err)
		equal(f, "unfinished uploads", len(uploads.Uploads), 0)
	}
}

func testUploadIsRetried(f folder) {
	for _, size := range []int{1, multipart} {
		var refused atomic.Bool
		f.through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if (size == 1 || isPart(r)) && !refused.Swap(true) {
				refuse(w, r, http.StatusServiceUnavailable, "ServiceUnavailable", "Try again.")
			} else {
				server.ServeHTTP(w, r)
			}
		})
		f.uploadsWhole(megabytes(size), "")
		equal(f, "a request was refused", refused.Load(), true)
	}
}

func refuse(w http.ResponseWriter, r *http.Request, status int, code, message string) {
	_, _ = io.Copy(io.Discard, r.Body) // Otherwise the client may see a reset instead of the response.
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, message)
}

// checksumHeader returns the name of a header that carries or announces a checksum of an upload.
func checksumHeader(r *http.Request) string {
	for name := range r.Header {
		if r.Method != http.MethodGet && (strings.Contains(name, "Checksum") || name == "X-Amz-Trailer") {
			return name
		}
	}
	return ""
}

// refuseChecksums answers as Backblaze B2 did when the AWS SDKs began to send them.
func refuseChecksums(w http.ResponseWriter, r *http.Request, server http.Handler) {
	switch name := checksumHeader(r); {
	case name != "":
		refuse(w, r, http.StatusBadRequest, "InvalidArgument", "Unsupported header '"+name+"' received for this API call.")
	case strings.Contains(r.Header.Get("Content-Encoding"), "aws-chunked"):
		refuse(w, r, http.StatusNotImplemented, "NotImplemented", "aws-chunked is not supported.")
	default:
		server.ServeHTTP(w, r)
	}
}

func testChecksumsRefused(f folder) {
	f.through(refuseChecksums)
	// Over TLS the SDK sends a checksum in a trailer, and not in a header.
	secure := httptest.NewTLSServer(f.proxy.Config.Handler)
	defer secure.Close()
	f.Setenv("AWS_CA_BUNDLE", f.file(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))))
	for _, endpoint := range []string{f.proxy.URL, secure.URL} {
		f.Setenv("AWS_ENDPOINT_URL_S3", endpoint)
		f.uploadsWhole(megabytes(1), "")
		f.uploadsWhole(megabytes(multipart), "")
	}
}

func testChecksumSetting(f folder) {
	const variable, option, profile = "AWS_REQUEST_CHECKSUM_CALCULATION", "request_checksum_calculation=", "request_checksum_calculation = "
	const role = "?role=arn:aws:iam::123456789012:role/billing"
	tokenService := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>
			<SessionToken></SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"))
	}))
	defer tokenService.Close()
	f.Setenv("AWS_ENDPOINT_URL_STS", tokenService.URL)
	namedProfile := "[profile p]\naws_access_key_id = k\naws_secret_access_key = s\n"
	for name, c := range map[string]struct {
		options, env, config string
		sent                 bool
	}{
		"URL":                    {options: "?" + option + "when_supported", sent: true},
		"Environment":            {env: "WHEN_SUPPORTED", sent: true},
		"DefaultProfile":         {config: "[default]\n" + profile + "when_supported", sent: true},
		"ProfileInURL":           {options: "?profile=p", config: namedProfile + profile + "when_supported", sent: true},
		"OtherProfile":           {config: namedProfile + profile + "when_supported"},
		"URLOverEnvironment":     {options: "?" + option + "when_required", env: "when_supported"},
		"EnvironmentOverProfile": {env: "when_required", config: "[default]\n" + profile + "when_supported"},
		"Role":                   {options: role},
		"RoleAndURL":             {options: role + "&" + option + "when_required", env: "when_supported"},
	} {
		f.run(name, func(f folder) {
			f.through(refuseChecksums)
			setenv(f.T, map[string]string{variable: c.env, "AWS_CONFIG_FILE": f.file(c.config)})
			if c.sent {
				f.failed(upload(f.Context(), rows(1), f.url("out"+c.options)), "Unsupported header")
			} else {
				f.uploadsWhole(rows(1), c.options)
			}
		})
	}
}

// requireChecksums answers as S3 does if the bucket has a default retention period.
func requireChecksums(w http.ResponseWriter, r *http.Request, server http.Handler) {
	if r.Method == http.MethodPut && checksumHeader(r) == "" {
		refuse(w, r, http.StatusBadRequest, "InvalidRequest",
			"Content-MD5 OR x-amz-checksum- HTTP header is required for Put Object requests with Object Lock parameters")
	} else {
		server.ServeHTTP(w, r)
	}
}

func testChecksumsRequired(f folder) {
	f.through(requireChecksums)
	f.uploadsWhole(megabytes(1), "")
	f.uploadsWhole(megabytes(multipart), "")
	f.noUnfinishedUploads()
}

// file returns the path of a new local file.
func (f folder) file(text string) string {
	path := filepath.Join(f.TempDir(), "file")
	f.must(os.WriteFile(path, []byte(text), 0o600))
	return path
}
