package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// sample is several measurements of one thing.
type sample []float64

func (s sample) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// percentile returns the smallest value that p percent of the values do not exceed.
func (s sample) percentile(p int) float64 {
	return slices.Sorted(slices.Values(s))[(len(s)*p+99)/100-1]
}

// per divides each value by n.
func (s sample) per(n int) (shares sample) {
	for _, value := range s {
		shares = append(shares, value/float64(n))
	}
	return shares
}

// rates converts durations in seconds, each for n operations, to operations per second.
func (s sample) rates(n int) (rates sample) {
	for _, elapsed := range s {
		rates = append(rates, float64(n)/elapsed)
	}
	return rates
}

// unit is a way to print a figure that is kept in seconds or bytes, or as a plain number.
type unit struct {
	size   float64
	suffix string
}

var (
	seconds      = unit{1, " s"}
	milliseconds = unit{1e-3, " ms"}
	microseconds = unit{1e-6, " µs"}
	perSecond    = unit{1, "/s"}
	plainBytes   = unit{1, " B"}
	mebibytes    = unit{1 << 20, " MiB"}
	times        = unit{1, "×"}
)

func (u unit) format(value float64) string { return u.digits(value) + u.suffix }

// summary gives a sample's median, and its range if it has one.
func (u unit) summary(s sample) string {
	if len(s) == 1 {
		return u.format(s[0])
	}
	return fmt.Sprintf("%s (%s–%s)", u.format(s.median()), u.digits(slices.Min(s)), u.digits(slices.Max(s)))
}

// digits gives a small figure to three significant digits, and a large one whole.
func (u unit) digits(value float64) string {
	value /= u.size
	if value < 100 {
		return strconv.FormatFloat(value, 'g', 3, 64)
	}
	return grouped(int(math.Round(value)))
}

func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
