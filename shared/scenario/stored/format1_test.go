package stored_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/platform/embedded"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/scenario"
	"github.com/laufwerk/laufwerk/shared/store"
)

func TestFormat1CarriesOverIntoTheLedger(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *scenario.World) {
		d, dumped, _ := openSet(t, "format-1")
		load(w, d, d.Items, dumped)
		s := newSite(w)
		s.Clock.Set(d.At)
		scenario.Equal(t, "a link, by its key", s.list("/v1/jobs/customers/records?key=ada", "targetKey"), []string{"77"})
		scenario.Equal(t, "failures", s.list("/v1/jobs/orders/records", "state"), []string{"failed", "failed"})

		s.run("customers", `{"records":{"id":"ada","name":"changed"}}`)
		scenario.Equal(t, "creates", s.creates.Load(), 0)
		scenario.Equal(t, "the link's owner", s.list("/v1/jobs/customers/records?targetKey=77", "key"), []string{"ada"})

		// This one is too old for the window, and within today's overlap.
		s.Source.ChangeAt("0", "v1", scenario.Epoch.Add(-5*time.Minute))
		s.Live(8*time.Hour, 2*time.Hour)
		s.Expect(s.Only(queue.Filter{Job: "contacts", Type: queue.Scheduled, Status: queue.Succeeded}), queue.Succeeded, 0, 4, 0)
		scenario.Equal(t, "records taken over", s.list("/v1/jobs/contacts/records", "key"), []string{"0", "1", "2", "3"})
		sent := map[string]string{}
		for _, call := range s.Target.TakeCalls() {
			for name, values := range call.Request.Header {
				if keysOfFormat1[call.Key] != "" && strings.EqualFold(name, "Idempotency-Key") {
					sent[call.Key] = values[0]
				}
			}
		}
		scenario.Equal(t, "idempotency keys", sent, keysOfFormat1)
	})
}

// keysOfFormat1 are the idempotency keys that the release which wrote the set sends when it carries on with it:
// for three open failures, and for a write that a crash has cut short.
var keysOfFormat1 = map[string]string{
	"small": "18a4a44c0cb0281a1c4f45b8f285ac67", "large": "414816ea98f59585997e24e939493c72",
	"stuck": "d1a982fb56172ab03aba8a595961e022", "flowing": "3577472765033eea9af9fce772e4089c",
}

// While a stack is updated, functions of the earlier release go on writing format 1. They refuse whatever has format 2.
func TestWhatAnEarlierReleaseWritesLateIsNotLost(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *scenario.World) {
		d, dumped, _ := openSet(t, "format-1")
		var early, late []dumpedItem
		for _, item := range d.Items {
			if strings.HasPrefix(item.PK, "LINK#") || item.PK == "JOB#contacts" || strings.HasPrefix(item.Group.PK, "JOB#paused#") {
				late = append(late, item)
			} else {
				early = append(early, item)
			}
		}
		load(w, d, early, dumped)
		s := newSite(w)
		s.Clock.Set(d.At)
		s.do("POST /v1/jobs/paused/resume", "")
		scenario.Equal(t, "a link that is not there yet", s.Output(s.Entry(s.run("lookup", `{"records":{"id":"ada"}}`))), `[{"link":null}]`)
		s.Source.Change("2", "v2")
		s.run("contacts", `{"key":"2"}`)
		scenario.Equal(t, "writes of this release", s.Target.TakeWrites(), []string{"2"})

		// A runner ends with a link, another with a watermark, and a trigger stores an entry for a job whose state has format 2.
		write(w, late)
		s.run("customers", `{"records":{"id":"ada"}}`)
		scenario.Equal(t, "creates", s.creates.Load(), 0)
		s.Source.Change("4", "new")
		s.Expect(s.Entry(s.run("contacts", "")), queue.Succeeded, 1, 3, 0)
		scenario.Equal(t, "writes after the late watermark", s.Target.TakeWrites(), []string{"4"})
		s.Live(time.Hour, 30*time.Minute)
		s.Expect(s.Only(queue.Filter{Job: "paused"}), queue.Succeeded, 1, 0, 0)
	})
}

func TestAFlowsRetryOfFormat1HandsOnNothingOverANewerVersion(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *scenario.World) {
		d, dumped, _ := openSet(t, "format-1")
		load(w, d, d.Items, dumped)
		s := newSite(w)
		s.Clock.Set(d.At.Add(time.Second))
		s.do("POST /dw/trigger/staged", `{"id":"stuck","name":"newer"}`)
		s.Live(time.Hour, 10*time.Minute)
		s.Only(queue.Filter{Job: "staged", Type: queue.Retry, Status: queue.Succeeded})
		for _, path := range []string{"stuck", "late-stuck", "after-stuck"} {
			scenario.Equal(t, path, s.Target.Name(path), "newer")
		}
	})
}

func TestRunsThatASweeperOfFormat1HasPassedUnseenAreCounted(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *scenario.World) {
		w.Apply("jobs: [{id: orders, source: {input: {}}}]")
		var unseen int64
		for range 30 {
			if slices.Contains(queue.AddedEntryPartitions(), w.Trigger("orders", `{}`).Place().PK) {
				unseen++
			}
		}
		w.Clock.Advance(2 * time.Minute)
		// That sweeper has counted the others, which this test leaves out of the stored days.
		cursor := platform.Item{Key: platform.Key{PK: "STATS", SK: "CURSOR"}, Revision: "old", Format: 1}
		cursor.Body = fmt.Appendf(nil, `{"entry":%q}`, store.FirstID(w.Clock.Now().Add(-time.Minute)))
		w.Must(w.Store.Table.Write(t.Context(), platform.Write{Item: cursor}))
		for _, when := range []string{"before a fold", "after it"} {
			days, err := w.Stats.Days(t.Context(), []string{"orders"}, "", 1)
			w.Must(err)
			scenario.Equal(t, "runs "+when, days["orders"][0].Runs, unseen)
			w.Live(10*time.Minute, 5*time.Minute)
		}
	})
}

func TestNoRunWritesBesideOneOfAReleaseWithoutALedger(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *scenario.World) {
		d, dumped, _ := openSet(t, "format-1")
		load(w, d, d.Items, dumped)
		s := newSite(w)
		s.Clock.Set(d.At.Add(time.Second))
		e := s.Trigger("step", `{"id":"flowing","name":"newer"}`)
		scenario.Equal(t, "the run, while that release has the job's lock", e.Status, queue.Open)
		s.Live(4*time.Minute, time.Minute)
		s.Expect(s.Entry(e.ID), queue.Succeeded, 1, 0, 0)
		scenario.Equal(t, "the record", s.Target.Name("flowing"), "newer")
	})
}

func TestAFolderOfFormat1IsMarkedSoThatItsReleaseRefusesIt(t *testing.T) {
	t.Parallel()
	_, _, folder := openSet(t, "format-1")
	dir := t.TempDir()
	if err := os.CopyFS(dir, folder); err != nil {
		t.Fatal(err)
	}
	w := scenario.EmbeddedOn(t, dir)
	text, err := os.ReadFile(filepath.Join(dir, "laufwerk.format"))
	w.Must(err)
	scenario.Equal(t, "the folder's format", string(text), fmt.Sprintln(embedded.Format))
}
