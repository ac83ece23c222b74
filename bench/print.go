package main

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// cells is one printed line.
type cells struct{ name, rate, p50, p99, memory, cpu, ratio, target, note string }

var heading = cells{"operation/interface/deployment/clients", "a second", "p50 ms", "p99 ms", "MB", "CPU µs: server/pg/redis/load", "ratio", "target", "note"}

func cellsOf(name string, r result) cells {
	c := cells{name: name, note: r.Note, p50: milliseconds(r.P50), p99: milliseconds(r.P99)}
	if r.Memory > 0 {
		c.memory = strconv.FormatUint(r.Memory/1e6, 10)
	}
	if r.Timed > 0 {
		c.rate = fmt.Sprintf("%.0f", r.rate())
		shares := make([]string, len(r.CPU))
		for i, spent := range r.CPU {
			shares[i] = figure(float64(spent.Microseconds()) / float64(r.Timed))
		}
		c.cpu = strings.Join(shares, " / ")
	}
	return c
}

func figure(n float64) string {
	if n < 0.05 || n >= 9.95 {
		return fmt.Sprintf("%.0f", n)
	}
	return fmt.Sprintf("%.1f", n)
}

func milliseconds(d time.Duration) string {
	switch {
	case d == 0:
		return ""
	case d < time.Millisecond:
		return fmt.Sprintf("%.2f", d.Seconds()*1000)
	}
	return figure(d.Seconds() * 1000)
}

// lines are the product's, and under it the baseline's.
func (f finding) lines() []cells {
	if f.err != nil {
		cause, _, _ := strings.Cut(f.err.Error(), "\n")
		return []cells{{name: f.row.name(), rate: "FAILED", note: cause}}
	}
	product := cellsOf(f.row.name(), f.product)
	if t := f.row.target; t.met != nil && (t.absolute || f.baseline != nil) {
		product.target = t.text + ": SHORT"
		if t.met(f) {
			product.target = t.text + ": met"
		}
	}
	if f.baseline == nil {
		return []cells{product}
	}
	product.ratio = fmt.Sprintf("%.2fx", f.ratio())
	name := "  vs " + f.row.baseline.name
	if f.pool > 1 {
		name += fmt.Sprintf(", pool %d", f.pool)
	}
	return []cells{product, cellsOf(name, *f.baseline)}
}

// print uses fixed widths, so that each row can be shown as soon as it has run.
func (c cells) print(out io.Writer) {
	line := fmt.Sprintf("%-38s %8s %7s %7s %4s  %-28s %7s  %-24s %s", c.name, c.rate, c.p50, c.p99, c.memory, c.cpu, c.ratio, c.target, c.note)
	fmt.Fprintln(out, strings.TrimRight(line, " "))
}

func printHeading(out io.Writer, description string) {
	fmt.Fprintf(out, "%s\n\n", description)
	heading.print(out)
}

func printFinding(out io.Writer, f finding) {
	for _, line := range f.lines() {
		line.print(out)
	}
}

func markdown(description string, findings []finding) []byte {
	var page bytes.Buffer
	write := func(c cells) {
		note := strings.ReplaceAll(c.note, "|", `\|`)
		fmt.Fprintf(&page, "| %s |\n", strings.Join([]string{c.name, c.rate, c.p50, c.p99, c.memory, c.cpu, c.ratio, c.target, note}, " | "))
	}
	fmt.Fprintf(&page, "%s\n\n", description)
	write(heading)
	page.WriteString("|---|--:|--:|--:|--:|---|--:|---|---|\n")
	for _, f := range findings {
		for _, line := range f.lines() {
			if baseline, ok := strings.CutPrefix(line.name, "  "); ok {
				line.name = "&emsp;" + baseline
			} else {
				line.name = "`" + line.name + "`"
			}
			write(line)
		}
	}
	return page.Bytes()
}

func listRows(out io.Writer, rows []row) error {
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(columns, "%s\tbaseline\ttarget\n", heading.name)
	for _, r := range rows {
		fmt.Fprintf(columns, "%s\t%s\t%s\n", r.name(), r.baseline.name, r.target.text)
	}
	return columns.Flush()
}
