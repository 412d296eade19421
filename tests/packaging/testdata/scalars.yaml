# Spellings on which YAML readers disagree. Each line goes into a document that injection writes anew.
numbers: [0644, 0o644, 0x1F, 0b11, 1_000, 1e3, 1.10, -0.5, .5, +1, 0, 00, 9007199254740991]
booleans: [yes, No, on, OFF, y, N, True]
nulls: [~, null, Null]
plain: [é, nO, &a oN, *a, 1:30, 2001-12-14, 2001-12-14T21:59:43Z, 1.2.3, 500m, 1Gi, 0x, tRuE, yEs, nULL, 12e03x, 089, _1, 1e, +.5, -0, -017, inf, nan, =]
quoted: ["0644", "089", "yes", "y", "n", "on", "null", "~", "", " ", "1e3", "1_000", "0x1F", "1:30", ".inf", "<<", "---", "a: b", "a #b", "*", "- a"]
tagged: [!!str 1, !!int "2", !!binary aGk=]
escapes: ["tab\there", "bell\a", "line\u2028sep", "next\u0085line", "cr\r\nlf", "\ufeffbom", "😀"]
blocks: ["  indented\nnext\n", "no end\nline", "kept\n\n\n", "\n", "trailing \nspace\n", "a\n---\nb\n"]
long: one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen  sixteen seventeen
keys: {8080: port, "1.0": version, "true": text, "null": text, "": empty, "<<": text}
empty: [{}, [], [[]], {a: {}}]
tabs: ["\ttab\nfirst", "\n\ttab", " \tspace\n"]
twice: {a: first, a: last}
merged: [&base {a: 1, b: 2}, {<<: *base, b: 3}]
