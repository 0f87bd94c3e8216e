package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/internal/admincli"
	"metering.dev/dedup/engine/internal/cli"
	"metering.dev/dedup/engine/server"
)

// tokenKind is the tokens that have one role.
type tokenKind struct {
	// sharedKey is that of the token that belongs to nobody in particular, and prefix starts those of the named ones.
	sharedKey, prefix string
}

var (
	readTokens  = tokenKind{"", "read."}
	sendTokens  = tokenKind{"token", "send."}
	adminTokens = tokenKind{"adminToken", "admin."}

	// sufficient lists the kinds that have each role, the least powerful first.
	sufficient = map[admincli.Role][]tokenKind{
		admincli.Any:    {readTokens, sendTokens, adminTokens},
		admincli.Reader: {readTokens, adminTokens},
		admincli.Sender: {sendTokens, adminTokens},
		admincli.Admin:  {adminTokens},
	}
)

func (k tokenKind) isShared(key string) bool { return key == k.sharedKey }
func (k tokenKind) isNamed(key string) bool  { return strings.HasPrefix(key, k.prefix) }

// tokenSet holds the tokens that the user may read, by their keys.
type tokenSet struct {
	tokens map[string]storedToken
	// denials say why a Secret could not be read.
	denials []string
}

type storedToken struct{ secret, value string }

// token returns the token for a command.
func (p *plugin) token(cmd *cobra.Command, needs admincli.Role) (string, error) {
	if p.tokenFile != "" {
		p.tokenOrigin = "the token in " + p.tokenFile
		token, err := server.ReadToken(p.tokenFile)
		return token, cli.Refuse(err)
	}
	set, err := p.readTokens(cmd.Context())
	if err != nil {
		return "", err
	}
	keys := slices.Sorted(maps.Keys(set.tokens))
	key := p.tokenName
	switch {
	case key != "":
	case p.tokenSecret != "" && len(keys) == 1:
		// A copy of one token may have any key. The meter knows its role.
		key = keys[0]
	default:
		key, err = choose(keys, needs, p.meter.Status.Tokens)
		if err != nil {
			return "", cli.Refuse(err)
		}
	}
	token, isFound := set.tokens[key]
	if !isFound {
		return "", set.missing(key, needs, keys)
	}
	p.tokenOrigin = fmt.Sprintf("the token %s in the Secret %s", key, token.secret)
	if p.tokenName == "" && (adminTokens.isNamed(key) || sendTokens.isNamed(key) && needs == admincli.Sender) {
		fmt.Fprintf(cmd.ErrOrStderr(), "Using %s.\n", p.tokenOrigin)
	}
	return token.value, nil
}

func (p *plugin) readTokens(ctx context.Context) (tokenSet, error) {
	type source struct {
		secret string
		has    func(tokenKind, string) bool
	}
	// The meter ignores a named token in the first Secret, and a shared one in the second.
	settings := httpOf(&p.meter)
	sources := []source{
		{cmp.Or(string(settings.TokenSecretName), p.name+"-token"), tokenKind.isShared},
		{string(settings.NamedTokensSecretName), tokenKind.isNamed},
	}
	if p.tokenSecret != "" {
		sources = []source{{p.tokenSecret, func(k tokenKind, key string) bool { return k.isShared(key) || k.isNamed(key) || key == p.tokenName }}}
	}
	set := tokenSet{tokens: map[string]storedToken{}}
	for _, from := range sources {
		data, err := p.cluster.secret(ctx, from.secret)
		if isDenied(err) {
			set.denials = append(set.denials, err.Error())
		} else if err != nil {
			return set, err
		}
		for key, value := range data {
			token := strings.TrimSpace(string(value))
			if token != "" && slices.ContainsFunc(sufficient[admincli.Any], func(k tokenKind) bool { return from.has(k, key) }) {
				set.tokens[key] = storedToken{from.secret, token}
			}
		}
	}
	return set, nil
}

// choose returns the key of the least powerful token that has a role, or "" if there is none.
func choose(keys []string, needs admincli.Role, states []v1alpha1.TokenStatus) (string, error) {
	isPending := func(key string) bool {
		return slices.ContainsFunc(states, func(s v1alpha1.TokenStatus) bool { return s.Name == key && s.State != v1alpha1.TokenActive })
	}
	var candidates []string
	for _, kind := range sufficient[needs] {
		named := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !kind.isNamed(key) })
		// The meter records the name of an admin, and of whoever sends a record.
		isRecorded := kind == adminTokens || needs == admincli.Sender
		switch {
		case slices.Contains(keys, kind.sharedKey):
			candidates = append(candidates, kind.sharedKey)
		case len(named) < 2 || !isRecorded:
			candidates = append(candidates, named...)
		case candidates == nil:
			return "", fmt.Errorf("the meter records whose token is used, so select yours with --token-name: %s", strings.Join(named, ", "))
		}
	}
	if i := slices.IndexFunc(candidates, func(key string) bool { return !isPending(key) }); i >= 0 {
		return candidates[i], nil
	}
	return cmp.Or(candidates...), nil
}

// missing explains why there is no token with this key, or without a key, none that has the role.
func (set tokenSet) missing(key string, needs admincli.Role, keys []string) error {
	var wanted []string
	for _, kind := range sufficient[needs] {
		wanted = append(wanted, kind.prefix+"NAME")
		if kind.sharedKey != "" {
			wanted = append(wanted, kind.sharedKey)
		}
	}
	lines := []string{"found no token for this command, which needs one of: " + strings.Join(wanted, ", ")}
	if key != "" {
		lines = []string{fmt.Sprintf("found no token %q", key)}
	}
	if len(keys) > 0 {
		lines = append(lines, "You can read: "+strings.Join(keys, ", "))
	}
	return errors.New(strings.Join(slices.Concat(lines, set.denials, []string{"If your token is elsewhere, give --token-secret or --token-file."}), "\n"))
}
