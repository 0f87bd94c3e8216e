// Package buckets tests batch runs against a real S3 server on loopback.
package buckets

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"
	"gocloud.dev/blob"
	"golang.org/x/sync/errgroup"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/batch"
	"metering.dev/dedup/engine/window"
	"metering.dev/dedup/hack/internal/s3test"
)

type objects = map[string]string

// A folder is a test's own part of the bucket.
type folder struct {
	*testing.T
	server *s3test.Server
	prefix string
}

func TestS3(t *testing.T) {
	weed, err := exec.CommandContext(t.Context(), "../tool", "weed").Output()
	if err != nil {
		t.Fatal("hack/tool weed:", err)
	}
	server := s3test.Start(t, strings.TrimSpace(string(weed)), "127.0.0.1")
	for name, value := range server.Env() {
		t.Setenv(name, value)
	}
	for name, test := range map[string]func(folder){
		"NightlyDrop":          testNightlyDrop,
		"PagedListing":         testPagedListing,
		"Parquet":              testParquet,
		"FailureLeavesNothing": testFailureLeavesNothing,
		"InterruptedUpload":    testInterruptedUpload,
		"CutOffDownload":       testCutOffDownload,
	} {
		t.Run(name, func(t *testing.T) {
			scratch := t.TempDir()
			t.Setenv("TMPDIR", scratch)
			test(folder{t, server, name + "/"})
			if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
				t.Errorf("the scratch folder holds %v (%v)", left, err)
			}
		})
	}
}

func (f folder) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f folder) url(key string) string { return "s3://" + s3test.Bucket + "/" + f.prefix + key }

func (f folder) put(contents objects) {
	f.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	for key, text := range contents {
		group.Go(func() error { return f.server.WriteAll(f.Context(), f.prefix+key, []byte(text), nil) })
	}
	f.must(group.Wait())
}

func (f folder) get(under string) objects {
	f.Helper()
	found := objects{}
	for listing := f.server.List(&blob.ListOptions{Prefix: f.prefix + under}); ; {
		object, err := listing.Next(f.Context())
		if errors.Is(err, io.EOF) {
			return found
		}
		f.must(err)
		text, err := f.server.ReadAll(f.Context(), object.Key)
		f.must(err)
		found[strings.TrimPrefix(object.Key, f.prefix+under)] = string(text)
	}
}

func run(ctx context.Context, job batch.Job) (batch.Result, error) {
	return batch.Run(ctx, engine.Rule{Window: window.Window{Duration: time.Hour}}, job)
}

func (f folder) succeed(job batch.Job) batch.Result {
	f.Helper()
	result, err := run(f.Context(), job)
	f.must(err)
	return result
}

func equal[T any](f folder, what string, got, want T) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// through has runs reach the server by way of handle, which may pass a request on.
func (f folder) through(handle func(http.ResponseWriter, *http.Request, http.Handler)) {
	target, err := url.Parse(f.server.Endpoint)
	f.must(err)
	server := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, server) }))
	f.Cleanup(proxy.Close)
	f.Setenv("AWS_ENDPOINT_URL_S3", proxy.URL)
}

func testNightlyDrop(f folder) {
	f.put(objects{
		"in/mon/b c+%41.csv": "id,n\n2,b\n1,a\n", "in/mon/a[1].csv": "id,n\n1,a\n",
		"in/mon/.upload.csv": "id,n\n9,z\n", "in/mon/deeper/c.csv": "id,n\n9,z\n", "in/mon/notes.txt": "id,n\n9,z\n",
		"in/tue/a.csv": "id,n\n2,b\n3,c\n",
	})
	night := func(day, key string) batch.Job {
		const options = "?use_path_style=true"
		return batch.Job{
			Inputs: []string{f.url("in/" + day + "/*.csv" + options)}, History: []string{f.url("out/*"), f.url("none.csv")},
			Output: f.url("out/" + day + ".csv" + options), Errors: f.url("errors/" + day), Once: &batch.Once{Key: key},
		}
	}
	equal(f, "Monday", f.succeed(night("mon", "mon")).Summary, engine.Summary{Records: 3, Accepted: 2, Duplicates: 1})
	equal(f, "Tuesday", f.succeed(night("tue", "tue")).Summary, engine.Summary{Records: 2, Accepted: 1, Duplicates: 1})
	equal(f, "Tuesday again", f.succeed(night("tue", "again")).Accepted, 1)
	out := f.get("out/")
	equal(f, "the outputs", []string{out["mon.csv"], out["tue.csv"]}, []string{"id,n\n1,a\n2,b\n", "id,n\n3,c\n"})
	if entry := f.get("errors/")["mon"]; !strings.Contains(entry, `"source":"`+f.url("in/mon/b c+%41.csv")+`","line":3`) {
		f.Errorf("the error entry is %s", entry)
	}

	f.must(f.server.Delete(f.Context(), f.prefix+"out/tue.csv"))
	equal(f, "the marker was found", f.succeed(night("tue", "tue")).FinishedBefore.IsZero(), false)
	equal(f, "the output that was taken away", f.get("out/")["tue.csv"], "")

	equal(f, "a name with brackets", f.succeed(batch.Job{Inputs: []string{f.url("in/mon/a[1].csv")}}).Records, 1)
	equal(f, "a wildcard in a folder", f.succeed(batch.Job{Inputs: []string{f.url("in/*/a*.csv")}}).Records, 3)
}

func testPagedListing(f folder) {
	const pageSize = 1000
	contents, want := objects{}, ""
	for i := range pageSize + 10 {
		line := fmt.Sprintf("{\"id\":%d}\n", i)
		contents[fmt.Sprintf("%04d.ndjson", i)], want = line, want+line
	}
	f.put(contents)
	var got strings.Builder
	said := f.captureStderr()
	f.succeed(batch.Job{Inputs: []string{f.url("*.ndjson")}, Output: batch.Standard, Stdout: &got})
	equal(f, "the output", got.String(), want)
	equal(f, "the library's own messages", said(), "")
}

// captureStderr returns a function that reads what has been written to standard error since.
func (f folder) captureStderr() func() string {
	file, err := os.Create(filepath.Join(f.TempDir(), "stderr"))
	f.must(err)
	stderr := os.Stderr
	os.Stderr = file
	f.Cleanup(func() {
		os.Stderr = stderr
		f.must(file.Close())
	})
	return func() string {
		text, err := os.ReadFile(file.Name())
		f.must(err)
		return string(text)
	}
}

func testParquet(f folder) {
	type row struct{ ID int64 }
	var file bytes.Buffer
	f.must(parquet.Write(&file, []row{{2}, {1}, {2}}))
	f.put(objects{"in": file.String()})
	f.succeed(batch.Job{Inputs: []string{f.url("in")}, Output: f.url("out.parquet")})
	out := strings.NewReader(f.get("")["out.parquet"])
	rows, err := parquet.Read[row](out, out.Size())
	f.must(err)
	equal(f, "the rows", rows, []row{{2}, {1}})
}

func testFailureLeavesNothing(f folder) {
	before := objects{"a.csv": "id,n\n1,a\n", "b.csv": "id,n\n\"2", "out.csv": "last night's"}
	f.put(before)
	sound := []string{f.url("a.csv")}
	for want, job := range map[string]batch.Job{
		"b.csv: line 2: a quote is not closed": {Inputs: []string{f.url("[ab].csv")}},
		"c*.csv: no file matches":              {Inputs: []string{f.url("c*.csv")}},
		"is both an input and an output":       {Inputs: []string{f.url("o*.csv?use_path_style=true")}},
		"syntax error in pattern":              {Inputs: []string{f.url("[a.csv")}},
		"NoSuchBucket":                         {Inputs: sound, History: []string{"s3://misspelt/out.csv"}},
		`unknown query parameter "regoin"`:     {Inputs: sound, Summary: f.url("summary?regoin=x")},
		`"https"://... is not the URL`:         {Inputs: []string{"https://user:password@127.0.0.1/a.csv"}},
	} {
		job.Output, job.Errors = f.url("out.csv"), f.url("errors")
		if _, err := run(f.Context(), job); err == nil || !strings.Contains(err.Error(), want) {
			f.Errorf("got %v, want %s", err, want)
		}
	}
	f.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	if _, err := run(f.Context(), batch.Job{Inputs: sound}); err == nil || !strings.Contains(err.Error(), "SignatureDoesNotMatch") {
		f.Errorf("a wrong key gave %v", err)
	}
	equal(f, "the bucket", f.get(""), before)
}

func testInterruptedUpload(f folder) {
	var large strings.Builder
	for i := range 64 {
		fmt.Fprintf(&large, "{\"id\":%d,\"text\":%q}\n", i, strings.Repeat("x", 1<<20))
	}
	job := batch.Job{Inputs: []string{batch.Standard}, Stdin: strings.NewReader(large.String()), Output: f.url("out"), Once: &batch.Once{Key: "k"}}
	ctx, interrupt := context.WithCancel(f.Context())
	defer interrupt()
	f.through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Query().Has("partNumber") {
			interrupt()
		}
		server.ServeHTTP(w, r)
	})
	if _, err := run(ctx, job); !errors.Is(err, context.Canceled) {
		f.Fatal("the run ended with", err)
	}
	equal(f, "objects", len(f.get("")), 0)
	uploads, err := f.server.Client.ListMultipartUploads(f.Context(), &s3.ListMultipartUploadsInput{Bucket: new(s3test.Bucket)})
	f.must(err)
	equal(f, "unfinished uploads", len(uploads.Uploads), 0)

	job.Stdin = strings.NewReader(large.String())
	f.succeed(job)
	equal(f, "the output of the next attempt is whole", f.get("")["out"] == large.String(), true)
}

// A download that breaks at the end of a record must not pass for a shorter file.
func testCutOffDownload(f folder) {
	f.put(objects{"in.csv": "id,n\n1,a\n2,b\n"})
	f.through(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if !strings.HasSuffix(r.URL.Path, "in.csv") {
			server.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Length", "13")
		_, _ = io.WriteString(w, "id,n\n1,a\n")
	})
	if _, err := run(f.Context(), batch.Job{Inputs: []string{f.url("in.csv")}, Output: f.url("out.csv")}); err == nil || !strings.Contains(err.Error(), "cut off") {
		f.Error("the run ended with", err)
	}
	equal(f, "outputs", len(f.get("out")), 0)
}
