package server

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"

	"metering.dev/dedup/engine/internal/credential"
	"metering.dev/dedup/engine/internal/peer"
	"metering.dev/dedup/engine/internal/tokenset"
)

// role is who may use a route. An admin token opens every route.
type role int

const (
	anyone role = iota
	sender
	senderOrReader
	reader
	admin
)

func (needs role) admits(has tokenset.Role) bool {
	switch has {
	case tokenset.Send:
		return needs == sender || needs == senderOrReader
	case tokenset.Read:
		return needs == reader || needs == senderOrReader
	default:
		return has == tokenset.Admin
	}
}

// isPrivileged reports whether the route shows stored records, or changes the state by hand.
func (needs role) isPrivileged() bool { return needs == reader || needs == admin }

// isOpen reports whether a route takes requests without a token.
func (o Options) isOpen(needs role) bool {
	return o.TokenFile == "" && o.TokensDir == "" && (o.AdminTokenFile == "" || !needs.isPrivileged())
}

func (s *Server) authorized(needs role, next handler) handler {
	if needs == anyone {
		return next
	}
	isOpen := s.options.isOpen(needs)
	return func(w http.ResponseWriter, r *http.Request) error {
		c := callOf(w)
		c.isAudited = needs.isPrivileged()
		if isOpen {
			return next(w, r)
		}
		var err error
		c.token, err = s.tokens.find(bearerToken(r))
		c.isUnidentified = c.token == nil
		// The replica that took the request has counted it.
		if c.token != nil && !strings.HasPrefix(r.URL.Path, peer.Path) {
			s.tokens.countUse(c.token)
		}
		switch {
		case c.token != nil && needs.admits(c.token.role):
			return next(w, r)
		// The token may be in a file that cannot be read. Senders retry a 503, and not a 401.
		case err != nil:
			return refuse(http.StatusServiceUnavailable, "the meter cannot read its tokens")
		case c.token == nil:
			w.Header().Set("WWW-Authenticate", "Bearer")
			return refuse(http.StatusUnauthorized, "send the meter's token in the header Authorization: Bearer TOKEN")
		default:
			return s.forbidden(needs, c.token)
		}
	}
}

func (s *Server) forbidden(needs role, has *token) error {
	if s.options.TokensDir == "" {
		return refuse(http.StatusForbidden, "this route needs the admin token")
	}
	kind := map[role]string{sender: "a send or admin", reader: "a read or admin", admin: "an admin"}[needs]
	return refuse(http.StatusForbidden, fmt.Sprintf("this route needs %s token, and the request's token is %q", kind, has.name))
}

// bearerToken returns "" if the request has none.
func bearerToken(r *http.Request) string {
	scheme, offered, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(offered)
}

// tokenName returns the name to store with a request's records. A meter without named tokens stores none,
// which keeps its state in the format that it has.
func (s *Server) tokenName(c *call) string {
	if c.token == nil || s.options.TokensDir == "" {
		return ""
	}
	return c.token.name
}

func (o Options) readCertificate() (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("reading the TLS certificate: %w", err)
	}
	return &pair, nil
}

// watchCredential returns a credential that is reloaded from its file, and registers its gauge.
func watchCredential[T any](s *Server, name string, read func() (T, error)) *credential.Source[T] {
	source := credential.New(name, s.options.Log, read)
	s.metrics.registry.MustRegister(source)
	return source
}
