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

	"metering.dev/dedup/engine/internal/format/cloudevents"
	"metering.dev/dedup/engine/internal/memory"
	"metering.dev/dedup/engine/internal/warning"
	"metering.dev/dedup/engine/record"
)

// tooLarge refuses a body that is over a limit, and says what size would fit.
func (b *budget) tooLarge(cause string) *problem {
	if b.Limit == 0 || b.Limit >= memory.Ample {
		return refuse(http.StatusRequestEntityTooLarge, cause+": send it in parts")
	}
	return refuse(http.StatusRequestEntityTooLarge, fmt.Sprintf(
		"%s: send it in parts of at most %d MiB and %d,000 records, which is what fits the meter's memory limit of %d MiB, or raise that limit",
		cause, b.BodyBytes>>20, b.Records/1000, b.Limit>>20))
}

func (b *budget) tooManyBytes() *problem {
	return b.tooLarge(fmt.Sprintf("the body is larger than %d MiB, after any decompression", b.BodyBytes>>20))
}

func (b *budget) tooManyRecords() *problem {
	return b.tooLarge(fmt.Sprintf("the body holds more than %d,000 records", b.Records/1000))
}

var compressions = []string{"gzip", "x-gzip", "zstd"}

func encodingOf(header http.Header) string { return strings.ToLower(header.Get("Content-Encoding")) }

// checkBody refuses a body that cannot be read, as far as the headers alone show.
func (s *Server) checkBody(r *http.Request) error {
	if encoding := encodingOf(r.Header); encoding != "" && encoding != "identity" && !slices.Contains(compressions, encoding) {
		return refuse(http.StatusUnsupportedMediaType, fmt.Sprintf("the encoding %.32q is not supported: send gzip, zstd or none", encoding))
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

// readRecords splits the whole body into records before any is deduplicated, so that a request that
// fails changes nothing.
func (s *Server) readRecords(w http.ResponseWriter, r *http.Request, format bodyFormat, a *reservation) (*parsedBody, error) {
	parsed, err := s.receive(&deadlineBody{ReadCloser: r.Body, control: http.NewResponseController(w)}, r, format, a)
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
	if err != nil && format.unreadEvent != nil {
		return nil, s.refuseEvent(fmt.Errorf("%w (%w)", cloudevents.NotARecord(), err))
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, err.Error())
	}
	if refusal := s.input.applyHeaders(r.Header, format, parsed); refusal != nil {
		return nil, s.refuseEvent(refusal)
	}
	return parsed, nil
}

func (s *Server) refuseEvent(reason error) error {
	s.counter.warn([]warning.Warning{cloudevents.Refused})
	return refuse(http.StatusUnsupportedMediaType, reason.Error())
}

// receive parses a body in a slot if it is small, and otherwise in the pool. See [budget].
func (s *Server) receive(wire io.Reader, r *http.Request, format bodyFormat, a *reservation) (*parsedBody, error) {
	body := bufio.NewReaderSize(wire, 16)
	// Reserve no memory until the body starts to arrive, unless the sender is waiting for a 100 Continue.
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
		parsed, err := s.parse(bytes.NewReader(start), format, a)
		if !errors.Is(a.refusal, errNotSmall) {
			return parsed, err
		}
	}
	if err := a.joinPool(); err != nil {
		return nil, err
	}
	// The parser's reads are small, and each would be a system call.
	return s.parse(io.MultiReader(bytes.NewReader(start), bufio.NewReaderSize(body, int(s.budget.Unit/2))), format, a)
}

// buffer reads all of a small body, or enough of a larger one to show that it is not small. The length
// is negative if the sender has not stated it.
func (s *Server) buffer(body io.Reader, length int64, a *reservation) (start []byte, whole bool, err error) {
	limit := s.budget.SmallBodyBytes
	if length > limit {
		return nil, false, nil
	}
	if length >= 0 {
		limit = length
	}
	if err := a.takeBuffer(limit); err != nil {
		return nil, false, err
	}
	if length >= 0 {
		start = make([]byte, length)
		_, err = io.ReadFull(body, start)
	} else {
		start, err = io.ReadAll(io.LimitReader(body, limit+1))
	}
	if err != nil {
		return nil, false, fmt.Errorf("reading the body: %w", err)
	}
	return start, int64(len(start)) <= limit, nil
}

func (s *Server) parse(wire io.Reader, format bodyFormat, a *reservation) (*parsedBody, error) {
	body := s.limited(wire)
	if !format.isOpaque {
		plain, err := record.DecompressWithin(body, zstdWindow, func() error { return a.charge(zstdCost) })
		if err != nil {
			return nil, err
		}
		body = s.limited(plain)
	}
	if format.event == nil {
		return s.split(body, format, a)
	}
	data, err := io.ReadAll(&chargingReader{Reader: io.LimitReader(body, record.MaxSize+1), reservation: a})
	if err != nil {
		return nil, fmt.Errorf("reading the body: %w", err)
	}
	structured := format.event.Record(data)
	if err := a.charge(len(structured.Bytes) + recordCost); err != nil {
		return nil, err
	}
	if structured.Err == nil && format.options.RecordsIn != "" {
		// The same event in structured mode could be an envelope too.
		return s.split(bytes.NewReader(structured.Bytes), format, a)
	}
	return &parsedBody{records: []record.Record{structured}}, nil
}

func (s *Server) limited(body io.Reader) io.Reader {
	return http.MaxBytesReader(nil, io.NopCloser(body), s.budget.BodyBytes)
}

func (s *Server) split(body io.Reader, format bodyFormat, a *reservation) (*parsedBody, error) {
	charging := &chargingReader{Reader: body, reservation: a, inHeader: format.options.Format == record.CSV}
	reader, err := record.NewReader(charging, format.options)
	if err != nil {
		return nil, err
	}
	if err := charging.endHeader(reader.Layout().Header()); err != nil {
		return nil, err
	}
	if err := s.meter.CheckHeader(reader.Layout().Header()); err != nil && !format.isKeyOnly {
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
			if err := a.charge(recordCost); err != nil {
				return nil, err
			}
			records = append(records, rec)
		}
	}
}
