package window

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

const day = 24 * time.Hour

// The digit counts keep the sum within a time.Duration.
var durationSyntax = regexp.MustCompile(`^(?:(\d{1,5})d)?(?:(\d{1,5})h)?(?:(\d{1,6})m)?(?:(\d{1,8})s)?$`)

var durationUnits = [...]struct {
	suffix string
	length time.Duration
}{{"d", day}, {"h", time.Hour}, {"m", time.Minute}, {"s", time.Second}}

// ParseDuration reads a span such as 90s, 12h, 30d or 1d12h. A day is 24 hours,
// and zero is refused.
func ParseDuration(text string) (time.Duration, error) {
	var total time.Duration
	if parts := durationSyntax.FindStringSubmatch(text); parts != nil {
		for i, unit := range durationUnits {
			if count, err := strconv.Atoi(parts[i+1]); err == nil {
				total += time.Duration(count) * unit.length
			}
		}
	}
	if total == 0 {
		return 0, fmt.Errorf("%q is not a duration above zero: write whole days, hours, minutes and seconds, such as 90s, 12h, 30d or 1d12h", text)
	}
	return total, nil
}

func formatDuration(d time.Duration) string {
	var text []byte
	for _, unit := range durationUnits {
		if d >= unit.length {
			text = fmt.Appendf(text, "%d%s", int64(d/unit.length), unit.suffix)
			d %= unit.length
		}
	}
	return string(text)
}
