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
	"metering.dev/dedup/engine/internal/tokenset"
	"metering.dev/dedup/engine/server"
)

// sufficient lists the roles that will do for each need, the least powerful first.
var sufficient = map[tokenset.Role][]tokenset.Role{
	admincli.AnyRole: {tokenset.Read, tokenset.Send, tokenset.Admin},
	tokenset.Read:    {tokenset.Read, tokenset.Admin},
	tokenset.Send:    {tokenset.Send, tokenset.Admin},
	tokenset.Admin:   {tokenset.Admin},
}

var keysOfRole = map[tokenset.Role]string{
	tokenset.Read: "read.NAME", tokenset.Send: "send.NAME, " + tokenset.SenderToken, tokenset.Admin: "admin.NAME, " + tokenset.AdminToken,
}

// readableTokens are the tokens that the user may read.
type readableTokens struct {
	tokenset.Set
	// secret holds the two unnamed tokens, and namedSecret the others.
	secret, namedSecret string
	// denials say why a Secret could not be read.
	denials []string
}

// token returns the token for a command.
func (p *plugin) token(cmd *cobra.Command, needs tokenset.Role) (string, error) {
	if p.tokenFile != "" {
		p.tokenOrigin = "the token in " + p.tokenFile
		token, err := server.ReadToken(p.tokenFile)
		return token, cli.Refuse(err)
	}
	set, err := p.readTokens(cmd.Context())
	if err != nil {
		return "", err
	}
	keys := slices.Sorted(maps.Keys(set.Values))
	key := p.tokenName
	switch {
	case key != "":
	case p.tokenSecret != "" && len(keys) == 1:
		// A copy of one token may be under a key that does not tell its role.
		key = keys[0]
	default:
		key, err = choose(keys, needs, p.meter.Status.Tokens)
		if err != nil {
			return "", cli.Refuse(err)
		}
	}
	token, isFound := set.Values[key]
	if !isFound {
		return "", set.missing(key, needs, keys)
	}
	secret := set.secret
	if tokenset.IsNamed(key) {
		secret = set.namedSecret
	}
	p.tokenOrigin = fmt.Sprintf("the token %s in the Secret %s", key, secret)
	// The audit log or the error output will name this token, which may be someone else's.
	if p.tokenName == "" && tokenset.IsNamed(key) && needs != admincli.AnyRole {
		fmt.Fprintf(cmd.ErrOrStderr(), "Using %s.\n", p.tokenOrigin)
	}
	return token, nil
}

func (p *plugin) readTokens(ctx context.Context) (set readableTokens, _ error) {
	settings := httpOf(&p.meter)
	set.secret = cmp.Or(p.tokenSecret, string(settings.TokenSecretName), p.name+"-token")
	set.namedSecret = cmp.Or(p.tokenSecret, string(settings.NamedTokensSecretName))
	data := map[string]map[string][]byte{}
	for _, name := range slices.Compact([]string{set.secret, set.namedSecret}) {
		found, err := p.cluster.secret(ctx, name)
		if isDenied(err) {
			set.denials = append(set.denials, err.Error())
		} else if err != nil {
			return set, err
		}
		data[name] = found
	}
	unnamed := func(key string) string { return strings.TrimSpace(string(data[set.secret][key])) }
	set.Set = tokenset.New(unnamed(tokenset.SenderToken), unnamed(tokenset.AdminToken), data[set.namedSecret])
	return set, nil
}

// isAttributed reports whether a token's name would be recorded as that of the admin or the sender.
func isAttributed(has, needs tokenset.Role) bool {
	return has == tokenset.Admin || needs == tokenset.Send
}

// choose returns the key of the least powerful token that has a role, or "" if there is none.
func choose(keys []string, needs tokenset.Role, states []v1alpha1.TokenStatus) (string, error) {
	isPending := func(key string) bool {
		return slices.ContainsFunc(states, func(s v1alpha1.TokenStatus) bool { return s.Name == key && s.State != v1alpha1.TokenActive })
	}
	var candidates []string
	for _, role := range sufficient[needs] {
		having := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return tokenset.RoleOf(key) != role })
		switch unnamed := slices.DeleteFunc(slices.Clone(having), tokenset.IsNamed); {
		case len(unnamed) > 0:
			candidates = append(candidates, unnamed...)
		case len(having) < 2 || !isAttributed(role, needs):
			candidates = append(candidates, having...)
		case candidates == nil:
			return "", fmt.Errorf("the meter records whose token is used, so select yours with --token-name: %s", strings.Join(having, ", "))
		}
	}
	if i := slices.IndexFunc(candidates, func(key string) bool { return !isPending(key) }); i >= 0 {
		return candidates[i], nil
	}
	// The pods may not have the Secret of named tokens yet.
	if i := slices.IndexFunc(candidates, func(key string) bool { return !tokenset.IsNamed(key) }); i >= 0 {
		return candidates[i], nil
	}
	return cmp.Or(candidates...), nil
}

// missing explains why there is no token with this key, or without a key, none that has the role.
func (set readableTokens) missing(key string, needs tokenset.Role, keys []string) error {
	var wanted []string
	for _, role := range sufficient[needs] {
		wanted = append(wanted, keysOfRole[role])
	}
	lines := []string{"found no token for this command, which needs one of: " + strings.Join(wanted, ", ")}
	if key != "" {
		lines = []string{fmt.Sprintf("found no token %q", key)}
	}
	if len(keys) > 0 {
		lines = append(lines, "You can read: "+strings.Join(keys, ", "))
	}
	if problem := set.Problem(); problem != "" {
		lines = append(lines, "Ignored: "+problem)
	}
	return errors.New(strings.Join(slices.Concat(lines, set.denials, []string{"If your token is elsewhere, give --token-secret or --token-file."}), "\n"))
}
