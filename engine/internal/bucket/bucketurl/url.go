// Package bucketurl reads the URLs of objects. It is separate from package bucket so that the
// operator can check them without linking the stores' libraries.
package bucketurl

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// URL names an object, or with wildcards in its key, several. The key is taken as it is
// written, with no percent decoding, as the stores' own tools take it.
type URL struct {
	Scheme, Bucket, Key string
	// Options are the query, such as region=eu-central-1.
	Options string
}

var syntax = regexp.MustCompile(`^(s3|gs|azblob)://([-_.a-zA-Z0-9]+)/([^?]*[^?/])(?:\?([a-zA-Z0-9_]+=.*))?$`)

// Is reports whether a path is meant as a URL.
func Is(path string) bool { return strings.Contains(path, "://") }

// Parse reads a URL. Its error does not quote the text, since a URL of another kind may hold a password.
func Parse(text string) (URL, error) {
	parts := syntax.FindStringSubmatch(text)
	if parts == nil {
		return URL{}, errors.New("is not the URL of an object: write s3://, gs:// or azblob://, then BUCKET/KEY, " +
			"and after a ? only options such as region=eu-central-1")
	}
	return URL{parts[1], parts[2], parts[3], parts[4]}, nil
}

var pathSyntax = regexp.MustCompile(`^(s3|gs|azblob)://([-_.a-zA-Z0-9]+)((?:/[^?/*[]+)+)/?(?:\?([a-zA-Z0-9_]+=.*))?$`)

// ParsePath reads the URL of one folder or one object. Its key has no wildcard, and no slash at its end.
func ParsePath(text string) (URL, error) {
	parts := pathSyntax.FindStringSubmatch(text)
	if parts == nil {
		return URL{}, errors.New("write s3://, gs:// or azblob:// and then BUCKET/PATH with no wildcard, such as s3://backups/api-calls; " +
			"a ? may only start options, such as ?region=eu-central-1")
	}
	return URL{parts[1], parts[2], parts[3][1:], parts[4]}, nil
}

// String leaves out the options.
func (u URL) String() string { return u.Scheme + "://" + u.Bucket + "/" + u.Key }

// WithOptions is the inverse of [Parse].
func (u URL) WithOptions() string { return strings.TrimSuffix(u.String()+"?"+u.Options, "?") }

// MayEqual reports whether two URLs could name one object. It ignores [URL.Store],
// since one store can have many addresses.
func (u URL) MayEqual(other URL) bool {
	return u.Scheme == other.Scheme && u.Bucket == other.Bucket && u.storedKey() == other.storedKey()
}

// storedKey applies the options with which the Go CDK changes a key.
func (u URL) storedKey() string {
	options := u.query()
	return options.Get("prefix") + cmp.Or(options.Get("key"), u.Key)
}

// Store returns the options that select the endpoint or account. It is empty if the
// environment selects them.
func (u URL) Store() string {
	options := u.query()
	return options.Get("endpoint") + options.Get("storage_account") + options.Get("domain")
}

func (u URL) query() url.Values {
	options, _ := url.ParseQuery(u.Options) // The Go CDK also ignores what it cannot parse.
	return options
}

// WithKey names another object of the same bucket.
func (u URL) WithKey(key string) URL {
	u.Key = key
	return u
}
