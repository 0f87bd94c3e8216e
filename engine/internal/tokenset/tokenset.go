// Package tokenset says which of a meter's bearer tokens are valid, and what role each has. The engine and
// the operator share it, so that the status agrees with what the pods accept.
package tokenset

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The names of the two tokens that a meter has without named tokens. They are keys of its token Secret.
const (
	SenderToken = "token"
	AdminToken  = "adminToken"
)

// MaxBytes is the size of the longest named token, with any white space around it.
const MaxBytes = 4 << 10

// Role is what a token's holder may do. The zero Role is that of no token.
type Role int

// The roles. Of several tokens with one value, the one whose role comes first here is valid.
const (
	Send Role = iota + 1
	Read
	Admin
)

var nameSyntax = regexp.MustCompile(`^(send|read|admin)\.[-._a-zA-Z0-9]{1,63}$`)

// RoleOf returns zero if no token can have the name.
func RoleOf(name string) Role {
	switch {
	case name == SenderToken:
		return Send
	case name == AdminToken:
		return Admin
	case !nameSyntax.MatchString(name):
		return 0
	case strings.HasPrefix(name, "send."):
		return Send
	case strings.HasPrefix(name, "read."):
		return Read
	default:
		return Admin
	}
}

// IsNamed reports whether a valid name is that of a named token.
func IsNamed(name string) bool { return name != SenderToken && name != AdminToken }

// Set is a meter's tokens.
type Set struct {
	// Values holds the valid tokens by name. Only [SenderToken] and [AdminToken] can have the same value.
	Values map[string]string
	// Ignored says why each other key is not a token. It quotes no value.
	Ignored []string
}

// New checks the keys of a Secret of named tokens. The sender and admin tokens may be "" for none.
// Keys with the names of those two are skipped, so that one Secret can hold all the tokens.
func New(sender, admin string, named map[string][]byte) Set {
	s := Set{Values: map[string]string{SenderToken: sender, AdminToken: admin}}
	maps.DeleteFunc(s.Values, func(_, value string) bool { return value == "" })
	for _, name := range slices.Sorted(maps.Keys(named)) {
		switch value := strings.TrimSpace(string(named[name])); {
		case !IsNamed(name):
		case RoleOf(name) == 0:
			s.ignore(name, "is not send.NAME, read.NAME or admin.NAME, with a NAME of up to 63 letters, digits, dots, hyphens and underscores")
		case value == "" || len(named[name]) > MaxBytes || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }):
			s.ignore(name, "must hold one line of printable ASCII, of up to 4 KiB")
		default:
			s.Values[name] = value
		}
	}
	s.dropCopies()
	return s
}

// dropCopies keeps a value that was pasted under a second key from giving its holders more access.
func (s *Set) dropCopies() {
	// Within a role, the unnamed token comes first.
	order := func(name string) string {
		if IsNamed(name) {
			return name
		}
		return ""
	}
	names := slices.SortedFunc(maps.Keys(s.Values), func(a, b string) int {
		return cmp.Or(cmp.Compare(RoleOf(a), RoleOf(b)), cmp.Compare(order(a), order(b)))
	})
	owners := map[string]string{}
	for _, name := range names {
		switch owner, isTaken := owners[s.Values[name]]; {
		case !isTaken:
			owners[s.Values[name]] = name
		case IsNamed(owner) || IsNamed(name):
			delete(s.Values, name)
			s.ignore(name, fmt.Sprintf("has the same value as %q, and needs one of its own", owner))
		}
	}
}

func (s *Set) ignore(name, reason string) {
	s.Ignored = append(s.Ignored, fmt.Sprintf("%.80q %s", name, reason))
}

// Problem describes the first few ignored keys, or is "" if there is none.
func (s *Set) Problem() string {
	const shown = 3
	if len(s.Ignored) > shown {
		return fmt.Sprintf("%s; and %d more", strings.Join(s.Ignored[:shown], "; "), len(s.Ignored)-shown)
	}
	return strings.Join(s.Ignored, "; ")
}
