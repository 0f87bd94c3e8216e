package bucket

import (
	"errors"
	"io"
	"regexp"
	"strings"
)

var (
	// sasSignature is the secret in an Azure token. A network error quotes the request's whole URL.
	sasSignature = regexp.MustCompile(`\bsig=[^&"\s]+`)
	// rule is a line of dashes, which Azure's library puts between the parts of an error.
	rule = regexp.MustCompile(`-{20,}`)
)

// tidy makes a library's error fit for a log or an event: one line, with no secret.
func tidy(err error) error {
	text := sasSignature.ReplaceAllString(err.Error(), "sig=REDACTED")
	text = strings.Join(strings.Fields(rule.ReplaceAllString(text, "")), " ")
	// A reader of the content would take these for the end of the file.
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New(text)
	}
	return tidyError{text, err}
}

type tidyError struct {
	text  string
	cause error
}

func (e tidyError) Error() string { return e.text }
func (e tidyError) Unwrap() error { return e.cause }
