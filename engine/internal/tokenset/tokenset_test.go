package tokenset

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestWhichKeysAreTokens(t *testing.T) {
	type keys = map[string]string
	for _, test := range []struct {
		name           string
		named          keys
		valid, problem string
	}{
		{"none", nil, "", ""},
		{"each role", keys{"send.a": "1", "read.a": "2\r\n", "admin.A_b.c-1": " 3"}, "admin.A_b.c-1 read.a send.a", ""},
		{"one Secret for all", keys{"token": "other", "adminToken": ""}, "", ""},
		{"no role", keys{"write.a": "hunter2", "send.a": "1"}, "send.a", `"write.a" is not send.NAME`},
		{"a capital", keys{"Admin.a": "hunter2"}, "", `"Admin.a" is not send.NAME`},
		{"no name", keys{"admin.": "hunter2", "admin": "1"}, "", `"admin." is not`},
		{"a long name", keys{"send." + strings.Repeat("a", 64): "hunter2"}, "", "up to 63"},
		{"a line break in the name", keys{"send.a\n": "hunter2"}, "", `"send.a\n" is not`},
		{"empty", keys{"admin.a": " \n"}, "", `"admin.a" must hold one line`},
		{"two lines", keys{"admin.a": "hunter2\nhunter2"}, "", "must hold one line"},
		{"a byte order mark", keys{"admin.a": "\uFEFFhunter2"}, "", "printable ASCII"},
		{"too long", keys{"admin.a": "hunter2" + strings.Repeat(" ", MaxBytes)}, "", "4 KiB"},
		{"a copy", keys{"admin.a": "hunter2", "read.b": "hunter2", "send.c": "hunter2\n"}, "send.c", `"admin.a" has the same value as "send.c"`},
		{"a copy of the sender token", keys{"send.a": "sender", "admin.a": "sender"}, "", `"send.a" has the same value as "token"`},
		{"many", keys{"a": "", "b": "", "c": "", "d": "", "e": ""}, "", "; and 2 more"},
	} {
		named := map[string][]byte{}
		for name, value := range test.named {
			named[name] = []byte(value)
		}
		set := New("sender", "admin", named)
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(set.Values)), func(name string) bool { return !IsNamed(name) })
		if got := strings.Join(names, " "); got != test.valid || set.Values[SenderToken] != "sender" || set.Values[AdminToken] != "admin" {
			t.Errorf("%s: got %v, want %s", test.name, set.Values, test.valid)
		}
		if got := set.Problem(); !strings.Contains(got, test.problem) || (got == "") != (test.problem == "") || strings.Contains(got, "hunter2") {
			t.Errorf("%s: the problem is %q, want %q", test.name, got, test.problem)
		}
	}
}

func TestTheAdminTokensValueIsNotSharedWithANamedToken(t *testing.T) {
	if set := New("sender", "admin", map[string][]byte{"read.a": []byte("admin")}); set.Values[AdminToken] != "" || set.Values["read.a"] == "" {
		t.Errorf("a reader has the admin token: %+v", set)
	}
	if set := New("same", "same", nil); len(set.Values) != 2 || set.Problem() != "" {
		t.Errorf("one value for the sender and admin tokens: got %+v", set)
	}
}
