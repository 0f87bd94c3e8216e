package console_test

import (
	"net/url"
	"strings"
	"testing"
)

const found, notFound = "This event was accepted on 2026-05-18", "The meter does not know this event"

func TestATypedIDIsFoundHoweverItWasSent(t *testing.T) {
	f := open(t, byID)
	f.send(`{"id":7}`, `{"id":"8"}`, `{"id":"007"}`, `{"id":true}`, `{"id":" padded "}`, `{"id":"a\"<b>\\é"}`, `{"id":12345678901234567890}`, `{"id":9}`, `{"id":"9"}`)
	for _, id := range []string{"7", " 7\t", "7.0", "8", `"8"`, "007", "true", " padded ", `a"<b>\é`, "12345678901234567890"} {
		f.get("/console/event?key.id="+url.QueryEscape(id)).want(200, found).lacks(notFound, "different events")
	}
	for _, id := range []string{"07", "8.0", "null", "12345678901234567891", "1e999999999", "\xff"} {
		f.get("/console/event?key.id="+url.QueryEscape(id)).want(200, notFound, "look for this text in the error output").lacks(found)
	}
	f.get("/console/event?key.id=9").want(200, "2 different events match", found, `{"id": "9"}`, found, `{"id": 9}`)
	f.get("/console/event?key.id=+").want(400, "Fill in “id”")
	f.get("/console/event").want(200, "Type its ID").lacks("did not work", notFound)
}

func TestTheFormFollowsTheRule(t *testing.T) {
	const fields, byDay = "match: {type: SpecificFields, fields: ", ", strategy: FixedCalendarWindow, calendar: {unit: Day}, referenceTime: EventTime, eventTime: {field: at, format: ISO8601}"
	for _, test := range []struct {
		spec, record, query string
		status              int
		text                string
	}{
		{fields + "[id], normalize: [NumbersAsText]}", `{"id":7}`, "key.id=7", 200, found},
		{fields + "[data.a, data.b, /items/0/x~1y]}", `{"data":{"a":1,"b":"2"},"items":[{"x/y":3}]}`, "key.data.a=1&key.data.b=2&key./items/0/x~1y=3", 200, found},
		{fields + "[entry]}", `{"entry":1}`, "key.entry=1", 200, found},
		{fields + "[source, id]}", `{"source":"eu","id":1}`, "key.id=1", 400, "Fill in “source”"},
		{fields + "[source, id], onMissingField: Compare}", `{"source":null,"id":1}`, "key.id=1", 200, found},
		{fields + "[a, b, c, d, e, f]}", `{"a":1,"b":1,"c":1,"d":1,"e":1,"f":"1"}`, "key.a=1&key.b=1&key.c=1&key.d=1&key.e=1&key.f=1", 200, "too many ways to try them all"},
		{byID + byDay, `{"id":1,"at":"2026-05-17T10:00:00Z"}`, "key.id=1&key.at=2026-05-17T23:00:00Z", 200, found},
		{byID + byDay, `{"id":1,"at":"2026-05-17T10:00:00Z"}`, "key.id=1&key.at=Sunday", 400, "such as 2026-05-18T09:00:00Z"},
		{"match: {type: AllFields}", `{"id":1}`, "", 200, "compares whole records"},
	} {
		f := open(t, test.spec)
		f.send(test.record)
		f.get("/console/event?"+test.query).want(test.status, test.text).lacks("different events")
		f.paste(test.record).want(200, found)
	}
}

func TestPastingARecord(t *testing.T) {
	f := open(t, withLedger)
	f.send(event("a", "acme", "10"), event("a", "acme", "9000000"))
	for _, text := range []string{"{\r\n  \"id\" : \"a\"\r\n}\r\n", `[{"id":"a"}]`, "customer,id\r\nacme,a"} {
		f.paste(text).want(200, found, "reused the ID", "Conflict", "9000000")
	}
	f.get("/console/event?key.id="+url.QueryEscape(`{"id": "a"}`)).want(200, "its ID was used again", found)
	f.paste(event("a", "acme", "9000000")).want(200, "Its ID belongs to another record")
	f.paste(`{"id":"b"}`).want(200, "exactly as written", notFound)
	for text, want := range map[string]string{
		"":                           "Paste one record",
		"a":                          "not a JSON object",
		`{"id":`:                     "cut off",
		`[{"id":"a"`:                 "That is not a record",
		`{"customer":"acme"}`:        `"id" is absent`,
		`{"id":"a"} {"id":"b"}`:      "one record at a time",
		strings.Repeat("a", 300<<10): "too much text",
	} {
		f.paste(text).want(400, want)
	}
}

func TestAnEntryLeadsToItsEvent(t *testing.T) {
	f := open(t, byID)
	f.send("name;id", "\"a;b\";7", "c;7")
	f.get(f.get("/console/errors").want(200, "name;id c;7").links["What happened to this event?"]).want(200, found, "1 duplicate was dropped")
}

// TestMain also compares these pages with those of the standard html/template.
func TestUsersTextStaysTextOnEveryPage(t *testing.T) {
	const markup = `"'></textarea></pre></title></svg><script>alert(1)</script><!--`
	text := markup + "&amp;{{.}}`+javascript:%00é"
	f := open(t, withLedger)
	f.options.Name = text
	f.send(event(text, text, "1"), event(text, text, "2"), event("", "acme", "1"), "{\"id\":\"\u202e\xff\x00")
	typed := url.QueryEscape(text)
	f.get("/console").want(200, text, "Groups that lose most", text)
	f.get("/console/ledger?group="+typed).want(200, "Verdict", text+" Accepted")
	f.get("/console/errors").want(200, markup[2:], "· CONFLICT", "· MALFORMED_RECORD").lacks("\u202e", "\xff")
	f.get("/console/errors?contains="+typed).want(200, "· CONFLICT").lacks("MALFORMED_RECORD")
	f.get("/console/event?key.id="+typed).want(200, found, markup[2:])
	f.paste(text).want(400, "CSV header and row "+text)
	f.get("/console?by="+typed).want(400, "no totals of “"+text)
}
