// Package key turns a record into its fingerprint: the first 128 bits of SHA-256
// over an unambiguous encoding of the values that a rule compares.
//
// Fingerprints are stored, so the encoding must never change. It is specified
// in docs/architecture.md.
package key

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"metering.dev/dedup/engine/record"
)

// Fingerprint identifies a key.
type Fingerprint = [16]byte

// Match says which values of a record make its key.
type Match struct {
	// Fields are compared, in any order. With none, the whole record is.
	Fields []Path
	// Ignore lists the fields to leave out when the whole record is compared.
	Ignore []Path
	// Normalize applies to every value that is compared.
	Normalize Normalization
	// Fallbacks are tried in order for a field or a probe that a record lacks.
	Fallbacks []Fallback
}

// Extractor reads records one at a time. It is not safe for concurrent use.
type Extractor struct {
	// paths holds the compared fields in name order, then the probes, then the fallbacks' fields.
	paths  []Path
	fields int
	// needed is how many of the paths a CSV header must have.
	needed    int
	ignore    []Path
	fallbacks []fallbackStep

	json      jsonReader
	templates templateCache
	csv       csvColumns
	metadata  metadataReader
	digester  digester

	// The results for the last record: the value at each path, and its format. The bytes to hash
	// are json.out, for a CSV row too.
	values []value
	isRow  bool
}

// value is what a record holds at a path.
type value struct {
	// raw is the JSON text of the value, and nil if it is absent or a CSV cell.
	raw []byte
	// text is a string's contents, a cell, or else raw. It is empty for null.
	text []byte
}

// isText reports whether a value that is present is a string or a cell.
func (v value) isText() bool { return v.raw == nil || v.raw[0] == '"' }

// NewExtractor returns an Extractor whose fingerprints never equal those made for
// another domain. Probes are further fields to read that are not part of the key, such
// as a timestamp.
func NewExtractor(domain string, match Match, probes ...Path) *Extractor {
	fields := slices.SortedFunc(slices.Values(match.Fields), func(a, b Path) int { return strings.Compare(a.name, b.name) })
	salt := sha256.Sum256([]byte(encodingVersion + domain))
	e := &Extractor{paths: append(fields, probes...), fields: len(fields), ignore: match.Ignore}
	e.needed = len(e.paths)
	e.planFallbacks(match.Fallbacks)
	e.values = make([]value, len(e.paths))
	e.json = jsonReader{root: newTree(e.paths, e.ignore), whole: e.fields == 0, found: e.values, out: bytes.Clone(salt[:saltSize])}
	e.json.encoder.Normalization = match.Normalize
	return e
}

// SetOptional lets a CSV header lack the columns of the probes from first on, which are then absent.
// Call it before the first Read.
func (e *Extractor) SetOptional(first int) { e.needed = e.fields + first }

// Read parses a record. The other methods then describe that record. An error says why the
// record is malformed.
func (e *Extractor) Read(r record.Record) (err error) {
	e.isRow = r.Header != nil
	if e.isRow {
		err = e.readRow(&r)
	} else {
		err = e.readJSON(r.Bytes)
	}
	if err == nil && e.fallbacks != nil {
		err = e.fillMissing(r.Metadata)
	}
	if err != nil {
		return err
	}
	return e.encodeFields()
}

// encodeFields completes the bytes to hash.
func (e *Extractor) encodeFields() error {
	r := &e.json
	for i := range e.fields {
		switch v := &e.values[i]; {
		case v.raw == nil && !e.isRow:
			r.out = append(r.out, tagAbsent)
		case v.isText():
			segments := e.paths[i].segments
			r.encoder.isBase64 = r.encoder.LowerCase && holdsBase64([]byte(segments[len(segments)-1]))
			r.out = r.encoder.appendText(r.out, v.text)
			r.encoder.isBase64 = false
		default:
			if err := r.read(v.raw, nil, true); err != nil {
				return err
			}
		}
	}
	return nil
}

// Probe returns the text of the i-th probe, which is empty if the field is absent,
// null or empty. It is valid until the next Read.
func (e *Extractor) Probe(i int) []byte { return e.values[e.fields+i].text }

// ProbeIsText reports whether the i-th probe, unless it is empty, is a string or a CSV cell.
func (e *Extractor) ProbeIsText(i int) bool { return e.values[e.fields+i].isText() }

// Missing returns the first compared field that is absent, null or empty.
func (e *Extractor) Missing() (Path, bool) {
	for i, v := range e.values[:e.fields] {
		if e.isMissing(v) {
			return e.paths[i], true
		}
	}
	return Path{}, false
}

// MissesAll reports whether fields are compared, and each of them is absent, null or empty.
func (e *Extractor) MissesAll() bool {
	return e.fields > 0 && !slices.ContainsFunc(e.values[:e.fields], func(v value) bool { return !e.isMissing(v) })
}

func (e *Extractor) isMissing(v value) bool {
	return len(v.text) == 0 || isEmptyContainer(v.raw) || e.json.encoder.Trim && len(bytes.TrimSpace(v.text)) == 0
}

func isEmptyContainer(raw []byte) bool {
	return len(raw) > 0 && (raw[0] == '[' || raw[0] == '{') && len(bytes.TrimSpace(raw[1:])) == 1
}

// Fingerprint returns the record's fingerprint.
func (e *Extractor) Fingerprint() Fingerprint { return sum(e.json.out) }

// FingerprintIn returns the record's fingerprint within a calendar window.
func (e *Extractor) FingerprintIn(window int64) Fingerprint {
	return sum(binary.BigEndian.AppendUint64(e.json.out, uint64(window)))
}

func sum(encoded []byte) Fingerprint {
	hash := sha256.Sum256(encoded)
	return Fingerprint(hash[:])
}
