package server

import (
	"net/http"
	"strings"

	"metering.dev/dedup/engine/internal/console"
)

// apiOnly is the handler of [Options.APIListener]. It lists what it serves, so that a new route is
// not exposed by accident. The mux redirects a path such as /v1/../metrics, and never serves it.
func (s *Server) apiOnly() http.Handler {
	notFound := s.handle("other", func(http.ResponseWriter, *http.Request) error {
		return refuse(http.StatusNotFound, "this port serves only the API; "+routesHint+"; metrics are on the pod's own port")
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case strings.HasPrefix(path, "/v1/"), path == console.Path, strings.HasPrefix(path, console.Path+"/"):
			s.ServeHTTP(w, r)
		case path == "/healthz", path == "/readyz":
			s.ServeHTTP(statusOnly{w}, r)
		default:
			notFound.ServeHTTP(w, r)
		}
	})
}

// statusOnly drops the body of a health check. The check needs no token, and the reason for a failure can
// name brokers, topics and files.
type statusOnly struct{ http.ResponseWriter }

func (w statusOnly) WriteHeader(status int) {
	w.Header().Del("Content-Type")
	w.Header().Del("Content-Length")
	w.ResponseWriter.WriteHeader(status)
}

func (statusOnly) Write(body []byte) (int, error) { return len(body), nil }

// Unwrap lets an [http.ResponseController] set deadlines.
func (w statusOnly) Unwrap() http.ResponseWriter { return w.ResponseWriter }
