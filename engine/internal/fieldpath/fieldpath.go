// Package fieldpath reads and writes the path of a field as a manifest spells it: dotted, such
// as data.id, or as a JSON Pointer, such as /items/0/id.
package fieldpath

import (
	"slices"
	"strings"
)

var (
	escaper   = strings.NewReplacer("~", "~0", "/", "~1")
	unescaper = strings.NewReplacer("~1", "/", "~0", "~")
)

// Split returns a path's member names and indexes.
func Split(path string) []string {
	pointer, isPointer := strings.CutPrefix(path, "/")
	if !isPointer {
		return strings.Split(path, ".")
	}
	segments := strings.Split(pointer, "/")
	for i := range segments {
		segments[i] = unescaper.Replace(segments[i])
	}
	return segments
}

// Join is the reverse of [Split].
func Join(segments []string) string {
	dotted := strings.Join(segments, ".")
	if !slices.Contains(segments, "") && slices.Equal(Split(dotted), segments) {
		return dotted
	}
	var pointer strings.Builder
	for _, segment := range segments {
		pointer.WriteString("/" + escaper.Replace(segment))
	}
	return pointer.String()
}
