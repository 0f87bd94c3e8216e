package server

import (
	"cmp"
	"crypto/sha256"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"metering.dev/dedup/engine/internal/credential"
	"metering.dev/dedup/engine/internal/tokenset"
)

// tokenTableTTL is how long a change to the directory of named tokens may go unnoticed.
const tokenTableTTL = time.Second

// token is a valid bearer token, without its value.
type token struct {
	name string
	role tokenset.Role
	// lastUsed is in Unix seconds.
	requests, lastUsed atomic.Int64
}

// tokenTable is the tokens that were valid at one time. It is never changed.
type tokenTable struct {
	// byDigest is keyed by SHA-256, so the time of a look-up reveals nothing about a token.
	byDigest map[[sha256.Size]byte]*token
	byName   map[string]*token
	// err is set if the table may lack a token because a file cannot be read.
	err error
	// problem says which files are ignored, if any.
	problem string

	// The table was made from these.
	sender, admin string
	dir           tokenDir
	at            time.Time
}

// tokens keeps a [tokenTable] up to date, and is a Prometheus collector of the tokens' use.
type tokens struct {
	// Each of these is zero if the options name no file for it.
	sender, admin *credential.Source[string]
	dir           string
	log           *slog.Logger
	now           func() time.Time

	table     atomic.Pointer[tokenTable]
	reloading sync.Mutex
}

func watchTokens(s *Server) *tokens {
	o := s.options
	t := &tokens{dir: o.TokensDir, log: o.Log, now: time.Now}
	if o.TokenFile != "" {
		t.sender = watchCredential(s, "token", (&tokenFile{path: o.TokenFile}).read)
	}
	if o.AdminTokenFile != "" {
		t.admin = watchCredential(s, "admin_token", (&tokenFile{path: o.AdminTokenFile}).readOptional)
	}
	t.table.Store(&tokenTable{})
	t.current()
	if t.dir != "" {
		s.metrics.registry.MustRegister(credential.Gauge("named_tokens", func() bool { return t.current().problem == "" }))
	}
	s.metrics.registry.MustRegister(t)
	return t
}

// find returns the token that has a value, or nil. The error is set if the meter cannot read all its tokens.
func (t *tokens) find(value string) (*token, error) {
	var buffer [256]byte // Converting the string would allocate.
	digest, table := sha256.Sum256(append(buffer[:0], value...)), t.current()
	// The sender and admin tokens change at once, so their files are checked unless a named token matches.
	switch found := table.byDigest[digest]; {
	case found != nil && tokenset.IsNamed(found.name):
	case hasChanged(t.sender, table.sender), (found == nil || found.role == tokenset.Admin) && hasChanged(t.admin, table.admin):
		table = t.reload(time.Time{})
	}
	return table.byDigest[digest], table.err
}

func valueOf(source *credential.Source[string]) (string, error) {
	if source == nil {
		return "", nil
	}
	return source.Get()
}

func hasChanged(source *credential.Source[string], from string) bool {
	value, _ := valueOf(source) // The table has the error.
	return value != from
}

func (t *tokens) current() *tokenTable {
	table := t.table.Load()
	if t.now().Sub(table.at) < tokenTableTTL {
		return table
	}
	return t.reload(table.at)
}

// reload reads the files, unless expired is set and another request has replaced the table of that time.
func (t *tokens) reload(expired time.Time) *tokenTable {
	t.reloading.Lock()
	defer t.reloading.Unlock()
	last := t.table.Load()
	if !expired.IsZero() && last.at.After(expired) {
		return last
	}
	next := &tokenTable{}
	var senderErr, adminErr error
	next.sender, senderErr = valueOf(t.sender)
	next.admin, adminErr = valueOf(t.admin)
	if t.dir != "" {
		next.dir = readTokenDir(t.dir, last.dir)
	}
	next.err, next.at = cmp.Or(senderErr, adminErr, next.dir.err), t.now()
	next.index(last)
	t.table.Store(next)
	if t.dir != "" {
		t.logChanges(last, next)
	}
	return next
}

// index fills the table. A token that keeps its name keeps its counts.
func (next *tokenTable) index(last *tokenTable) {
	set := tokenset.New(next.sender, next.admin, next.dir.files)
	next.byDigest, next.byName, next.problem = map[[sha256.Size]byte]*token{}, map[string]*token{}, set.Problem()
	if next.dir.err != nil {
		next.problem = next.dir.err.Error()
	}
	for name, value := range set.Values {
		valid, digest := cmp.Or(last.byName[name], &token{name: name, role: tokenset.RoleOf(name)}), sha256.Sum256([]byte(value))
		next.byName[name] = valid
		// The sender token may also be the admin token.
		if next.byDigest[digest] == nil || valid.role == tokenset.Admin {
			next.byDigest[digest] = valid
		}
	}
}

func (t *tokens) logChanges(last, next *tokenTable) {
	if added, removed := namesOnlyIn(next, last), namesOnlyIn(last, next); added != "" || removed != "" {
		t.log.Info("the tokens have changed", "added", added, "removed", removed)
	}
	if next.problem != "" && next.problem != last.problem {
		t.log.Warn("some tokens are ignored", "credential", "named_tokens", "error", next.problem)
	}
}

func namesOnlyIn(table, other *tokenTable) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(table.byName)), func(name string) bool { return other.byName[name] != nil })
	return strings.Join(names, " ")
}

func (t *tokens) countUse(of *token) {
	of.requests.Add(1)
	of.lastUsed.Store(t.now().Unix())
}

var (
	tokenRequests = prometheus.NewDesc("dedup_token_requests_total",
		"Requests that presented a token. A token has this series for as long as the pod accepts it.", []string{"token"}, nil)
	tokenLastUsed = prometheus.NewDesc("dedup_token_last_used_timestamp_seconds",
		"When a request last presented a token, or 0 if none has since the pod loaded it.", []string{"token"}, nil)
)

func (t *tokens) Describe(out chan<- *prometheus.Desc) {
	out <- tokenRequests
	out <- tokenLastUsed
}

func (t *tokens) Collect(out chan<- prometheus.Metric) {
	for name, valid := range t.current().byName {
		out <- prometheus.MustNewConstMetric(tokenRequests, prometheus.CounterValue, float64(valid.requests.Load()), name)
		out <- prometheus.MustNewConstMetric(tokenLastUsed, prometheus.GaugeValue, float64(valid.lastUsed.Load()), name)
	}
}
