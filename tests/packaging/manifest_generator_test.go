package packaging

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A generated manifest is a tree of these, and of scalars in YAML's own spelling.
type (
	list    []any
	members []member
	member  struct {
		key   string
		value any
	}
)

// awkwardScalars are the spellings on which YAML parsers disagree.
var awkwardScalars = strings.Split(`52e4718|1e3|1e400|-1e400|0755|0o17|08|0x1F|0X1f|-0b11|1_000|1__0|_1|+1|+.5|.5_0|._5|1.|1.0|1.10|-0|-0.0|`+
	`18446744073709551615|18446744073709551616|-9223372036854775809|1:30|2001-12-14|2001-12-14T21:59:43Z|no|nO|Off|y|N|~|null|nULL|=|<<|inf|nan|-infinity|`+
	`-|--|-a|a-|a:b|a#b|a b|http://a/b?c=d|é|😀|"a"|'a''b'|"\u2028\x7f\e"|""|"a\`+"\n"+`  b"|!!str 1|!!float 1|!!int "1"|!!binary YQ==|!custom 1|$(A)|a=b,c`, "|")

// generator writes Deployments in every style that people and tools use.
type generator struct {
	*rand.Rand
	comments int
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) anything(depth int) any {
	if depth == 0 || g.oneIn(2) {
		return pick(g, awkwardScalars...)
	}
	if g.oneIn(2) {
		return list{g.anything(depth - 1), g.anything(depth - 1)}
	}
	// kubectl picks either value if it reads two keys as the same, so only one key is awkward.
	return members{{pick(g, "0755", "no", "1.0", "0x1F", "52e4718", `"on"`, "a"), g.anything(depth - 1)}, {"z", g.anything(depth - 1)}}
}

// some keeps as many leading members as always says, and each of the others by chance. It shuffles the result.
func (g *generator) some(always int, all members) members {
	kept := slices.Concat(all[:always], slices.DeleteFunc(all[always:], func(member) bool { return g.oneIn(3) }))
	g.Shuffle(len(kept), func(i, j int) { kept[i], kept[j] = kept[j], kept[i] })
	return kept
}

func (g *generator) container(name string) members {
	variable := func(name string, value any) members { return members{{"name", name}, {"value", value}} }
	return g.some(1, members{
		{"name", name},
		{"command", list{"cat", pick(g, awkwardScalars...)}},
		{"env", pick(g, list{}, list{variable("A", pick(g, awkwardScalars...))},
			list{variable("KUBERNETES_SERVICE_HOST", "api"), variable("HTTPS_PROXY", "p"), variable("NO_PROXY", "a")})},
		{"volumeMounts", pick(g, list{}, list{members{{"name", "data"}, {"mountPath", "/data"}}})},
		{"future", g.anything(2)},
	})
}

func (g *generator) deployment(number int) string {
	pod := g.some(1, members{
		{"containers", list{g.container("manager"), g.container("helper")}[:1+g.IntN(2)]},
		{"initContainers", pick(g, list{}, list{g.container("first")})},
		{"volumes", pick(g, list{}, list{members{{"name", "data"}, {"secret", members{{"defaultMode", "0644"}}}}})},
	})
	metadata := g.some(1, members{{"labels", pick(g, members{}, members{{"app", "a"}})}, {"annotations", members{{"a", `"b"`}}}})
	template := g.some(1, members{{"spec", pod}, {"metadata", metadata}})
	spec := members{{"template", template}}
	if g.oneIn(3) {
		// Injection must not change the value that an alias of this template has elsewhere.
		spec = pick(g, members{{"template", anchored{template}}, {"copy", "*shared"}},
			members{{"model", anchored{template}}, {"template", "*shared"}},
			members{{"model", anchored{template}}, {"template", members{{"<<", "*shared"}}}})
	}
	root := g.some(5, members{
		{"apiVersion", "apps/v1"}, {"kind", "Deployment"}, {"metadata", members{{"name", fmt.Sprint("d", number)}}},
		{"spec", spec}, {"values", g.anything(3)},
	})
	return g.block(root, 0)
}

// anchored is a map that is written with the YAML anchor &shared.
type anchored struct{ members }

func (g *generator) comment() string {
	if !g.oneIn(6) {
		return ""
	}
	g.comments++
	return fmt.Sprintf(" # note %d: - [a", g.comments)
}

// block writes the entries of a list or a map that is not empty.
func (g *generator) block(value any, indent int) string {
	var text strings.Builder
	margin := strings.Repeat(" ", indent)
	switch value := value.(type) {
	case list:
		for _, item := range value {
			if inner, ok := item.(members); ok && !g.oneIn(4) {
				gap := 1 + g.IntN(3)
				text.WriteString(margin + "-" + g.block(inner, indent+1+gap)[indent+1:])
			} else {
				text.WriteString(margin + "-" + g.after(item, indent, 1))
			}
		}
	case members:
		for _, m := range value {
			text.WriteString(margin + m.key + ":" + g.after(m.value, indent, 0))
			if comment := g.comment(); comment != "" {
				text.WriteString(pick(g, "", "\n") + comment[1:] + "\n")
			}
		}
	}
	return text.String()
}

// after is what follows a colon or a dash, to the end of its last line.
func (g *generator) after(value any, indent, leastListIndent int) string {
	switch value := value.(type) {
	case anchored:
		return " &shared" + g.after(value.members, indent, leastListIndent)
	case list:
		if len(value) > 0 && !g.oneIn(4) {
			return g.comment() + "\n" + g.block(value, indent+leastListIndent+g.IntN(3))
		}
	case members:
		if len(value) > 0 && !g.oneIn(6) {
			return g.comment() + "\n" + g.block(value, indent+1+g.IntN(4))
		}
	case string:
		if slices.Contains(awkwardScalars, value) && g.oneIn(5) {
			margin := strings.Repeat(" ", indent+2)
			return " " + pick(g, "|", "|-", ">", "|+") + "\n" + margin + "text # kept\n" + margin + "- more\n" + pick(g, "", "\n")
		}
		if strings.HasSuffix(value, `"`) && g.oneIn(3) {
			return " " + value + "# close\n"
		}
	}
	return " " + g.flow(value, indent) + g.comment() + "\n"
}

func (g *generator) flow(value any, indent int) string {
	var entries []string
	join := func() string {
		if len(entries) == 0 {
			return ""
		}
		return strings.Join(entries, pick(g, ", ", " , ", ",\n"+strings.Repeat(" ", indent+1))) + pick(g, "", "", " ", ",")
	}
	switch value := value.(type) {
	case anchored:
		return "&shared " + g.flow(value.members, indent)
	case list:
		for _, item := range value {
			entries = append(entries, g.flow(item, indent))
		}
		return "[" + join() + "]"
	case members:
		for _, m := range value {
			entries = append(entries, m.key+": "+g.flow(m.value, indent))
		}
		return "{" + join() + "}"
	}
	return value.(string)
}
