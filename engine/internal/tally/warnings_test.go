package tally

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"metering.dev/dedup/engine/internal/warning"
)

func TestEachKindIsLoggedOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		warnings := NewWarnings(slog.New(slog.NewJSONHandler(&log, nil)))
		for second := range 121 {
			warnings.Add([]warning.Warning{{Kind: warning.TitleRows}})
			if second == 30 {
				warnings.Add([]warning.Warning{{Kind: warning.NoRecords}})
			}
			time.Sleep(time.Second)
		}
		var got []string
		for line := range bytes.Lines(log.Bytes()) {
			var entry struct {
				Kind       string
				Suppressed int
			}
			if err := json.Unmarshal(line, &entry); err != nil {
				t.Fatal(err)
			}
			got = append(got, fmt.Sprint(entry.Kind, " ", entry.Suppressed))
		}
		if diff := cmp.Diff([]string{"title_rows 0", "no_records 0", "title_rows 59", "title_rows 59"}, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}
