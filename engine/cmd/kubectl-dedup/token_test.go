package main

import (
	"strings"
	"testing"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine/internal/admincli"
)

func TestTheLeastPowerfulTokenIsChosen(t *testing.T) {
	const all, asks = "admin.a adminToken read.a read.b send.a token", "(asks)"
	states := []v1alpha1.TokenStatus{{Name: "read.new", State: v1alpha1.TokenPending}, {Name: "admin.new", State: v1alpha1.TokenPending}}
	for _, test := range []struct {
		keys  string
		needs admincli.Role
		want  string
	}{
		{all, admincli.Any, "read.a"},
		{all, admincli.Reader, "read.a"},
		{all, admincli.Sender, "token"},
		{all, admincli.Admin, "adminToken"},
		{"adminToken token", admincli.Any, "token"},
		{"adminToken token", admincli.Reader, "adminToken"},
		{"adminToken send.a", admincli.Sender, "send.a"},
		{"send.a send.b", admincli.Any, "send.a"},
		{"adminToken send.a send.b", admincli.Sender, asks},
		{"admin.a admin.b", admincli.Reader, asks},
		{"admin.a admin.b read.a", admincli.Reader, "read.a"},
		{"admin.a admin.new", admincli.Admin, asks},
		{"read.new read.old", admincli.Reader, "read.old"},
		{"read.new", admincli.Reader, "read.new"},
		{"read.a token", admincli.Admin, ""},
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
