package client

import (
	"context"
	"io"
	"net/http"
)

// Snapshot writes a consistent copy of an HTTP meter's state to w. It needs the admin token. It is
// not retried once the copy has begun, so after an error, discard what was written.
func (c Client) Snapshot(ctx context.Context, w io.Writer) error {
	return c.stream(ctx, request{method: http.MethodGet, route: "snapshot"}, func(header http.Header, body io.Reader) error {
		if header.Get("Content-Type") != "application/octet-stream" {
			return errNotAMeter
		}
		_, err := io.Copy(w, body)
		return err
	})
}
