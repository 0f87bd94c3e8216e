package batch

import (
	"errors"
	"testing"
)

func TestURLsThatMayNameOneObject(t *testing.T) {
	const output = "s3://usage/out/a.csv?endpoint=http://localhost:8333"
	for _, test := range []struct {
		read             string
		mayBe, certainly bool
	}{
		{output, true, true},
		{output + "&region=eu-central-1", true, true},
		{"s3://usage/a.csv?prefix=out%2F&endpoint=http://localhost:8333", true, true},
		{"s3://usage/b.csv?key=out/a.csv&endpoint=http://localhost:8333", true, true},
		{"s3://usage/out/a.csv?endpoint=http://127.0.0.1:8333", true, false},
		{"s3://usage/out/a.csv", true, false},
		{output + "&prefix=old/", false, false},
		{"s3://other/out/a.csv", false, false},
		{"gs://usage/out/a.csv", false, false},
		{"out/a.csv", false, false},
	} {
		job := Job{Output: output}
		if err := job.checkOutputs([]string{test.read}); errors.Is(err, ErrSameFile) != test.mayBe {
			t.Errorf("%s as an input: got %v", test.read, err)
		}
		if own, err := job.isOutput(test.read); own != test.certainly || errors.Is(err, ErrSameFile) != (test.mayBe && !test.certainly) {
			t.Errorf("%s as history: got %t, %v", test.read, own, err)
		}
	}
}
