package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"metering.dev/dedup/api/v1alpha1"
)

// Schedule is when a batch meter runs.
type Schedule struct {
	Cron string
	Zone *time.Location
	// Rerun holds the slots that the manifest asks to run again, oldest first.
	Rerun []Slot
	// times works on clock readings, which are held as if they were UTC.
	times *cron.SpecSchedule
	// readsByTime is whether an input has {time} in it.
	readsByTime bool
}

// Slot is a time of a schedule, as the clocks of its zone show it. The hour that
// repeats in autumn thus has one slot, just as it has one set of paths.
type Slot struct{ clock time.Time }

const (
	slotLayout = "2006-01-02T15:04"
	// pathLayout has no colon, which some file systems refuse.
	pathLayout = "2006-01-02T1504"
)

var (
	cronSyntax  = regexp.MustCompile(`^(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|[-*?,/0-9A-Za-z]+( +[-*?,/0-9A-Za-z]+){4})$`)
	slotSyntax  = regexp.MustCompile(`^\d{4}-\d\d-\d\d(T\d\d:\d\d)?$`)
	placeholder = regexp.MustCompile(`\{(time|date(?:-(\d{1,4}))?)\}`)
	braces      = regexp.MustCompile(`\{[^{}]*\}?`)
)

// ScheduleOf returns a spec's schedule, or nil if it has none.
func ScheduleOf(spec v1alpha1.DeduplicatorSpec) (*Schedule, error) {
	if spec.Batch == nil {
		return nil, nil
	}
	var p problems
	s := p.schedule(spec)
	return s, p.err()
}

// String returns the slot as [Schedule.Parse] takes it. Slots sort as these do.
func (s Slot) String() string { return s.clock.Format(slotLayout) }

// Expand replaces {date}, {date-N} and {time} in a path.
func (s Slot) Expand(path string) string {
	return placeholder.ReplaceAllStringFunc(path, func(match string) string {
		if match == "{time}" {
			return s.clock.Format(pathLayout)
		}
		days, _ := strconv.Atoi(placeholder.FindStringSubmatch(match)[2]) // {date} is 0 days back.
		return s.clock.AddDate(0, 0, -days).Format(time.DateOnly)
	})
}

// Identify returns what tells the slot's run from the schedule's others. That is just its
// date where the time plays no part, so that a schedule moved to another hour repeats no day.
func (s *Schedule) Identify(slot Slot) string {
	if !s.readsByTime && len(s.slotsOfDay(slot.clock)) == 1 {
		return slot.clock.Format(time.DateOnly)
	}
	return slot.String()
}

// Next returns when Kubernetes starts the first run after t.
func (s *Schedule) Next(t time.Time) time.Time {
	local := *s.times
	local.Location = s.Zone
	return local.Next(t)
}

// At returns the slot that the zone's clocks show at t.
func (s *Schedule) At(t time.Time) Slot { return Slot{s.clockAt(t).Truncate(time.Minute)} }

func (s *Schedule) clockAt(t time.Time) time.Time {
	_, offset := t.In(s.Zone).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// latestClock is the latest that the clocks have shown by t, so it never goes back.
func (s *Schedule) latestClock(t time.Time) time.Time {
	clock := s.clockAt(t)
	if changed, _ := t.In(s.Zone).ZoneBounds(); !changed.IsZero() {
		if before := s.clockAt(changed.Add(-time.Nanosecond)); before.After(clock) {
			return before
		}
	}
	return clock
}

// Parse reads one of the schedule's times, or a date on which it has just one.
func (s *Schedule) Parse(text string) (Slot, error) {
	clock, err := time.Parse(slotLayout[:min(len(text), len(slotLayout))], text)
	if err != nil || !slotSyntax.MatchString(text) {
		return Slot{}, fmt.Errorf(`is %.32q: write a date or a time of the schedule, in quotes, such as "2026-05-18" or "2026-05-18T04:00"`, text)
	}
	day := s.slotsOfDay(clock)
	switch isDate := len(text) == len(time.DateOnly); {
	case len(day) == 0:
		return Slot{}, fmt.Errorf("the schedule has no run on %s: write a time such as %q", clock.Format(time.DateOnly), Slot{s.times.Next(clock)})
	case isDate && len(day) == 1:
		return day[0], nil
	case !isDate && slices.Contains(day, Slot{clock}):
		return Slot{clock}, nil
	default:
		return Slot{}, fmt.Errorf("%s names no single run of the schedule: write a time such as %q", text, day[0])
	}
}

// OfJob returns the time for which a CronJob made the Job of that name. Kubernetes ends
// the name with that time, in minutes since 1970, and tells a pod nothing else of it.
func (s *Schedule) OfJob(name string) (Slot, error) {
	minutes, err := strconv.ParseInt(name[strings.LastIndexByte(name, '-')+1:], 10, 32)
	slot := s.At(time.Unix(minutes*60, 0))
	if err != nil || slot.clock.Year() < 2020 || !slices.Contains(s.slotsOfDay(slot.clock), slot) {
		return Slot{}, errors.New("this Job was not started by the schedule, so it has no scheduled time: write the date under spec.batch.rerun")
	}
	return slot, nil
}

// Between yields the slots after from and before to. One in the hour that repeats counts
// at its first time. Those that the clocks skip in spring count only if their day has no run at all.
func (s *Schedule) Between(from, to time.Time) iter.Seq[Slot] {
	return func(yield func(Slot) bool) {
		for slot := range s.slots(s.latestClock(from), s.latestClock(to)) {
			if !s.isShown(slot) && slices.ContainsFunc(s.slotsOfDay(slot.clock), s.isShown) {
				continue
			}
			if !yield(slot) {
				return
			}
		}
	}
}

// isShown is false for a slot that the clocks skip.
func (s *Schedule) isShown(slot Slot) bool {
	c := slot.clock
	return s.At(time.Date(c.Year(), c.Month(), c.Day(), c.Hour(), c.Minute(), 0, 0, s.Zone)) == slot
}

func (s *Schedule) slots(after, before time.Time) iter.Seq[Slot] {
	return func(yield func(Slot) bool) {
		for clock := s.times.Next(after); !clock.IsZero() && clock.Before(before); clock = s.times.Next(clock) {
			if !yield(Slot{clock}) {
				return
			}
		}
	}
}

func (s *Schedule) slotsOfDay(clock time.Time) []Slot {
	midnight := clock.Truncate(24 * time.Hour)
	return slices.Collect(s.slots(midnight.Add(-time.Second), midnight.AddDate(0, 0, 1)))
}

func (p *problems) schedule(spec v1alpha1.DeduplicatorSpec) *Schedule {
	b := spec.Batch
	for i, input := range b.Input {
		p.checkPlaceholders(fmt.Sprintf("spec.batch.input[%d]", i), input, b)
	}
	for i, billed := range b.History {
		p.checkPlaceholders(fmt.Sprintf("spec.batch.history[%d]", i), billed, b)
	}
	p.checkPlaceholders("spec.batch.output", b.Output, b)
	p.checkPlaceholders("spec.batch.errors", b.Errors, b)
	if b.Schedule == "" {
		if b.ScheduleTimeZone != "" {
			p.add("spec.batch.scheduleTimeZone", "has no effect without a schedule: remove it, or write batch.schedule")
		}
		if len(b.Rerun) > 0 {
			p.add("spec.batch.rerun", "has no effect without a schedule: remove it, and change batch.runID to run again")
		}
		return nil
	}
	if b.Output != "" && !placeholder.MatchString(string(b.Output)) {
		p.add("spec.batch.output", "would be overwritten by every run of the schedule: put {date}, {date-1} or {time} in it")
	}

	// A fault in the calendar's zone is reported there.
	zone := new(problems).zone("", cmp.Or(spec.Calendar, &v1alpha1.Calendar{}).TimeZone, time.UTC)
	s := &Schedule{Cron: b.Schedule, Zone: p.zone("spec.batch.scheduleTimeZone", b.ScheduleTimeZone, zone), times: p.cron(b.Schedule)}
	if s.times == nil {
		return nil
	}
	hasTime := func(path v1alpha1.Path) bool { return strings.Contains(string(path), "{time}") }
	s.readsByTime = slices.ContainsFunc(b.Input, hasTime)
	if s.readsByTime && b.Output != "" && !hasTime(b.Output) && len(s.slotsOfDay(s.times.Next(time.Unix(0, 0).UTC()))) > 1 {
		p.add("spec.batch.output", "would be overwritten by each run of a day, though they read different files: put {time} in it")
	}
	s.Rerun = p.reruns(s, b.Rerun)
	return s
}

// cron parses with the library that Kubernetes uses, and returns nil for a fault.
func (p *problems) cron(text string) *cron.SpecSchedule {
	const path, mend = "spec.batch.schedule", "write five fields, from the minute to the day of the week, such as 0 4 * * *, or @daily"
	if len(text) > 256 || !cronSyntax.MatchString(text) {
		p.add(path, mend+"; a zone goes in scheduleTimeZone")
		return nil
	}
	times, err := cron.ParseStandard("TZ=UTC " + text)
	if err != nil {
		p.add(path, fmt.Sprintf("%v: %s", err, mend))
		return nil
	}
	// The parser looks five years ahead, which from here takes in a leap day.
	if times.Next(time.Unix(0, 0)).IsZero() {
		p.add(path, "names a day that never comes: "+mend)
		return nil
	}
	return times.(*cron.SpecSchedule) //nolint:forcetypeassert // Only @every gives another.
}

func (p *problems) reruns(s *Schedule, texts []v1alpha1.ScheduledTime) (slots []Slot) {
	const most = 31
	p.limitCount("spec.batch.rerun", len(texts), most)
	for i, text := range texts[:min(len(texts), most)] {
		at := fmt.Sprintf("spec.batch.rerun[%d]", i)
		slot, err := s.Parse(string(text))
		if p.check(at, err); err == nil && slices.Contains(slots, slot) {
			p.add("spec.batch.rerun", fmt.Sprintf("%s stands twice: write it once", slot))
		}
		slots = append(slots, slot)
	}
	slices.SortFunc(slots, func(a, b Slot) int { return a.clock.Compare(b.clock) })
	return slots
}

func (p *problems) checkPlaceholders(path string, file v1alpha1.Path, b *v1alpha1.Batch) {
	if b.Schedule == "" {
		if strings.Contains(string(file), "{date") || strings.Contains(string(file), "{time}") {
			p.add(path, "has a placeholder for the scheduled time: write batch.schedule, or the date itself")
		}
	} else if unknown := braces.FindString(placeholder.ReplaceAllString(string(file), "")); unknown != "" {
		p.add(path, fmt.Sprintf("%.32q is not a placeholder: write {date}, {time}, or {date-N} for N days earlier", unknown))
	}
}
