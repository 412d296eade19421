package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"restatus.dev/tests/rig"
)

// report prints the tables, and writes docs/benchmark.md to the folder with them in place of its own.
// Each table has its own setting, since the tables that were not run may be from another machine.
func report(out io.Writer, folder string, results []*result, setting func(table string) string) error {
	page, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "benchmark.md"))
	err = errors.Join(err, os.MkdirAll(folder, 0o755))
	place := func(name, table string) {
		fmt.Fprintf(out, "\n%s", table)
		section := regexp.MustCompile(`(?s)<!-- ` + name + ` -->.*?<!-- end -->`)
		page = section.ReplaceAllLiteral(page, []byte("<!-- "+name+" -->\n"+table+"<!-- end -->"))
	}
	for _, name := range tables {
		own := slices.DeleteFunc(slices.Clone(results), func(r *result) bool { return r.table != name })
		if len(own) == 0 {
			continue
		}
		place(name, figureTable(own)+"\n"+setting(name))
		if name == peersTable {
			place("headlines", headlineTable(own))
			place("shares", shareTable(own))
			err = errors.Join(err, os.WriteFile(filepath.Join(folder, "benchmark.svg"), []byte(chart(own)), 0o644))
		}
	}
	fmt.Fprintln(out, "\nWritten to", folder)
	return errors.Join(err, os.WriteFile(filepath.Join(folder, "benchmark.md"), page, 0o644))
}

func columnsOf(results []*result) []string {
	return slices.MaxFunc(results, func(a, b *result) int { return cmp.Compare(len(a.columns), len(b.columns)) }).columns
}

func figureTable(results []*result) string {
	columns := columnsOf(results)
	lines := [][]string{slices.Concat([]string{"Work", "Figure"}, columns, []string{"Goal", "Met"})}
	for _, r := range results {
		title := r.title
		for _, f := range r.figures {
			line := []string{title, f.label()}
			for _, column := range columns {
				line = append(line, r.spread(f, column).String())
			}
			goal, verdict := "", ""
			if limit, met := r.judge(f); !math.IsNaN(limit) {
				goal, verdict = f.goal.text, "**no**"
				if !strings.Contains(goal, number(limit)) {
					goal += ": " + number(limit)
				}
				if met {
					verdict = "yes"
				}
				if own := r.spread(f, restatus.name); own.low < limit && limit < own.high {
					verdict += ", within the spread"
				}
			}
			lines, title = append(lines, append(line, goal, verdict)), ""
		}
	}
	return markdown(lines)
}

// shareTable shows who used the CPU during each row, and how many cores were busy.
func shareTable(results []*result) string {
	columns := columnsOf(results)
	lines := [][]string{append([]string{"Load generator / proxy / server, % (busy cores)"}, columns...)}
	for _, r := range results {
		if r.repeats[0][restatus.name].units == 0 {
			continue
		}
		line := []string{r.title}
		for _, column := range columns {
			var load, proxy, server, wall time.Duration
			for _, samples := range r.repeats {
				if s := samples[column]; s != nil {
					load, proxy, server, wall = load+s.cpu.load, proxy+s.cpu.proxy, server+s.cpu.server, wall+s.wall
				}
			}
			cell := ""
			if all := (load + proxy + server).Seconds(); all > 0 {
				cell = fmt.Sprintf("%.0f / %.0f / %.0f (%.1f)", 100*load.Seconds()/all, 100*proxy.Seconds()/all, 100*server.Seconds()/all, all/wall.Seconds())
			}
			line = append(line, cell)
		}
		lines = append(lines, line)
	}
	return markdown(lines)
}

func markdown(lines [][]string) string {
	var text strings.Builder
	for i, line := range lines {
		text.WriteString("| " + strings.Join(line, " | ") + " |\n")
		if i == 0 {
			text.WriteString(strings.Repeat("|---", len(line)) + "|\n")
		}
	}
	return text.String()
}

func (f figure) label() string {
	if f.unit == "" {
		return f.title
	}
	return f.title + ", " + f.unit
}

func (s spread) String() string {
	switch {
	case math.IsNaN(s.median):
		return ""
	case number(s.low) == number(s.high):
		return number(s.median)
	}
	return fmt.Sprintf("%s (%s to %s)", number(s.median), number(s.low), number(s.high))
}

func number(value float64) string {
	if math.Abs(value) >= 100 || value == math.Trunc(value) {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.1f", value)
}

// describe says what a table was measured on.
func (b *bench) describe(ctx context.Context, table string, peers []*program) string {
	if table != peersTable {
		peers = nil
	}
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo")
	model := runtime.GOARCH
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(cpuinfo); match != nil {
		model = string(match[1])
	}
	var versions []string
	if server, err := b.cluster.Client.ServerVersion(); err == nil {
		versions = append(versions, "Kubernetes "+strings.TrimPrefix(server.GitVersion, "v"))
	}
	for _, p := range append([]*program{restatus}, peers...) {
		if binary, err := p.find(ctx); err == nil {
			printed, _ := rig.Run(ctx, exec.Command(binary, p.versionArgs...))
			versions = append(versions, p.name+" "+regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(printed))
		}
	}
	text := fmt.Sprintf("Measured on %d cores (%s) with %s.", runtime.NumCPU(), model, strings.Join(versions, ", "))
	if table == peersTable || table == growthTable {
		text += fmt.Sprintf(" Repeats: %d.", *repeats)
	}
	if *short {
		text += " This was a short run, with a tenth of the work and sizes that the titles state."
	}
	return text + "\n"
}
