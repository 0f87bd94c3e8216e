package main

import (
	"errors"
	"fmt"
	"html"
	"os"
	"strings"
)

// chart shows dedup's rate as a multiple of other tools' rates.
type chart []bar

type bar struct {
	workload, peer string
	ratio          float64
}

// charted adds a row that compares two rates to the chart, and returns it. The workload has room for about 45 characters.
func (b *bench) charted(workload string, r row) row {
	b.chart = append(b.chart, bar{workload, r.peerName, r.ratio()})
	return r
}

// The chart's layout, in pixels.
const (
	chartWidth, chartMargin = 760, 16
	barsLeft, barsTop       = 340, 48
	longestBar, barHeight   = 350, 22
	barPitch                = 44
)

func (c chart) save(path string) error {
	if len(c) == 0 {
		return errors.New("-chart: none of these parts compares dedup with another tool")
	}
	return os.WriteFile(path, []byte(c.svg()), 0o600)
}

// svg draws its own background, because an image cannot tell the theme of the page that shows it.
func (c chart) svg() string {
	const title = "dedup's rate as a multiple of the other tool's"
	largest := 1.0
	for _, b := range c {
		largest = max(largest, b.ratio)
	}
	parity, bottom := barsLeft+longestBar/largest, barsTop+len(c)*barPitch

	var out strings.Builder
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="14" fill="#1f2328">`+"\n",
		chartWidth, bottom+2*chartMargin)
	fmt.Fprintf(&out, "<title>%s</title>\n", title)
	out.WriteString(`<rect width="100%" height="100%" rx="6" fill="#f6f8fa"/>` + "\n")
	fmt.Fprintf(&out, `<text x="%d" y="28" font-size="16" font-weight="bold">%s</text>`+"\n", chartMargin, title)
	for i, b := range c {
		top, length := barsTop+i*barPitch, b.ratio*longestBar/largest
		fmt.Fprintf(&out, `<text x="%d" y="%d">%s</text>`+"\n", chartMargin, top+16, chartText(b.workload))
		fmt.Fprintf(&out, `<text x="%d" y="%d" font-size="12" fill="#59636e">against %s</text>`+"\n", chartMargin, top+32, chartText(b.peer))
		fmt.Fprintf(&out, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="#4493f8"/>`+"\n", barsLeft, top+8, length, barHeight)
		// The figure of a short bar goes beyond the line, which could otherwise cross it.
		fmt.Fprintf(&out, `<text x="%.1f" y="%d" font-weight="bold">%s</text>`+"\n", max(barsLeft+length, parity)+6, top+24, times.format(b.ratio))
	}
	fmt.Fprintf(&out, `<line x1="%.1f" y1="%d" x2="%.1[1]f" y2="%[3]d" stroke="#1f2328" stroke-dasharray="4 3"/>`+"\n", parity, barsTop, bottom)
	fmt.Fprintf(&out, `<text x="%.1f" y="%d" font-size="12" text-anchor="middle">1×: equally fast</text>`+"\n</svg>\n", parity, bottom+chartMargin)
	return out.String()
}

// chartText converts a table's Markdown to SVG text.
func chartText(markdown string) string {
	return html.EscapeString(strings.ReplaceAll(markdown, "`", ""))
}
