package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// format is a way to write usage events, one to a line.
type format struct {
	extension, header, line string
	customers               int
	// start is the time of the first event.
	start time.Time
	// hasConflicts gives some of the resent events another amount.
	hasConflicts bool
	// isVaried gives each event its own order of members, and its own choice of the optional ones.
	isVaried bool
}

var (
	ndjson = format{
		extension: "ndjson", customers: 5000, start: firstEvent,
		line: `{"id":"%s","time":"%s","source":"%s","customer":"c-%d","type":"%s",` +
			`"data":{"model":"%s","input":%d,"output":%d,"cost":0.%04d,"cached":%t}}` + "\n",
	}
	varied = format{extension: "varied.ndjson", customers: 5000, start: firstEvent, isVaried: true}
	csv    = format{
		extension: "csv", customers: 5000, start: firstEvent,
		header: "id,time,source,customer,type,model,input,output,cost,cached\n",
		line:   "%s,%s,%s,c-%d,%s,%s,%d,%d,0.%04d,%t\n",
	}
)

var (
	firstEvent = time.Date(2026, time.May, 18, 0, 0, 0, 0, time.UTC)
	sources    = []string{"eu-west", "us-east", "ap-south"}
	types      = []string{"completion", "embedding", "speech"}
	models     = []string{"small", "medium", "large"}
)

// appendRecord appends the line at a position of the traffic.
func (f format) appendRecord(to []byte, position int) []byte {
	event, resent := eventAt(position)
	_, state := identity(event)
	draw := func(limit int) int {
		state = mix(state)
		return below(limit, state)
	}
	pick := func(from []string) string { return from[draw(len(from))] }
	at := f.start.Add(time.Duration(event) * time.Millisecond).Format("2006-01-02T15:04:05.000Z")
	var change int
	if f.hasConflicts && resent && conflictsAt(position, event) {
		change = 8000
	}
	line := f.line
	if f.isVaried {
		line = variedLine(event)
	}
	return fmt.Appendf(to, line, uuid(event), at, pick(sources), draw(f.customers), pick(types),
		pick(models), draw(8000)+change, draw(1000), draw(10_000), draw(4) == 0)
}

// variedLine returns a line like that of [ndjson], and as long on average. Each optional member is in half of the events.
func variedLine(event int) string {
	random := rand.New(rand.NewPCG(seed, mix(event))) //nolint:gosec // The traffic must be the same in every run.
	object := func(members []string, optional ...string) string {
		for _, member := range optional {
			if random.IntN(2) == 0 {
				members = append(members, member)
			}
		}
		random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		return "{" + strings.Join(members, ",") + "}"
	}
	data := object([]string{`"model":"%[6]s"`, `"input":%[7]d`, `"output":%[8]d`}, `"cost":0.%04[9]d`, `"cached":%[10]t`, `"tier":"standard"`)
	return object([]string{`"id":"%[1]s"`, `"time":"%[2]s"`, `"customer":"c-%[4]d"`, `"type":"%[5]s"`, `"data":` + data}, `"source":"%[3]s"`, `"project":"search"`, `"user":null`) + "\n"
}

// uuid returns an event's id, in the form of a random UUID.
func uuid(event int) string {
	high, low := identity(event)
	return fmt.Sprintf("%08x-%04x-4%03x-%04x-%012x", high>>32, high>>16&0xffff, high&0xfff, 0x8000|low>>50, low&(1<<48-1))
}
