package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/key"
	"metering.dev/dedup/engine/window"
)

const (
	defaultDuration  v1alpha1.Duration = "30d"
	defaultRetention v1alpha1.Duration = "60d"
)

const maxFields = 64

// Compile checks a spec and returns its rule. It does not require the fields that
// only a cluster needs; [Validate] does.
func Compile(spec v1alpha1.DeduplicatorSpec) (engine.Rule, error) {
	var p problems
	rule := p.compile(spec)
	return rule, p.err()
}

func (p *problems) compile(spec v1alpha1.DeduplicatorSpec) engine.Rule {
	rule := engine.Rule{Epoch: int(spec.StateEpoch)}
	match := *cmp.Or(spec.Match, &v1alpha1.Match{})
	rule.Match, rule.OnMissingField = p.match(match)
	rule.ConflictFields = p.fields("spec.match.conflictFields", match.ConflictFields, maxFields)
	rule.Window, rule.EventTime = p.timing(spec)
	rule.AgeLimit, rule.Ledger = p.ageLimit(spec, rule.EventTime), p.ledger(spec)
	rule.PassDuplicates = choose(p, "spec.onDuplicate", spec.OnDuplicate,
		v1alpha1.OnDuplicateDiscard, v1alpha1.OnDuplicatePass) == v1alpha1.OnDuplicatePass
	if spec.StateEpoch < 0 {
		p.add("spec.stateEpoch", "is negative: write 0 or more")
	}
	p.checkMode(spec)
	if spec.Batch != nil && spec.Batch.ArrivalTimeField != "" {
		rule.ArrivalTime = &engine.Timestamp{Field: p.field("spec.batch.arrivalTimeField", spec.Batch.ArrivalTimeField)}
		rule.ArrivalTime.Format = p.format("spec.batch.arrivalTimeField", window.ISO8601, time.UTC, "")
	}
	p.input(spec, &rule)
	rule.CSV = p.csv(*cmp.Or(spec.CSV, &v1alpha1.CSV{}), rule)
	rule.Previous = p.previousRule(spec)
	return rule
}

func (p *problems) match(m v1alpha1.Match) (key.Match, engine.MissingFieldPolicy) {
	switch choose(p, "spec.match.type", m.Type, v1alpha1.MatchAllFields, v1alpha1.MatchSpecificFields) {
	case v1alpha1.MatchAllFields:
		p.forbid(len(m.Fields) > 0, "spec.match.fields", "AllFields", "type: SpecificFields")
		p.forbid(m.OnMissingField != "", "spec.match.onMissingField", "AllFields", "type: SpecificFields")
		p.forbid(len(m.ConflictFields) > 0, "spec.match.conflictFields", "AllFields", "type: SpecificFields")
	case v1alpha1.MatchSpecificFields:
		p.forbid(len(m.IgnoreFields) > 0, "spec.match.ignoreFields", "SpecificFields", "type: AllFields")
		if len(m.Fields) == 0 {
			p.add("spec.match.fields", "SpecificFields requires at least one field: write fields: [id]")
		}
	}
	match := key.Match{Fields: p.fields("spec.match.fields", m.Fields, maxFields), Ignore: p.fields("spec.match.ignoreFields", m.IgnoreFields, maxFields)}
	match.Normalize = p.normalize(m.Normalize)
	switch choose(p, "spec.match.onMissingField", m.OnMissingField,
		v1alpha1.OnMissingFieldError, v1alpha1.OnMissingFieldAccept, v1alpha1.OnMissingFieldCompare) {
	case v1alpha1.OnMissingFieldAccept:
		return match, engine.AcceptMissing
	case v1alpha1.OnMissingFieldCompare:
		return match, engine.CompareMissing
	default:
		return match, engine.RejectMissing
	}
}

func (p *problems) normalize(names []v1alpha1.Normalization) (n key.Normalization) {
	const path = "spec.match.normalize"
	choices := []v1alpha1.Normalization{v1alpha1.NormalizeNumbersAsText, v1alpha1.NormalizeTrim, v1alpha1.NormalizeLowerCase}
	for i, name := range names {
		switch {
		case !slices.Contains(choices, name):
			p.add(fmt.Sprintf("%s[%d]", path, i), fmt.Sprintf("is %.64q: write %s", name, oneOf(choices)))
		case slices.Contains(names[:i], name):
			p.add(path, fmt.Sprintf("%s is listed twice: write it once", name))
		}
	}
	return key.Normalization{
		NumbersAsText: slices.Contains(names, v1alpha1.NormalizeNumbersAsText),
		Trim:          slices.Contains(names, v1alpha1.NormalizeTrim),
		LowerCase:     slices.Contains(names, v1alpha1.NormalizeLowerCase),
	}
}

func (p *problems) fields(path string, names []v1alpha1.FieldName, most int) []key.Path {
	p.limitCount(path, len(names), most)
	var fields []key.Path
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			p.add(path, fmt.Sprintf("%q is listed twice: write it once", name))
		}
		fields = append(fields, p.field(fmt.Sprintf("%s[%d]", path, i), name))
	}
	return fields
}

func (p *problems) field(path string, name v1alpha1.FieldName) key.Path {
	p.limitLength(path, string(name), 256)
	field, err := key.ParsePath(string(name))
	p.check(path, err)
	return field
}

func (p *problems) timing(spec v1alpha1.DeduplicatorSpec) (w window.Window, eventTime *engine.Timestamp) {
	strategy := choose(p, "spec.strategy", spec.Strategy, v1alpha1.StrategyRollingDuration, v1alpha1.StrategyFixedCalendarWindow)
	switch strategy {
	case v1alpha1.StrategyRollingDuration:
		p.forbid(spec.Calendar != nil, "spec.calendar", "RollingDuration", "strategy: FixedCalendarWindow")
		rolling := cmp.Or(spec.Rolling, &v1alpha1.Rolling{})
		w.Duration, w.Reset = p.duration("spec.rolling.duration", cmp.Or(rolling.Duration, defaultDuration)), rolling.ResetOnDuplicate
	case v1alpha1.StrategyFixedCalendarWindow:
		p.forbid(spec.Rolling != nil, "spec.rolling", "FixedCalendarWindow", "strategy: RollingDuration")
		w.Calendar = p.calendar(spec.Calendar)
	}
	switch choose(p, "spec.referenceTime", spec.ReferenceTime, v1alpha1.ReferenceProcessingTime, v1alpha1.ReferenceEventTime) {
	case v1alpha1.ReferenceProcessingTime:
		p.forbid(spec.EventTime != nil, "spec.eventTime", "ProcessingTime", "referenceTime: EventTime")
	case v1alpha1.ReferenceEventTime:
		if strategy == v1alpha1.StrategyRollingDuration {
			p.add("spec.strategy", "RollingDuration uses the system clock, so it cannot be combined with EventTime: "+
				"write strategy: FixedCalendarWindow, or referenceTime: ProcessingTime")
		}
		eventTime, w.Duration = p.eventTime(spec.EventTime, *cmp.Or(w.Calendar, &window.Calendar{Zone: time.UTC}))
	}
	return w, eventTime
}

var weekdays = []v1alpha1.Weekday{"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"}

// calendar returns nil if the unit is missing or invalid.
func (p *problems) calendar(c *v1alpha1.Calendar) *window.Calendar {
	if c == nil {
		p.add("spec.calendar", "is required with FixedCalendarWindow: write calendar: {unit: Day}")
		return nil
	}
	zone := p.zone("spec.calendar.timeZone", c.TimeZone, time.UTC)
	weekStart := slices.Index(weekdays, choose(p, "spec.calendar.weekStart", c.WeekStart, weekdays...))
	units := []v1alpha1.CalendarUnit{v1alpha1.UnitHour, v1alpha1.UnitDay, v1alpha1.UnitWeek, v1alpha1.UnitMonth}
	if c.Unit == "" {
		p.add("spec.calendar.unit", "is required: write "+oneOf(units))
		return nil
	}
	if choose(p, "spec.calendar.unit", c.Unit, units...) == "" {
		return nil
	}
	p.forbid(c.WeekStart != "" && c.Unit != v1alpha1.UnitWeek, "spec.calendar.weekStart", string(c.Unit)+" windows", "unit: Week")
	return &window.Calendar{Unit: window.Unit(c.Unit), Zone: zone, WeekStart: (time.Monday + time.Weekday(weekStart)) % 7}
}

var shortestRetention = map[window.Unit]v1alpha1.Duration{window.Hour: "1h", window.Day: "1d", window.Week: "7d", window.Month: "31d"}

func (p *problems) eventTime(e *v1alpha1.EventTime, calendar window.Calendar) (*engine.Timestamp, time.Duration) {
	if e == nil {
		p.add("spec.eventTime", "is required with EventTime: write eventTime: {field: time, format: ISO8601}")
		return nil, 0
	}
	var timestamp engine.Timestamp
	if e.Field == "" {
		p.add("spec.eventTime.field", "is required: write the name of the field that holds the timestamp")
	} else {
		timestamp.Field = p.field("spec.eventTime.field", e.Field)
	}
	zone := p.zone("spec.eventTime.timeZone", e.TimeZone, calendar.Zone)
	timestamp.Format = p.format("spec.eventTime.format", e.Format, zone, calendar.Unit)

	const path = "spec.eventTime.retention"
	retention, shortest := p.duration(path, cmp.Or(e.Retention, defaultRetention)), shortestRetention[calendar.Unit]
	if retention > 0 && shortest != "" && retention < p.duration(path, shortest) {
		p.add(path, fmt.Sprintf("is shorter than a %s, so a key would be forgotten within its window: write at least %s", calendar.Unit, shortest))
	}
	return &timestamp, retention
}

const writeFormat = "write ISO8601, epoch_s, epoch_ms, epoch_us, epoch_ns, or a pattern such as yyyy-MM-dd"

func (p *problems) format(path, name string, zone *time.Location, unit window.Unit) window.Format {
	if name == "" {
		p.add(path, "is required: "+writeFormat)
		return window.Format{}
	}
	p.limitLength(path, name, 128)
	format, err := window.NewFormat(name, zone, unit)
	p.check(path, err)
	return format
}

func (p *problems) duration(path string, text v1alpha1.Duration) time.Duration {
	d, err := window.ParseDuration(string(text))
	p.check(path, err)
	return d
}

func (p *problems) zone(path string, name v1alpha1.TimeZone, fallback *time.Location) *time.Location {
	if name == "" {
		return fallback
	}
	zone, err := window.LoadZone(string(name))
	p.check(path, err)
	return cmp.Or(zone, fallback)
}
