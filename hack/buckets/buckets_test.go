//go:build integration

// Package buckets tests batch runs and backups against servers on loopback: SeaweedFS for S3,
// fake-gcs-server for Google Cloud Storage, and Azurite for Azure Blob Storage.
package buckets

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/parquet-go/parquet-go"
	"gocloud.dev/blob"
	"golang.org/x/sync/errgroup"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/batch"
	"metering.dev/dedup/engine/window"
)

type objects = map[string]string

// A folder is a test's own part of the bucket.
type folder struct {
	*testing.T
	*store
	prefix string
}

type tests = map[string]func(folder)

func testS3(t *testing.T) {
	t.Helper()
	testStore(t, startS3(t), tests{
		"WrongKey":            testWrongKey,
		"CorruptedDownload":   testCorruptedDownload,
		"PartialS3API":        testPartialS3API,
		"UnansweredListing":   testUnansweredListing,
		"ChecksumsRefused":    testChecksumsRefused,
		"ChecksumsRequired":   testChecksumsRequired,
		"BackupWithChecksums": testBackupWithChecksums,
		"ChecksumSetting":     testChecksumSetting,
	})
}

func testGCS(t *testing.T) {
	t.Helper()
	testStore(t, startGCS(t), tests{"CorruptedDownload": testCorruptedDownload})
}

func testAzure(t *testing.T) {
	t.Helper()
	testStore(t, startAzure(t), tests{"WrongKey": testWrongKey, "SASToken": testSASToken})
}

// testStore runs a store's own tests, and those that every store must pass.
func testStore(t *testing.T, s *store, own tests) {
	t.Helper()
	all := tests{
		"NightlyDrop":                 testNightlyDrop,
		"Ledger":                      testLedger,
		"EscapesInNames":              testEscapesInNames,
		"EveryDepth":                  testEveryDepth,
		"PagedListing":                testPagedListing,
		"Parquet":                     testParquet,
		"ArchivesAndUnions":           testArchivesAndUnions,
		"FailureLeavesNothing":        testFailureLeavesNothing,
		"ContentEncoding":             testContentEncoding,
		"BrokenDownloadsResume":       testBrokenDownloadsResume,
		"BrokenMarkerResumes":         testBrokenMarkerResumes,
		"BrokenListingIsRepeated":     testBrokenListingIsRepeated,
		"RangeIgnored":                testRangeIgnored,
		"ObjectChangesDuringDownload": testObjectChangesDuringDownload,
		"DownloadGivesUp":             testDownloadGivesUp,
		"InterruptedDownload":         testInterruptedDownload,
		"TruncatedObject":             testTruncatedObject,
		"InterruptedUpload":           testInterruptedUpload,
		"UploadIsRetried":             testUploadIsRetried,
		"BackupAndRestore":            testBackupAndRestore,
		"BackupRetention":             testBackupRetention,
		"InterruptedBackup":           testInterruptedBackup,
		"BackupWithTheStoreDown":      testBackupWithTheStoreDown,
		"StoreDown":                   testStoreDown,
	}
	maps.Copy(all, own)
	for name, test := range all {
		t.Run(name, func(t *testing.T) {
			scratch := t.TempDir()
			t.Setenv("TMPDIR", scratch)
			test(folder{t, s, name + "/"})
			if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
				t.Errorf("the scratch folder holds %v (%v)", left, err)
			}
		})
	}
}

// run runs a subtest in the same folder.
func (f folder) run(name string, test func(folder)) {
	f.Run(name, func(t *testing.T) { test(folder{t, f.store, f.prefix}) })
}

func (f folder) must(err error) {
	f.Helper()
	must(f.T, err)
}

func (f folder) url(key string) string { return f.scheme + "://" + bucketName + "/" + f.prefix + key }

func (f folder) put(contents objects) {
	f.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	for key, text := range contents {
		group.Go(func() error { return f.write(f.Context(), f.prefix+key, []byte(text), "") })
	}
	f.must(group.Wait())
}

func (f folder) get(under string) objects {
	f.Helper()
	found := objects{}
	for listing := f.bucket.List(&blob.ListOptions{Prefix: f.prefix + under}); ; {
		object, err := listing.Next(f.Context())
		if errors.Is(err, io.EOF) {
			return found
		}
		f.must(err)
		text, err := f.bucket.ReadAll(f.Context(), object.Key)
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

// failed expects an error of one line that contains every given text.
func (f folder) failed(err error, want ...string) {
	f.Helper()
	for _, text := range want {
		if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
			f.Errorf("got %v, want one line with %q", err, text)
		}
	}
}

func (f folder) harmlessOption() string {
	return map[string]string{"s3": "?use_path_style=true", "gs": "?grpc=false", "azblob": "?localemu=true"}[f.scheme]
}

func testNightlyDrop(f folder) {
	f.put(objects{
		"in/mon/b c+%41.csv": "id,n\n2,b\n1,a\n", "in/mon/a[1].csv": "id,n\n1,a\n",
		"in/mon/.upload.csv": "id,n\n9,z\n", "in/mon/deeper/c.csv": "id,n\n9,z\n", "in/mon/notes.txt": "id,n\n9,z\n",
		"in/tue/a.csv": "id,n\n2,b\n3,c\n",
	})
	night := func(day, key string) batch.Job {
		options := f.harmlessOption()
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

	f.must(f.bucket.Delete(f.Context(), f.prefix+"out/tue.csv"))
	equal(f, "the marker was found", f.succeed(night("tue", "tue")).FinishedBefore.IsZero(), false)
	equal(f, "the deleted output", f.get("out/")["tue.csv"], "")

	equal(f, "a name with brackets", f.succeed(batch.Job{Inputs: []string{f.url("in/mon/a[1].csv")}}).Records, 1)
	equal(f, "a wildcard in a folder", f.succeed(batch.Job{Inputs: []string{f.url("in/*/a*.csv")}}).Records, 3)
}

func testEveryDepth(f folder) {
	const junk = "id\njunk\n"
	f.put(objects{
		"in/a.csv": "id\na\n", "in/eu/b.csv": "id\nb\n", "in/eu/late/c.csv": "id\nc\nb\n", "in/{x}/d.csv": "id\nd\n", "out/2026/05/17.csv": "id\nd\n",
		"in/eu/_temporary/0/b.csv": junk, "in/eu/.b.csv.crc": junk, "in/eu/_SUCCESS": junk, "in/.staging/e.csv": junk, "input.csv": junk,
	})
	for i, pattern := range []string{"in/**/*.csv", "in/**"} {
		once := &batch.Once{Key: fmt.Sprint(i)}
		job := batch.Job{Inputs: []string{f.url(pattern)}, History: []string{f.url("out/**")}, Output: f.url("out/2026/05/18.csv"), Once: once}
		equal(f, pattern, f.succeed(job).Summary, engine.Summary{Records: 5, Accepted: 3, Duplicates: 2})
		equal(f, "the output", f.get("out/2026/05/")["18.csv"], "id\na\nb\nc\n")
	}
	equal(f, "braces", f.output("in/{x}/*.csv"), "id\nd\n")
}

// Hive and Spark write such names. History that is not found would let its duplicates pass.
func testEscapesInNames(f folder) {
	const hour = "hour=10%3A00 #1/"
	f.put(objects{hour + "theirs.csv": rows(1), "in.csv": rows(2), "next.csv": rows(3)})
	job := batch.Job{History: []string{f.url(hour + "*.csv")}, Inputs: []string{f.url("in.csv")}, Output: f.url(hour + "ours.csv"), Once: &batch.Once{Key: "k"}}
	equal(f, "against another program's file", f.succeed(job).Summary, engine.Summary{Records: 2, Accepted: 1, Duplicates: 1})
	equal(f, "the marker was found", f.succeed(job).FinishedBefore.IsZero(), false)
	job = batch.Job{History: job.History, Inputs: []string{f.url("next.csv")}}
	equal(f, "against the output too", f.succeed(job).Summary, engine.Summary{Records: 3, Accepted: 1, Duplicates: 2})
	equal(f, "by its name", f.output(hour+"theirs.csv"), rows(1))
	equal(f, "with a prefix", f.succeed(batch.Job{Inputs: []string{f.scheme + "://" + bucketName + "/in.csv?prefix=" + f.prefix}}).Records, 2)
}

// The listing needs more than 1,000 real objects: the Go CDK would merge shorter pages into one.
// The pattern selects a few of them, among them the last of the first page and the first of the second.
func testPagedListing(f folder) {
	const pageSize = 1000
	contents, want := objects{}, ""
	for i := range pageSize + 10 {
		line := fmt.Sprintf("{\"id\":%d}\n", i)
		contents[fmt.Sprintf("%04d.ndjson", i)] = line
		if slices.Contains([]int{0, 9, 90, 99}, i%100) {
			want += line
		}
	}
	f.put(contents)
	var got strings.Builder
	stderr := f.captureStderr()
	f.succeed(batch.Job{Inputs: []string{f.url("*[09][09].ndjson")}, Output: batch.Standard, Stdout: &got})
	equal(f, "the output", got.String(), want)
	equal(f, "the library's own messages", stderr(), "")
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
	valid := []string{f.url("a.csv")}
	noBucket := map[string]string{"s3": "NoSuchBucket", "gs": "bucket doesn't exist", "azblob": "ContainerNotFound"}[f.scheme]
	for want, job := range map[string]batch.Job{
		"b.csv: line 2: a quote is not closed": {Inputs: []string{f.url("[ab].csv")}},
		"c*.csv: no file matches":              {Inputs: []string{f.url("c*.csv")}},
		"is both an input and an output":       {Inputs: []string{f.url("o*.csv" + f.harmlessOption())}},
		"syntax error in pattern":              {Inputs: []string{f.url("[a.csv")}},
		noBucket:                               {Inputs: valid, History: []string{f.scheme + "://misspelt/out.csv"}},
		`query parameter "regoin"`:             {Inputs: valid, Summary: f.url("summary?regoin=x")},
		`"https"://... is not the URL`:         {Inputs: []string{"https://user:password@127.0.0.1/a.csv"}},
	} {
		job.Output, job.Errors = f.url("out.csv"), f.url("errors")
		_, err := run(f.Context(), job)
		f.failed(err, want)
	}
	equal(f, "the bucket", f.get(""), before)
}
