package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
)

// role is who may use a route.
type role int

const (
	anyone role = iota
	sender
	admin
)

func (s *Server) authorized(needs role, next handler) handler {
	if needs == anyone || s.options.TokenFile == "" && (needs == sender || s.options.AdminTokenFile == "") {
		return next
	}
	return func(w http.ResponseWriter, r *http.Request) error {
		switch has, err := s.roleOf(r, needs); {
		case err != nil:
			s.options.Log.Error("a token cannot be read", "error", err)
			return refuse(http.StatusServiceUnavailable, "the meter cannot read its tokens")
		case has == anyone:
			w.Header().Set("WWW-Authenticate", "Bearer")
			return refuse(http.StatusUnauthorized, "send the meter's token in the header Authorization: Bearer TOKEN")
		case has < needs:
			return refuse(http.StatusForbidden, "this route needs the admin token")
		default:
			return next(w, r)
		}
	}
}

func (s *Server) roleOf(r *http.Request, needs role) (role, error) {
	has := anyone
	if s.options.TokenFile != "" {
		token, err := s.token.read()
		if err != nil {
			return anyone, err
		}
		if bears(r, token) {
			has = sender
		}
	}
	if has >= needs {
		return has, nil
	}
	token, err := readAdminToken(s.options.AdminTokenFile)
	if token != "" && bears(r, token) {
		return admin, nil
	}
	return has, err
}

func bears(r *http.Request, token string) bool {
	scheme, offered, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Comparing hashes hides the token's length as well.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(offered))), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

// certificate reads the key pair for each handshake. In the midst of a renewal the two
// files may not match, and the last good pair serves.
type certificate struct {
	options Options
	last    atomic.Pointer[tls.Certificate]
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(c.options.CertFile, c.options.KeyFile)
	if err == nil {
		c.last.Store(&pair)
		return &pair, nil
	}
	if last := c.last.Load(); last != nil {
		c.options.Log.Warn("the TLS certificate cannot be read, so the last one serves", "error", err)
		return last, nil
	}
	return nil, fmt.Errorf("reading the TLS certificate: %w", err)
}
