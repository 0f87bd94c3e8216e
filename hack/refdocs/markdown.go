package main

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// This matches quoted text, or a word without the punctuation around it.
	wordOrQuote = regexp.MustCompile(`"[^"]+"|[^\s("]*[^\s().,:;"]`)
	// These are flags, paths, placeholders, camelCase names, quantities and timestamps.
	looksLikeCode = regexp.MustCompile(`^(--?\w|[.@]\w)|[/_{*]|\w\.\w|^[A-Za-z][a-z]+[A-Z]|^\d+[a-zA-Z]|^\d{4}-|^[A-Z]+(\d|-[a-z])`)
	// These only look like code.
	properNames = []string{"OpenShift", "ConfigMaps", "CronJob", "PersistentVolumeClaim", "CloudEvent", "MySQL", "2.0"}
	pageName    = regexp.MustCompile(`^docs/reference/[\w-]+\.md$`)
	escaper     = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`, "`", "\\`", "|", `\|`)
)

// prose turns plain text into one line of Markdown that is also safe in a table cell.
// It sets codeWords as code, in addition to the words that look like code.
func prose(text string, codeWords ...string) string {
	return wordOrQuote.ReplaceAllStringFunc(strings.Join(strings.Fields(text), " "), func(word string) string {
		switch {
		case pageName.MatchString(word):
			return link(path.Base(word), path.Base(word))
		case word[0] == '"':
			return code(strings.Trim(word, `"`))
		case slices.Contains(codeWords, word), looksLikeCode.MatchString(word) && !slices.Contains(properNames, word):
			return code(word)
		default:
			return escaper.Replace(word)
		}
	})
}

func code(text string) string { return "`" + strings.ReplaceAll(text, "|", `\|`) + "`" }

func link(text, target string) string { return "[" + text + "](" + target + ")" }

// anchor returns the fragment that GitHub gives a heading.
func anchor(heading string) string {
	return "#" + strings.NewReplacer(" ", "-", ".", "", "[]", "").Replace(strings.ToLower(heading))
}

func capitalize(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:]
}
