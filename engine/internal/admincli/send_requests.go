package admincli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/client"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/internal/decide"
	"metering.dev/dedup/engine/internal/warning"
	"metering.dev/dedup/engine/record"
)

// acceptAll is the [batch.Judge] of a run that only checks that its inputs can be read.
type acceptAll struct{}

func (acceptAll) CheckHeader(*record.Header) error { return nil }

func (acceptAll) Prepare(_ context.Context, records []record.Record) func() ([]engine.Verdict, error) {
	return func() ([]engine.Verdict, error) { return make([]engine.Verdict, len(records)), nil }
}

// newSendID returns an ID that holds its time and a checksum. They catch an expired or mistyped
// ID, under which a resumed send would find its own earlier records to be duplicates.
func newSendID(now time.Time) string {
	id := strconv.FormatInt(now.Unix(), 36) + "_" + client.NewKey()[:16]
	return id + sendIDChecksum(id)
}

func sendIDChecksum(id string) string { return fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(id))) }

func checkSendID(id string, now time.Time) error {
	if id == "" {
		return nil
	}
	stamp, _, _ := strings.Cut(id, "_")
	began, err := strconv.ParseInt(stamp, 36, 64)
	if n := strings.LastIndexByte(id, '_'); err != nil || n < 0 || id[n:] != sendIDChecksum(id[:n]) {
		return errors.New("--resume: write the ID that the first send printed")
	}
	if now.Sub(time.Unix(began, 0)) >= 24*time.Hour {
		return errors.New("--resume: that send began over 24 hours ago, so the meter no longer has its answers")
	}
	return nil
}

// remote is a [batch.Judge] that asks a running meter. Its requests' idempotency keys follow
// from its id, so a run that is repeated with that id gets the same verdicts.
type remote struct {
	acceptAll
	post func(context.Context, client.Batch) (client.Answer, error)
	id   string
	// recordsIn is the member of the envelopes that the records were taken out of.
	recordsIn string
	// needsVerdicts is set if the accepted records are written out.
	needsVerdicts bool
	requests      int
	warnings      warning.List
	hasQueued     bool
}

// HasQueued reports whether the meter has left records undecided, as a Kafka meter does.
func (r *remote) HasQueued() bool { return r.hasQueued }

// Warnings returns the warnings in the meter's answers, each once.
func (r *remote) Warnings() []string { return r.warnings.Texts(warning.Full) }

func (r *remote) Prepare(ctx context.Context, records []record.Record) func() ([]engine.Verdict, error) {
	return func() ([]engine.Verdict, error) { return r.send(ctx, records) }
}

func (r *remote) send(ctx context.Context, records []record.Record) ([]engine.Verdict, error) {
	r.requests++
	request := client.Batch{Key: fmt.Sprint(r.id, "-", r.requests), ContentType: r.contentType("application/x-ndjson"), NeedsVerdicts: r.needsVerdicts}
	if len(records) > 0 && records[0].Header != nil {
		request.Body, request.ContentType = records[0].Header.AppendText(nil), r.contentType("text/csv")
	}
	verdicts := make([]engine.Verdict, len(records))
	var sent []*engine.Verdict
	for i, rec := range records {
		verdicts[i] = decide.Screen(rec)
		if verdicts[i].Output {
			request.Body = append(append(request.Body, oneLine(rec)...), '\n')
			sent = append(sent, &verdicts[i])
		}
	}
	if len(sent) == 0 {
		// The meter would warn of a request with no records.
		return verdicts, nil
	}

	answer, err := r.post(ctx, request)
	// The second case is that of a proxy that has removed the header.
	if refusal, ok := errors.AsType[*client.StatusError](err); r.needsVerdicts && (ok && refusal.Status == http.StatusNotAcceptable || answer.Queued > 0) {
		return nil, cli.Refuse(errors.New("--output cannot be used with a Kafka meter, which does not tell a sender which records it accepts: take them from the meter's output"))
	}
	if err != nil {
		return nil, err
	}
	r.hasQueued = r.hasQueued || answer.Queued > 0
	if answer.Records != len(sent) {
		return nil, fmt.Errorf("the meter answered for %d of %d records", answer.Records, len(sent))
	}
	for _, text := range answer.Warnings {
		r.warnings.Add(warning.Warning{Kind: warning.FromMeter, Message: text})
	}
	for _, entry := range answer.Rejected {
		if entry.Index < 0 || entry.Index >= len(sent) {
			return nil, fmt.Errorf("the meter answered for record %d of %d", entry.Index, len(sent))
		}
		*sent[entry.Index] = engine.Verdict{
			Code: engine.Code(entry.Code), Message: entry.Message, Output: entry.Passed, FirstSeen: entry.FirstSeen, Expires: entry.Expires,
		}
	}
	return verdicts, nil
}

// contentType tells the meter not to split the records any further, since each needs one verdict.
func (r *remote) contentType(mediaType string) string {
	parameters := map[string]string{"split": "true"}
	if r.recordsIn != "" {
		parameters["unwrapped"] = r.recordsIn
	}
	return mime.FormatMediaType(mediaType, parameters)
}

// oneLine compacts only JSON that is valid: without its spaces, "1 2" would be 12.
func oneLine(r record.Record) []byte {
	if r.Header != nil || bytes.IndexByte(r.Bytes, '\n') < 0 {
		return r.Bytes
	}
	if line := jsontext.Value(bytes.Clone(r.Bytes)); line.Compact() == nil {
		return line
	}
	return bytes.ReplaceAll(r.Bytes, []byte("\n"), []byte(" "))
}
