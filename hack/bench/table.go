package main

import (
	"context"
	"fmt"
	"strings"
)

// table is what a part reports.
type table struct {
	title string
	rows  []row
}

// measureAll takes measurements in order, and makes one table of their rows.
func measureAll(ctx context.Context, title string, measures ...func(context.Context) ([]row, error)) (table, error) {
	t := table{title: title}
	for _, measure := range measures {
		rows, err := measure(ctx)
		if err != nil {
			return t, err
		}
		t.rows = append(t.rows, rows...)
	}
	return t, nil
}

// row compares the product with a peer, or with itself at a smaller size.
type row struct {
	measure string
	unit    unit
	product sample
	// peer may be empty, and then there is no ratio.
	peerName string
	peer     sample
	target   target
}

// target is the bound that a row should meet. The zero value is for a figure that is only reported.
type target struct {
	// bound is for the ratio if onRatio is set, and otherwise for the product's figure.
	bound            float64
	onRatio, ceiling bool
}

func atLeast(figure float64) target     { return target{bound: figure} }
func atMost(figure float64) target      { return target{bound: figure, ceiling: true} }
func ratioAtMost(ratio float64) target  { return target{bound: ratio, onRatio: true, ceiling: true} }
func ratioAtLeast(ratio float64) target { return target{bound: ratio, onRatio: true} }

func (t table) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "### %s\n\n| Measure | dedup | Against | Its figure | Ratio | Target | Reached |\n%s|\n", t.title, strings.Repeat("| --- ", 7))
	for _, r := range t.rows {
		var peer, ratio string
		if len(r.peer) > 0 {
			peer, ratio = r.unit.summary(r.peer), times.format(r.ratio())
		}
		target, reached := r.verdict()
		fmt.Fprintf(&text, "| %s |\n", strings.Join([]string{r.measure, r.unit.summary(r.product), r.peerName, peer, ratio, target, reached}, " | "))
	}
	return text.String()
}

// ratio is always the product's figure over the peer's. If they took turns, it is the median of the
// rounds' ratios, which a change in the machine's speed affects less than a ratio of medians.
func (r row) ratio() float64 {
	if len(r.product) != len(r.peer) {
		return r.product.median() / r.peer.median()
	}
	ratios := make(sample, len(r.product))
	for i := range ratios {
		ratios[i] = r.product[i] / r.peer[i]
	}
	return ratios.median()
}

func (r row) verdict() (goal, reached string) {
	if r.target == (target{}) {
		return "", ""
	}
	value, u := r.product.median(), r.unit
	if r.target.onRatio {
		value, u = r.ratio(), times
	}
	goal, ok := "at least ", value >= r.target.bound
	if r.target.ceiling {
		goal, ok = "at most ", value <= r.target.bound
	}
	goal += u.format(r.target.bound)
	if ok {
		return goal, "yes"
	}
	return goal, "**no**"
}
