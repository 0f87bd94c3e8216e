package main

import (
	"strings"
	"testing"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/internal/admincli"
	"metering.dev/dedup/engine/internal/tokenset"
)

func TestTheLeastPowerfulTokenIsChosen(t *testing.T) {
	const all, asks = "admin.a adminToken read.a read.b send.a token", "(asks)"
	states := []v1alpha1.TokenStatus{{Name: "read.new", State: v1alpha1.TokenPending}, {Name: "admin.new", State: v1alpha1.TokenPending}}
	for _, test := range []struct {
		keys  string
		needs tokenset.Role
		want  string
	}{
		{all, admincli.AnyRole, "read.a"},
		{all, tokenset.Read, "read.a"},
		{all, tokenset.Send, "token"},
		{all, tokenset.Admin, "adminToken"},
		{"adminToken token", admincli.AnyRole, "token"},
		{"adminToken token", tokenset.Read, "adminToken"},
		{"adminToken send.a", tokenset.Send, "send.a"},
		{"send.a send.b", admincli.AnyRole, "send.a"},
		{"adminToken send.a send.b", tokenset.Send, asks},
		{"admin.a admin.b", tokenset.Read, asks},
		{"admin.a admin.b read.a", tokenset.Read, "read.a"},
		{"admin.a admin.new", tokenset.Admin, asks},
		{"read.new read.old", tokenset.Read, "read.old"},
		{"read.new", tokenset.Read, "read.new"},
		{"read.a token", tokenset.Admin, ""},
	} {
		got, err := choose(strings.Fields(test.keys), test.needs, states)
		if err != nil {
			got = asks
		}
		if got != test.want {
			t.Errorf("%s for the role %d: got %q, want %q", test.keys, test.needs, got, test.want)
		}
	}
}

// The status calls every token Pending until a pod has the Secret of named tokens, as while an upgrade waits.
func TestAnUnnamedTokenIsChosenWhileNoneIsActive(t *testing.T) {
	states := []v1alpha1.TokenStatus{{Name: "adminToken", State: v1alpha1.TokenPending}, {Name: "read.a", State: v1alpha1.TokenPending}}
	if got, err := choose([]string{"adminToken", "read.a"}, tokenset.Read, states); got != "adminToken" || err != nil {
		t.Errorf("got %q and the error %v", got, err)
	}
}
