package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestTheChartIsToScale(t *testing.T) {
	var b bench
	b.charted("Files by `id` & <time>", row{product: sample{1, 8, 9}, peerName: "Q&A", peer: sample{2}})
	b.charted("HTTP", row{product: sample{1}, peerName: "Redis, `always`", peer: sample{2}})
	path := filepath.Join(t.TempDir(), "chart.svg")
	if err := b.chart.save(path); err != nil {
		t.Fatal(err)
	}
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Texts []string `xml:"text"`
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
		Line struct {
			Top    float64 `xml:"x1,attr"`
			Bottom float64 `xml:"x2,attr"`
		} `xml:"line"`
	}
	if err := xml.Unmarshal(file, &svg); err != nil {
		t.Fatalf("%v in\n%s", err, file)
	}
	labels := []string{"Files by id & <time>", "against Q&A", "4×", "HTTP", "against Redis, always", "0.5×"}
	if got := svg.Texts[1 : len(svg.Texts)-1]; !slices.Equal(got, labels) {
		t.Errorf("the bars are labelled %q, want %q", got, labels)
	}
	if bars := svg.Rects[1:]; len(bars) != 2 || bars[0].Width != "350.0" || bars[1].Width != "43.8" {
		t.Errorf("the bars are %v long, want 350 and an eighth of that", bars)
	}
	if want := barsLeft + 350.0/4; svg.Line.Top != want || svg.Line.Bottom != want {
		t.Errorf("the line for 1× is at %v, want %v", svg.Line, want)
	}
}

func TestAnEmptyChartIsRefused(t *testing.T) {
	if err := (chart{}).save(filepath.Join(t.TempDir(), "chart.svg")); err == nil {
		t.Error("it was saved")
	}
}
