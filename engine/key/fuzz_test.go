package key

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"metering.dev/dedup/engine/record"
)

// canonical returns a JSON text that is the same for equal values and for no others.
// It shares no code with the package.
func canonical(t *testing.T, value []byte) string {
	t.Helper()
	decode := func(err error) {
		if err != nil {
			t.Fatalf("%q: %v", value, err)
		}
	}
	var parts []string
	switch text := strings.TrimSpace(string(value)); text[0] {
	case '{':
		var members map[string]json.RawMessage
		decode(json.Unmarshal(value, &members))
		for _, name := range slices.Sorted(maps.Keys(members)) {
			quoted, _ := json.Marshal(name)
			parts = append(parts, string(quoted)+":"+canonical(t, members[name]))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case '[':
		var elements []json.RawMessage
		decode(json.Unmarshal(value, &elements))
		for _, element := range elements {
			parts = append(parts, canonical(t, element))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case '"':
		var s string
		decode(json.Unmarshal(value, &s))
		quoted, _ := json.Marshal(s)
		return string(quoted)
	case 't', 'f', 'n':
		return text
	default:
		return canonicalNumber(text)
	}
}

func canonicalNumber(text string) string {
	mantissa, power, _ := strings.Cut(strings.ToLower(text), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits, exponent := new(big.Int), new(big.Int)
	digits.SetString(whole+fraction, 10)
	if digits.Sign() == 0 {
		return "0"
	}
	if power != "" {
		exponent.SetString(power, 10)
	}
	all := digits.String()
	significant := strings.TrimRight(all, "0")
	return fmt.Sprint(significant, "e", exponent.Add(exponent, big.NewInt(int64(len(all)-len(significant)-len(fraction)))))
}

func isObject(text string, options ...jsontext.Options) bool {
	return jsontext.Value(text).IsValid(options...) && jsontext.Value(text).Kind() == '{'
}

func fingerprintOf(match Match, text string) (Fingerprint, error) {
	e := NewExtractor("", match)
	err := e.Read(record.Record{Bytes: []byte(text)})
	return e.Fingerprint(), err
}

func addPairs(f *testing.F) {
	f.Helper()
	f.Add(`{"a":1.0,"b":[null,true,"\u00e9"]}`, ` {"b":[null,true,"é"], "\u0061":10e-1}`)
	f.Add(`{"a":{"b":-0.0,"c":{}},"d":"\ud83d\ude00"}`, `{"a":{"c":{},"b":0E+7}}`)
	f.Add(`{"a":120e99999999999999999999}`, `{"a":0.012e100000000000000000003}`)
	f.Add(`{"a":["b","c"]}`, `{"a":["bc"]}`)
	f.Add(`{"a":1,"a":2}`, `{"b":1,"b":"\ud800"} x`)
}

// validityCheck returns a check that reuses its extractors, since an invalid record must
// not affect the next one.
func validityCheck(t *testing.T) func(text string) {
	t.Helper()
	whole, unread := NewExtractor("", Match{}), NewExtractor("", Match{Fields: paths(t, "/a-member-that-no-input-has")})
	return func(text string) {
		r := record.Record{Bytes: []byte(text)}
		if err := whole.Read(r); (err == nil) != isObject(text) && !errors.Is(err, ErrTooDeep) {
			t.Errorf("%q as a whole: %v", text, err)
		} else if err == nil {
			if fresh, _ := fingerprintOf(Match{}, text); fresh != whole.Fingerprint() {
				t.Errorf("the fingerprint of %q depends on the record before", text)
			}
		}
		// In valid UTF-8, all that this option allows is half a surrogate pair.
		isValid := isObject(text, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(utf8.ValidString(text)))
		if err := unread.Read(r); (err == nil) != isValid && !errors.Is(err, ErrTooDeep) {
			t.Errorf("%q with no member read: %v", text, err)
		}
	}
}

func TestValidityAgreesWithJSONTextForEveryChangedByte(t *testing.T) {
	for _, text := range []string{
		// The long string puts each byte at each place in a word, and the last is too near the end for one.
		`{"a": [-10.5e+3,0,true,false,null,{}],"b":{"c":"\"\ud83d\ude00é\n"},"d":"seventeen letters","e":"end"}`,
		// These names and values are just within, and just beyond, what skipMembers reads at once.
		`{"":"","sixteen letters.":12345678, "seventeen letters": 123456789,"n":10,"s":"two words and one letter, exactly","z":"far enough from the end"}`,
	} {
		check := validityCheck(t)
		for i := range len(text) {
			// A new extractor has no template, and so takes another path.
			for _, check := range []func(string){check, validityCheck(t)} {
				check(text[:i])
				check(text[:i] + text[i+1:])
			}
			for c := range 256 {
				changed := text[:i] + string([]byte{byte(c)}) + text[i+1:]
				check(changed)
				validityCheck(t)(changed)
			}
		}
	}
}

func TestAFieldIsFoundAmongSkippedMembersWhateverItsName(t *testing.T) {
	for _, name := range []string{"", "a", "id", "é", "eight...", "fifteen letters", "sixteen letters.", "seventeen letters"} {
		match := Match{Fields: []Path{{name, []string{name}}}}
		want, _ := fingerprintOf(match, fmt.Sprintf(`{%q:"x"}`, name))
		const form = `{"first":1,%[1]q:"x","other":"enough text for the scanner to look ahead"%[2]s,"last":"and as much text again after it"}`
		if got, err := fingerprintOf(match, fmt.Sprintf(form, name, "")); got != want || err != nil {
			t.Errorf("%q is not found: %v", name, err)
		}
		if _, err := fingerprintOf(match, fmt.Sprintf(form, name, fmt.Sprintf(",%q:2", name))); err == nil {
			t.Errorf("a second %q goes unnoticed", name)
		}
	}
}

func FuzzValidityAgreesWithJSONText(f *testing.F) {
	addPairs(f)
	f.Fuzz(func(t *testing.T, text, next string) {
		check := validityCheck(t)
		check(text)
		check(next)
	})
}

func FuzzFingerprintsAreEqualOnlyForEqualValues(f *testing.F) {
	addPairs(f)
	f.Fuzz(func(t *testing.T, x, y string) {
		if !isObject(x) || !isObject(y) || strings.Count(x+y, "[")+strings.Count(x+y, "{") > MaxDepth {
			return
		}
		for _, rule := range []struct {
			match Match
			keeps func(name string) bool
		}{
			{Match{}, func(string) bool { return true }},
			{Match{Fields: paths(t, "a b")}, func(name string) bool { return name == "a" || name == "b" }},
			{Match{Ignore: paths(t, "a")}, func(name string) bool { return name != "a" }},
		} {
			read := func(text string) (Fingerprint, string) {
				var members map[string]json.RawMessage
				fingerprint, err := fingerprintOf(rule.match, text)
				if err := errors.Join(err, json.Unmarshal([]byte(text), &members)); err != nil {
					t.Fatalf("%q: %v", text, err)
				}
				maps.DeleteFunc(members, func(name string, _ json.RawMessage) bool { return !rule.keeps(name) })
				kept, _ := json.Marshal(members)
				return fingerprint, canonical(t, kept)
			}
			ofX, formX := read(x)
			ofY, formY := read(y)
			if (ofX == ofY) != (formX == formY) {
				t.Errorf("under %v, %s and %s have the fingerprints %x and %x", rule.match, formX, formY, ofX, ofY)
			}
			// Two inputs are seldom equal by chance, but each equals its own form.
			if ofForm, _ := read(formX); ofForm != ofX {
				t.Errorf("under %v, %s differs from %s", rule.match, x, formX)
			}
		}
	})
}

// resultOf returns everything that an Extractor reports about a record.
func resultOf(e *Extractor, text string) string {
	if err := e.Read(record.Record{Bytes: []byte(text)}); err != nil {
		return err.Error()
	}
	field, missing := e.Missing()
	return fmt.Sprintf("%x %q %v %t", e.Fingerprint(), e.Probe(0), field, missing)
}

// checkTemplate compares reading a record by the template of another with parsing it. It
// returns for how many rules the template matched.
func checkTemplate(t *testing.T, first, second string) (matched int) {
	t.Helper()
	for _, match := range []Match{{}, {Ignore: paths(t, "a b.c /d/0")}, {Fields: paths(t, "a b")}, {Fields: paths(t, "b.c /d/1 e")}} {
		probe := paths(t, "b.t")
		primed, fresh := NewExtractor("", match, probe...), NewExtractor("", match, probe...)
		resultOf(primed, first)
		misses := primed.templates.misses
		got, want := resultOf(primed, second), resultOf(fresh, second)
		if got != want {
			t.Errorf("under %v, %q after %q gives %s, and by itself %s", match, second, first, got, want)
		}
		if primed.templates.misses == misses && fresh.templates.misses > 0 {
			matched++
		}
	}
	return matched
}

func TestATemplateChangesNoResult(t *testing.T) {
	const form = ` {"u":%s,"e":%s, "b":{"t":%s,"\u0063":%s,"x":{}},"an unread member with a long name":%s,"v":%s,"d":%s,"a" : %s,"w":%s}` + "\r"
	// In one slot this is too deep, and in another just not.
	deep := strings.Repeat("[", MaxDepth-1) + strings.Repeat("]", MaxDepth-1)
	values := []string{
		`1.50`, `"x"`, `"\u00e9"`, `""`, `null`, `true`, `[]`, `[1,"2"]`, `{"k":1,"c":2}`, `{"k":1,"k":2}`, deep,
		`12`, `"seventeen letters"`, "\"\t\"", `01`, `"\ud800"`, `nul`, ``, ` 1`, `1 `, `1,"e":2`, `"x`,
	}
	matched := 0
	for _, before := range []string{`1`, `"x"`, `{"c":0}`, `[0]`} {
		first := strings.ReplaceAll(form, "%s", before)
		for slot := range strings.Count(form, "%s") {
			for _, value := range values {
				second := strings.Replace(strings.Replace(form, "%s", before, slot), "%s", value, 1)
				matched += checkTemplate(t, first, strings.ReplaceAll(second, "%s", before))
			}
		}
		for i := range len(first) {
			checkTemplate(t, first, first[:i])
			checkTemplate(t, first, first[:i]+"0"+first[i+1:])
		}
		checkTemplate(t, first, first+"x")
	}
	if matched < 300 {
		t.Errorf("a template matched only %d times", matched)
	}
}

func FuzzATemplateChangesNoResult(f *testing.F) {
	f.Add(`{"a":1,"b":{"t":"x","c":[1]},"d":[1,2]}`, `"x"`, `{"c":null}`)
	f.Add(`{ "e" : {} , "b":{"c":{"z":true}}}`, `true`, `"\u00e9"`)
	f.Fuzz(func(t *testing.T, text, old, replacement string) {
		checkTemplate(t, text, text)
		checkTemplate(t, text, strings.Replace(text, old, replacement, 1))
	})
}
