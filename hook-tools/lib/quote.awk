# Prints files as JSON strings, which YAML reads too. Each file is a text and a newline.
# With `shape` set to json or yaml, they are the keys and values of a map, in turn.

# Awks differ on backslashes in gsub.
function replace(text, old, new,    parts, count, i) {
  if (!index(text, old)) return text
  count = split(text, parts, old)
  text = parts[1]
  for (i = 2; i <= count; i++) text = text new parts[i]
  return text
}

FNR > 1 { printf "%s", "\\n" }

FNR == 1 {
  if (++files == 1) printf "%s", (shape == "json" ? "{\"" : "\"")
  else if (files % 2 == 0) printf "%s", "\": \""
  else printf "%s", (shape == "json" ? "\", \"" : "\"\n\"")
}

{
  line = replace(replace($0, "\\", "\\\\"), "\"", "\\\"")
  for (code = 1; code <= 127; code = (code == 31 ? 127 : code + 1))
    line = replace(line, sprintf("%c", code), "\\" sprintf("u%04x", code))
  printf "%s", line
}

END { print (shape == "json" ? "\"}" : "\"") }
