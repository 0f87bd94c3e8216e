package bucket

import (
	"context"
	"slices"
	"strings"
	"time"

	"gocloud.dev/blob"

	"metering.dev/dedup/engine/internal/bucket/bucketurl"
	"metering.dev/dedup/engine/internal/glob"
)

// azureEscaped are characters that the Go CDK escapes in a blob's name and other programs
// do not. It decodes the names in a listing, so a listing whose prefix ends before the
// first of them finds both the escaped and the unescaped names.
const azureEscaped = `%#"\`

// pageSize is the most objects that S3 lists at once.
const pageSize = 1000

// Object is a URL that was found, and the size of its object.
type Object struct {
	bucketurl.URL
	Size int64
	// Modified is when the object was written, by the store's clock.
	Modified time.Time
	// storedName is the store's own name for it, with any prefix and escapes.
	storedName string
}

// Glob returns the objects that a pattern matches, in name order. It lists even for a name with
// no wildcard, since a read gives the same error for a misspelt bucket and a missing object.
func (p *Pool) Glob(ctx context.Context, pattern bucketurl.URL) (found []Object, err error) {
	err = p.Walk(ctx, pattern, func(object Object) {
		if object.Key == pattern.Key {
			found = nil // An exact match wins, even if the name has brackets.
		}
		found = append(found, object)
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b Object) int { return strings.Compare(a.Key, b.Key) })
	return found, nil
}

// Walk visits the objects that a pattern matches, in the store's order, and keeps none of them.
// It stops after an object whose name is the pattern itself.
func (p *Pool) Walk(ctx context.Context, pattern bucketurl.URL, visit func(Object)) error {
	b, err := p.bucket(ctx, pattern)
	if err != nil {
		return err
	}
	// A malformed pattern may still be an object's name.
	keys, malformed := parseKey(pattern)
	options := listOptions(pattern, keys.IsRecursive())
	// The Go CDK's iterator ends with io.EOF, which is also the error of a closed connection.
	for token := blob.FirstPageToken; len(token) > 0; {
		var entries []*blob.ListObject
		entries, token, err = b.listPage(ctx, token, options)
		if err != nil {
			return sanitize(err)
		}
		for _, entry := range entries {
			if entry.IsDir {
				continue
			}
			object := Object{pattern.WithKey(entry.Key), entry.Size, entry.ModTime, b.store.storedName(entry)}
			if entry.Key == pattern.Key {
				visit(object)
				return nil
			}
			// A name that ends in a slash is an empty object that represents a directory.
			if malformed == nil && !strings.HasSuffix(entry.Key, "/") && keys.Matches(entry.Key) {
				visit(object)
			}
		}
	}
	return malformed
}

// Matches reports whether [Pool.Glob] would find an object of the pattern's bucket.
func Matches(pattern bucketurl.URL, key string) bool {
	keys, err := parseKey(pattern)
	return err == nil && keys.Matches(key)
}

// parseKey takes a backslash for itself, not for an escape.
func parseKey(pattern bucketurl.URL) (glob.Pattern, error) {
	return glob.Parse(strings.ReplaceAll(pattern.Key, `\`, `\\`))
}

// listOptions narrows a listing to the keys that could match.
func listOptions(pattern bucketurl.URL, isRecursive bool) *blob.ListOptions {
	varying := `*[`
	if pattern.Scheme == "azblob" {
		varying += azureEscaped
	}
	options := &blob.ListOptions{Prefix: pattern.Key, Delimiter: "/"}
	if i := strings.IndexAny(pattern.Key, varying); i >= 0 {
		options.Prefix = pattern.Key[:i]
		if isRecursive || strings.Contains(pattern.Key[i:], "/") {
			options.Delimiter = ""
		}
	}
	return options
}

// listPage retries if a page arrives incomplete.
func (b *bucket) listPage(ctx context.Context, token []byte, options *blob.ListOptions) ([]*blob.ListObject, []byte, error) {
	var attempts retries
	for {
		entries, next, err := b.ListPage(ctx, token, pageSize, options)
		if err == nil || !endedEarly(err) {
			return entries, next, err
		}
		if err := attempts.wait(ctx, err); err != nil {
			return nil, nil, err
		}
	}
}

// endedEarly matches the message, since Azure's library does not wrap its decoder's errors.
func endedEarly(err error) bool {
	return strings.HasSuffix(err.Error(), "EOF") || strings.HasSuffix(err.Error(), "unexpected end of JSON input")
}
