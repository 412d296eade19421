package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

const (
	panelWidth, panelHeight = 420, 130
	labelWidth, barsWidth   = 105, 250
	barHeight, barStep      = 15, 22
)

// chart draws a panel of bars for each charted figure, two panels to a line.
func chart(results []*result) string {
	var panels strings.Builder
	count := 0
	for _, r := range results {
		for _, f := range r.figures {
			if f.charted {
				fmt.Fprintf(&panels, "<g transform=\"translate(%d %d)\">\n%s</g>\n", 15+count%2*panelWidth, 10+count/2*panelHeight, panel(r, f))
				count++
			}
		}
	}
	width, height := 2*panelWidth+15, (count+1)/2*panelHeight+35
	// The white ground keeps it legible on a dark page.
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]d %[2]d" width="%[1]d" font-family="sans-serif" font-size="12" fill="#1f2328">
<title>CPU and memory of restatus and other proxies</title>
<rect width="%[1]d" height="%[2]d" fill="#fff"/>
%[3]s<text x="15" y="%[4]d" fill="#59636e">Shorter is better. A bar is the median of the repeats, and its line runs from the least to the most.</text>
</svg>
`, width, height, panels.String(), height-12)
}

func panel(r *result, f figure) string {
	var svg strings.Builder
	fmt.Fprintf(&svg, "<text y=\"16\" font-weight=\"bold\">%s</text>\n", html.EscapeString(r.title+": "+f.label()))
	longest := 0.0
	for _, column := range r.columns {
		if s := r.spread(f, column); !math.IsNaN(s.median) {
			longest = max(longest, s.high)
		}
	}
	x := func(value float64) float64 { return labelWidth + value/longest*barsWidth }
	y := 28
	for _, column := range r.columns {
		s := r.spread(f, column)
		if math.IsNaN(s.median) {
			continue
		}
		colour := "#b6bec8"
		if column == restatus.name {
			colour = "#2f81f7"
		}
		fmt.Fprintf(&svg, `<text y="%d">%s</text><rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`,
			y+12, column, labelWidth, y, x(s.median)-labelWidth, barHeight, colour)
		fmt.Fprintf(&svg, `<path d="M%.1f %d.5H%.1f" stroke="#1f2328"/><text x="%.1f" y="%d">%s</text>`+"\n",
			x(s.low), y+barHeight/2, x(s.high), x(s.high)+6, y+12, number(s.median))
		y += barStep
	}
	return svg.String()
}
