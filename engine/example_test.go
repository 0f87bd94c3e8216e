package engine_test

import (
	"context"
	"fmt"

	"metering.dev/dedup/api/v1alpha1"
	"metering.dev/dedup/engine"
	"metering.dev/dedup/engine/manifest"
	"metering.dev/dedup/engine/record"
)

func Example() {
	rule, err := manifest.Compile(v1alpha1.DeduplicatorSpec{
		Match: &v1alpha1.Match{Type: v1alpha1.MatchSpecificFields, Fields: []v1alpha1.FieldName{"id"}},
	})
	if err != nil {
		panic(err)
	}
	meter := engine.OpenBatch(rule, engine.Options{}) // Or engine.Open, for state that lasts.
	defer meter.Close()

	verdicts, err := meter.Judge(context.Background(), []record.Record{
		{Bytes: []byte(`{"id":"a","tokens":12}`)},
		{Bytes: []byte(`{"id":"a","tokens":12,"retry":1}`)},
		{Bytes: []byte(`{"tokens":7}`)},
	})
	if err != nil {
		panic(err)
	}
	for _, verdict := range verdicts {
		fmt.Printf("%t %q\n", verdict.Output, verdict.Code)
	}
	// Output:
	// true ""
	// false "DUPLICATE"
	// false "MISSING_FIELD"
}
