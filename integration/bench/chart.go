package main

import (
	"fmt"
	"html"
	"strings"
)

const (
	chartWidth  = 720
	labelsWidth = 170
	barsWidth   = 450
	lineHeight  = 20
)

var charted = []figure{
	{work: writeLarge, unit: megabytesPerSecond},
	{work: writeSmall, unit: perSecond},
	{work: writeOne, unit: p50},
	{work: readSmall, unit: perSecond},
	{work: upsertKeys, unit: perSecond},
	{work: getKeys, unit: perSecond},
}

// chart draws the medians of the main works as SVG, each work on a scale of its own.
func (r *results) chart() string {
	var body strings.Builder
	y := 0
	label := func(x int, attributes, text string) {
		fmt.Fprintf(&body, `<text x="%d" y="%d" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
	}
	for _, panel := range charted {
		var names []string
		medians, longest := map[string]float64{}, 0.0
		for _, e := range r.entries {
			if median, measured := r.median(figure{e.work, e.contestant, panel.unit}); measured && e.work == panel.work {
				names, medians[e.contestant], longest = append(names, e.contestant), median, max(longest, median)
			}
		}
		title := panel.work + ", " + panel.unit
		if panel.unit == p50 {
			title += " (less is better)"
		}
		y += lineHeight * 3 / 2
		label(10, `font-weight="bold"`, title)
		for _, name := range names {
			width, colour := int(barsWidth*medians[name]/longest), "#9aa5b1"
			if y += lineHeight; name == tarn {
				colour = "#0b7285"
			}
			label(labelsWidth-8, `text-anchor="end"`, name)
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="14" fill="%s"/>`+"\n", labelsWidth, y-12, max(width, 1), colour)
			label(labelsWidth+width+6, "", number(medians[name]))
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">`+"\n"+
		`<rect width="100%%" height="100%%" fill="white"/>`+"\n%s</svg>\n", chartWidth, y+lineHeight, body.String())
}
