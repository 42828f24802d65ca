package scenario_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/scenario"
)

func TestABacklogLiesDormantAndComesBackWithoutAnyWakeup(t *testing.T) {
	for lane, fields := range map[string]string{"parallel": "singleInstance: false", "exclusive": "singleInstance: true"} {
		t.Run(lane, func(t *testing.T) {
			scenario.Run(t, func(t *testing.T, w *world) {
				w.Apply("jobs:\n" + job("orders", fromInput, toTarget, fields))
				w.Must(w.Queue.SetPaused(t.Context(), "orders", true))
				first := w.Trigger("orders", `{"id":1}`)
				w.Trigger("orders", `{"id":2}`)
				w.Live(6*time.Minute, time.Minute)
				stored := w.Entry(first.ID).Meta
				w.Live(3*time.Hour, 20*time.Minute)
				scenario.Equal(t, "the waiting entry is left alone", w.Entry(first.ID).Meta == stored, true)
				scenario.Equal(t, "open entries", len(w.Entries(queue.Filter{Job: "orders", Status: queue.Open})), 2)

				w.LoseWakeups.Store(true)
				w.Must(w.Queue.SetPaused(t.Context(), "orders", false))
				w.LoseWakeups.Store(false)
				w.Live(3*time.Minute, time.Minute)
				scenario.Equal(t, "records in the target", len(w.Target.Items()), 2)
			})
		})
	}
}

func TestAnEntryThatFallsDormantWhileItIsReleasedIsNotForgotten(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("orders", fromInput, toTarget))
		w.Must(w.Queue.SetPaused(t.Context(), "orders", true))
		w.Trigger("orders", `{"id":1}`)
		w.BeforeWrite.Store(new(func(writes []platform.Write) error {
			if !strings.HasPrefix(writes[0].Item.PK, "HELD#") {
				return nil
			}
			w.BeforeWrite.Store(nil)
			w.LoseWakeups.Store(true)
			w.Clock.Advance(5 * time.Minute)
			return errors.Join(w.Queue.SetPaused(t.Context(), "orders", true), w.Queue.Sweeper.Sweep(t.Context()))
		}))
		w.Must(w.Queue.SetPaused(t.Context(), "orders", false))
		w.Settle()
		scenario.Equal(t, "records in the target while the job is paused again", len(w.Target.Items()), 0)

		w.LoseWakeups.Store(false)
		w.Must(w.Queue.SetPaused(t.Context(), "orders", false))
		w.Live(20*time.Minute, 2*time.Minute)
		scenario.Equal(t, "records in the target", len(w.Target.Items()), 1)
	})
}

func TestAResumeReleasesAHundredEntriesASecond(t *testing.T) {
	t.Parallel()
	w := scenario.Embedded(t)
	w.Apply("jobs:\n" + job("orders", fromInput, toTarget))
	w.Must(w.Queue.SetPaused(t.Context(), "orders", true))
	for id := range 150 {
		w.Start("orders", queue.Request{Type: queue.Triggered, Records: records(fmt.Sprintf(`{"id":%d}`, id))})
	}
	w.Live(6*time.Minute, time.Minute)
	w.Must(w.Queue.SetPaused(t.Context(), "orders", false))
	w.Settle()
	scenario.Equal(t, "at once", len(w.Target.Items()), 100)
	w.Advance(time.Second)
	scenario.Equal(t, "a second later", len(w.Target.Items()), 150)
}

func TestEqualPingsJoinTheRunThatIsWaiting(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("contacts", everything, toTarget, "variables: {REGION: ''}"))
		w.Must(w.Queue.SetPaused(t.Context(), "contacts", true))
		first := w.Trigger("contacts")
		scenario.Equal(t, "the second ping's entry", w.Trigger("contacts").ID, first.ID)
		other := w.Start("contacts", queue.Request{Type: queue.Triggered, Variables: map[string]string{"REGION": "north"}})
		scenario.Equal(t, "one with a variable is parallel", other.Exclusive, false)
		w.Must(w.Queue.SetPaused(t.Context(), "contacts", false))
		w.Settle()
		scenario.Equal(t, "readings of the list", len(w.Source.TakeCalls()), 2)
	})
}
