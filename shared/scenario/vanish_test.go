package scenario_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/laufwerk/laufwerk/shared/queue/pages"

	"github.com/laufwerk/laufwerk/shared/app/ops"
	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/scenario"
)

func TestWhatACancelledOrRemovedJobHasNotDeliveredStaysListed(t *testing.T) {
	document := "jobs:\n" + job("orders", fromInput, oneByOne)
	sent := []string{`{"id":1}`, `{"id":2}`, `{"id":3}`}
	for name, stop := range map[string]func(w *world) *queue.Entry{
		"cancelled while it waits": func(w *world) *queue.Entry {
			w.Must(w.Queue.SetPaused(w.T.Context(), "orders", true))
			e, err := w.Queue.Cancel(w.T.Context(), w.Trigger("orders", sent...).ID)
			w.Must(errors.Join(err, w.Queue.SetPaused(w.T.Context(), "orders", false)))
			return e
		},
		"cancelled after its worker has died": func(w *world) *queue.Entry {
			w.Target.Hook(func(scenario.Call) int { w.Kill(); return http.StatusServiceUnavailable })
			e, err := w.Queue.Cancel(w.T.Context(), w.Trigger("orders", sent...).ID)
			w.Must(err)
			w.Target.Hook(nil)
			return e
		},
		"removed and brought back": func(w *world) *queue.Entry {
			w.Must(w.Queue.SetPaused(w.T.Context(), "orders", true))
			e := w.Trigger("orders", sent...)
			w.Apply("jobs:\n" + job("renamed", fromInput, oneByOne))
			w.Settle()
			w.Apply(document)
			return e
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario.Run(t, func(t *testing.T, w *world) {
				w.Apply(document)
				e := stop(w)
				w.Live(2*time.Minute, time.Minute)
				scenario.Equal(t, "status", w.Entry(e.ID).Status, queue.Cancelled)
				w.Live(20*day, 10*day)
				scenario.Equal(t, "open failures", failedKeys(w, "orders"), []string{"1", "2", "3"})
				scenario.Equal(t, "records in the target", len(w.Target.Items()), 0)

				retry, err := w.Queue.RetryFailures(t.Context(), "orders")
				w.Must(err)
				w.Expect(w.Finish(retry), queue.Succeeded, 3, 0, 0)
			})
		})
	}
}

func TestAFailedRecordThatTheSourceHasDeletedIsNotCreated(t *testing.T) {
	for name, source := range map[string]string{
		"with one": incremental, "with a list of all": "source: {key: .id, http: {connection: source, list: GET /items}}",
	} {
		t.Run(name, func(t *testing.T) {
			scenario.Run(t, func(t *testing.T, w *world) {
				w.Apply("jobs:\n" + job("contacts", source, toTarget))
				w.Source.Change("1", "v1")
				w.Target.Refuse(http.StatusBadRequest)
				w.Manual("contacts")
				w.Target.Hook(nil)
				w.Source.Remove("1")
				w.Manual("contacts")
				scenario.Equal(t, "records in the target", len(w.Target.Items()), 0)
				scenario.Equal(t, "open failures", failedKeys(w, "contacts"), nil)
			})
		})
	}
}

func TestADismissedRecordStaysDismissedUntilItChanges(t *testing.T) {
	for name, source := range map[string]string{"incremental": incremental, "a list of all": everything} {
		t.Run(name, func(t *testing.T) {
			scenario.Run(t, func(t *testing.T, w *world) {
				w.Apply("jobs:\n" + job("contacts", source, toTarget))
				w.Source.Change("1", "v1")
				w.Source.Put("keyless", `{"name":"v1"}`)
				w.Target.Refuse(http.StatusBadRequest)
				w.Expect(w.Manual("contacts"), queue.Failed, 0, 0, 2)
				for key := range w.Failures("contacts") {
					w.Must(ops.For(w.App, &config.Client{ID: "admin", Role: config.Admin}).Failures.Dismiss(t.Context(), "contacts", key))
				}
				w.Target.Hook(nil)
				e := w.Manual("contacts")
				scenario.Equal(t, "status", e.Status, queue.Succeeded)
				contains(t, "reason", w.Records(e)[0].Reason, "dismissed")
				scenario.Equal(t, "records in the target", len(w.Target.Items()), 0)

				w.Source.Change("1", "v2")
				w.Manual("contacts")
				scenario.Equal(t, "after a change", w.Target.Name("1"), "v2")
			})
		})
	}
}

func TestABackupSurvivesAWriteWhoseOutcomeIsUnclear(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("orders", fromInput, withBackups, "onError: next"))
		w.Target.Put("1", `{"name":"original"}`)
		w.Target.Hook(func(c scenario.Call) int {
			if c.Method != http.MethodPut {
				return 0
			}
			w.Target.Put(c.Key, c.Body)
			return http.StatusGatewayTimeout
		})
		e := w.Trigger("orders", `{"id":1,"name":"bad"}`)
		w.Target.Hook(nil)
		w.Expect(restore(w, e, false), queue.Succeeded, 1, 0, 0)
		scenario.Equal(t, "after the restore", w.Target.Name("1"), "original")
	})
}

func TestWhatOneReturnsMustHaveTheKeyThatWasAskedFor(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("contacts", everything, toTarget))
		for answer, want := range map[string]string{`{"data":{"id":"1"}}`: "`record`", `{"id":"2","name":"another"}`: `the record "2"`} {
			w.Source.Put("1", answer)
			w.Expect(w.Single("contacts", "1"), queue.Failed, 0, 0, 1)
			contains(t, "error", w.Failures("contacts")["1"].Error, want)
		}
		scenario.Equal(t, "records in the target", len(w.Target.Items()), 0)
	})
}

func TestACancelledRunWhoseRecordsHaveBeenErasedLeavesNothingUnfinished(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("orders", fromInput, oneByOne))
		w.Must(w.Queue.SetPaused(t.Context(), "orders", true))
		e := w.Trigger("orders", fmt.Sprintf(`{"id":1,"note":%q}`, strings.Repeat("too long for its entry ", 1000)))
		scenario.Equal(t, "pages of input", len(blobs(w, pages.RunFolder)), 1)
		w.Must(w.Store.DeleteBlobs(t.Context(), pages.RunFolder))

		_, err := w.Queue.Cancel(t.Context(), e.ID)
		w.Must(errors.Join(err, w.Queue.SetPaused(t.Context(), "orders", false)))
		w.Live(2*time.Minute, time.Minute)
		var statuses []queue.Status
		for _, e := range w.Entries(queue.Filter{Job: "orders"}) {
			statuses = append(statuses, e.Status)
		}
		scenario.Equal(t, "the run and its salvage entry", statuses, []queue.Status{queue.Cancelled, queue.Cancelled})
	})
}

func TestAStepThatDiesAndIsCancelledHasNotDeliveredItsOnlyRecord(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("book", fromInput, oneByOne) + job("orders", "kind: flow", fromInput, "steps: [{job: book}]"))
		w.Target.Hook(func(scenario.Call) int { w.Kill(); return http.StatusServiceUnavailable })
		e := w.Trigger("orders", `{"id":1}`)
		for _, step := range w.Entries(queue.Filter{Job: "book"}) {
			_, err := w.Queue.Cancel(t.Context(), step.ID)
			w.Must(err)
		}
		w.Target.Hook(nil)
		w.Live(time.Hour, 10*time.Minute)
		scenario.Equal(t, "the flow's error", w.Entry(e.ID).Error, "step book was cancelled")
		scenario.Equal(t, "open failures", failedKeys(w, "orders"), []string{"1"})

		_, err := w.Queue.RetryFailures(t.Context(), "orders")
		w.Must(err)
		w.Live(2*time.Minute, time.Minute)
		scenario.Equal(t, "records in the target", len(w.Target.Items()), 1)
	})
}

func TestDismissingAFailureGivesUpNoNewerVersion(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("contacts", listOnly, toTarget))
		w.Source.Change("1", "v1")
		w.Target.Refuse(http.StatusBadRequest)
		w.Manual("contacts")

		// The next run has set out to write the newer version when its worker dies.
		w.Clock.Advance(time.Second)
		w.Source.Change("1", "v2")
		w.Target.Hook(func(scenario.Call) int { w.Kill(); return http.StatusServiceUnavailable })
		w.Manual("contacts")
		w.Target.Hook(nil)
		w.Source.Refuse(http.StatusServiceUnavailable)
		w.Live(3*time.Minute, time.Minute)
		w.Must(ops.For(w.App, &config.Client{ID: "admin", Role: config.Admin}).Failures.Dismiss(t.Context(), "contacts", "1"))
		w.Source.Hook(nil)
		w.Manual("contacts")
		scenario.Equal(t, "the record", w.Target.Name("1"), "v2")
	})
}
