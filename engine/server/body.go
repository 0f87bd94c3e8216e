package server

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"metering.dev/dedup/engine/internal/memory"
	"metering.dev/dedup/engine/internal/warning"
	"metering.dev/dedup/engine/record"
)

// tooLarge refuses a body that has more than some amount, and says what fits.
func (b *budget) tooLarge(fault string) *problem {
	if b.Limit == 0 || b.Limit >= memory.Ample {
		return refuse(http.StatusRequestEntityTooLarge, fault+": send it in parts")
	}
	return refuse(http.StatusRequestEntityTooLarge, fmt.Sprintf(
		"%s: send it in parts of at most %d MiB and %d,000 records, which is what fits the meter's memory limit of %d MiB, or raise that limit",
		fault, b.BodyBytes>>20, b.Records/1000, b.Limit>>20))
}

func (b *budget) tooManyBytes() *problem {
	return b.tooLarge(fmt.Sprintf("the body is larger than %d MiB, after any decompression", b.BodyBytes>>20))
}

func (b *budget) tooManyRecords() *problem {
	return b.tooLarge(fmt.Sprintf("the body holds more than %d,000 records", b.Records/1000))
}

// formatOf takes a body for JSON unless it says otherwise, since curl and many
// senders label JSON as a form or as text.
func formatOf(r *http.Request) record.Format {
	mediaType, _, _ := strings.Cut(strings.ToLower(r.Header.Get("Content-Type")), ";")
	switch {
	case strings.Contains(mediaType, "csv"), strings.Contains(mediaType, "separated-values"):
		return record.CSV
	case strings.Contains(mediaType, "ndjson"), strings.Contains(mediaType, "jsonl"):
		return record.NDJSON
	default:
		return record.JSON
	}
}

// checkBody refuses what the headers alone show to be unreadable.
func (s *Server) checkBody(r *http.Request) error {
	encoding := strings.ToLower(r.Header.Get("Content-Encoding"))
	if !slices.Contains([]string{"", "identity", "gzip", "x-gzip", "zstd"}, encoding) {
		return refuse(http.StatusUnsupportedMediaType, fmt.Sprintf("the encoding %.32q is not read: send gzip, zstd or none", encoding))
	}
	if r.ContentLength > s.budget.BodyBytes {
		return s.budget.tooManyBytes()
	}
	return nil
}

// parsedBody is what a request's body holds.
type parsedBody struct {
	records  []record.Record
	warnings []warning.Warning
}

// readRecords frames a whole body before any of it is judged, so that a request
// that fails leaves nothing behind.
func (s *Server) readRecords(w http.ResponseWriter, r *http.Request, a *account) (*parsedBody, error) {
	parsed, err := s.receive(&pacedBody{ReadCloser: r.Body, control: http.NewResponseController(w)}, r, a)
	err = cmp.Or(a.refusal, err)
	if p, ok := errors.AsType[*problem](err); ok {
		return nil, p
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, s.budget.tooManyBytes()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, refuse(http.StatusRequestTimeout, "the body arrived too slowly")
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, err.Error())
	}
	return parsed, nil
}

// receive frames a body in a slot if it is small, and otherwise in the pool.
func (s *Server) receive(wire io.Reader, r *http.Request, a *account) (*parsedBody, error) {
	body := bufio.NewReaderSize(wire, 16)
	// A sender takes no memory until its body begins, unless it waits to be asked for it.
	if r.Header.Get("Expect") == "" {
		if _, err := body.Peek(1); err != nil && !errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("reading the body: %w", err)
		}
	}
	start, whole, err := s.buffer(body, r.ContentLength, a)
	if err != nil {
		return nil, err
	}
	if whole {
		if err := a.takeSlot(); err != nil {
			return nil, err
		}
		parsed, err := s.frame(bytes.NewReader(start), formatOf(r), a)
		if !errors.Is(a.refusal, errNotSmall) {
			return parsed, err
		}
	}
	if err := a.joinPool(); err != nil {
		return nil, err
	}
	return s.frame(io.MultiReader(bytes.NewReader(start), body), formatOf(r), a)
}

// buffer reads a body that is small, or as much of one as it takes to tell that it is not.
// The length is negative if the sender has not stated it.
func (s *Server) buffer(body io.Reader, length int64, a *account) (start []byte, whole bool, err error) {
	most := s.budget.SmallBodyBytes
	if length > most {
		return nil, false, nil
	}
	if length >= 0 {
		most = length
	}
	if err := a.takeBuffer(most); err != nil {
		return nil, false, err
	}
	if length >= 0 {
		start = make([]byte, length)
		_, err = io.ReadFull(body, start)
	} else {
		start, err = io.ReadAll(io.LimitReader(body, most+1))
	}
	if err != nil {
		return nil, false, fmt.Errorf("reading the body: %w", err)
	}
	return start, int64(len(start)) <= most, nil
}

func (s *Server) frame(wire io.Reader, format record.Format, a *account) (*parsedBody, error) {
	body, err := record.DecompressWithin(http.MaxBytesReader(nil, io.NopCloser(wire), s.budget.BodyBytes), zstdWindow, func() error { return a.spend(zstdCost) })
	if err != nil {
		return nil, err
	}
	paid := &paidReader{Reader: http.MaxBytesReader(nil, io.NopCloser(body), s.budget.BodyBytes), account: a, inHeader: format == record.CSV}
	reader, err := record.NewReader(paid, record.Options{Format: format, CSV: s.meter.CSVOptions()})
	if err != nil {
		return nil, err
	}
	if err := paid.endHeader(reader.Layout().Header()); err != nil {
		return nil, err
	}
	if err := s.meter.CheckHeader(reader.Layout().Header()); err != nil {
		return nil, err
	}
	var records []record.Record
	for {
		switch rec, err := reader.Read(); {
		case errors.Is(err, io.EOF):
			return &parsedBody{records, reader.Warnings()}, nil
		case err != nil:
			return nil, err
		case len(records) == s.budget.Records:
			return nil, s.budget.tooManyRecords()
		default:
			if err := a.spend(recordCost); err != nil {
				return nil, err
			}
			records = append(records, rec)
		}
	}
}
