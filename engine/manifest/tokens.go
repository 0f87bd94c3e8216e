package manifest

import (
	"maps"
	"slices"

	"metering.dev/dedup/engine/internal/tokenset"
)

// ValidTokens returns the sorted names of the tokens that an engine accepts, given its sender and admin
// tokens and the keys of its Secret of named tokens. The problem says which keys it ignores, if any.
func ValidTokens(sender, admin string, named map[string][]byte) (names []string, problem string) {
	set := tokenset.New(sender, admin, named)
	return slices.Sorted(maps.Keys(set.Values)), set.Problem()
}

// IsTokenName reports whether a token can have the name.
func IsTokenName(name string) bool { return tokenset.RoleOf(name) != 0 }
