package main

import (
	"bytes"
	"errors"
	"fmt"
	"html/template"
	"os"
)

const (
	chartTop   = 44
	pairHeight = 46
	longestBar = 330
)

// Each pair has its own scale: the rates of different rows are far apart, and are not to be compared.
var chart = template.Must(template.New("chart").Parse(
	`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 {{.Height}}" font-family="system-ui, sans-serif" font-size="13" fill="#1f2933">
<title>debitonce and its baselines, in operations a second</title>
<rect width="900" height="{{.Height}}" fill="#fff"/>
<text x="16" y="26" font-size="15" font-weight="600">Operations a second: <tspan fill="#0b6bcb">debitonce</tspan> and <tspan fill="#697586">its baseline</tspan>, each pair to its own scale</text>
{{range .Pairs}}<g transform="translate(290 {{.Y}})">
<text x="-12" y="21" text-anchor="end">{{.Name}}</text>
<rect width="{{.Product.Width}}" height="16" fill="#0b6bcb"/><text x="{{.Product.Width}}" dx="6" y="13" font-weight="600">{{.Product.Label}}</text>
<rect y="18" width="{{.Baseline.Width}}" height="16" fill="#b8c0cc"/><text x="{{.Baseline.Width}}" dx="6" y="31" fill="#697586">{{.Baseline.Label}}</text>
</g>
{{end}}</svg>
`))

type bar struct {
	Width int
	Label string
}

type pair struct {
	Y                 int
	Name              string
	Product, Baseline bar
}

func writeChart(path string, findings []finding) error {
	var pairs []pair
	for _, f := range findings {
		if f.baseline == nil || f.row.target.ratio == 0 {
			continue
		}
		ours, theirs := f.product.rate(), f.baseline.rate()
		scale := longestBar / max(ours, theirs)
		pairs = append(pairs, pair{
			Y:        chartTop + len(pairs)*pairHeight,
			Name:     f.row.name(),
			Product:  bar{int(ours * scale), fmt.Sprintf("%.0f (%.2fx)", ours, f.ratio())},
			Baseline: bar{int(theirs * scale), fmt.Sprintf("%.0f %s", theirs, f.row.baseline.name)},
		})
	}
	if len(pairs) == 0 {
		return errors.New("-svg has nothing to draw: no row that was run has both a baseline and a target ratio")
	}
	var picture bytes.Buffer
	err := chart.Execute(&picture, struct {
		Height int
		Pairs  []pair
	}{chartTop + len(pairs)*pairHeight, pairs})
	if err != nil {
		return err
	}
	return os.WriteFile(path, picture.Bytes(), 0o644)
}
