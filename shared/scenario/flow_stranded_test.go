package scenario_test

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/scenario"
)

func cancelEntry(w *world, e *queue.Entry) {
	_, err := w.Queue.Cancel(w.T.Context(), e.ID)
	w.Must(err)
	w.Settle()
}

func retryAllOf(w *world, job string) {
	_, err := w.Queue.RetryFailures(w.T.Context(), job)
	w.Must(err)
	w.Settle()
}

func TestRecordsThatAFlowDoesNotBringThroughStayListed(t *testing.T) {
	// Applied twice, the map would show.
	flow := func(fields ...string) string {
		fields = append(fields, fromInput, `map: '{id, name: (.name + "!")}'`, "successors: [next]")
		return "retention: {entries: 1d}\n" + threeSteps("stop", fields) + stepJob("next", fromInput)
	}
	send := func(w *world) *queue.Entry { return w.Trigger("flow", `{"id":1,"name":"v1"}`, `{"id":2,"name":"v1"}`) }
	whilePaused := func(w *world, job string, act func(*queue.Entry)) {
		w.Must(w.Queue.SetPaused(w.T.Context(), job, true))
		act(send(w))
		w.Must(w.Queue.SetPaused(w.T.Context(), job, false))
	}
	for name, c := range map[string]struct {
		field  string
		strand func(*world)
		listed []string
	}{
		"cancelled while open": {"", func(w *world) {
			whilePaused(w, "flow", func(e *queue.Entry) { cancelEntry(w, e) })
		}, []string{"1", "2"}},
		"cancelled while it waits for a step": {"", func(w *world) {
			whilePaused(w, "b", func(e *queue.Entry) { cancelEntry(w, e) })
		}, []string{"1", "2"}},
		"its step cancelled": {"retries: 0", func(w *world) {
			whilePaused(w, "b", func(*queue.Entry) { cancelEntry(w, w.Only(queue.Filter{Job: "b"})) })
		}, []string{"1", "2"}},
		"its retry cancelled": {"", func(w *world) {
			w.Target.Refuse(http.StatusBadRequest, "a2")
			send(w)
			cancelEntry(w, w.Only(retries))
		}, []string{"1", "2"}},
		"removed while its retry waits": {"", func(w *world) {
			w.Target.Refuse(http.StatusBadRequest, "b2")
			send(w)
			w.Apply("jobs:\n" + stepJob("a", fromInput))
			w.Settle()
			w.Apply(flow())
		}, []string{"1", "2"}},
		"stopped without retries": {"onError: next", func(w *world) {
			w.Target.Refuse(http.StatusBadRequest, "b2")
			send(w)
		}, []string{"1", "2"}},
		"one fails in the last step": {"retries: 0", func(w *world) {
			w.Target.Refuse(http.StatusBadRequest, "c2")
			send(w)
		}, []string{"2"}},
	} {
		t.Run(name, func(t *testing.T) {
			scenario.Run(t, func(t *testing.T, w *world) {
				w.Apply(flow(cmp.Or(c.field, "retries: 3")))
				c.strand(w)
				w.Advance(49 * time.Hour)
				scenario.Equal(t, "open failures of the flow", failedKeys(w, "flow"), c.listed)

				w.Target.Hook(nil)
				retryAllOf(w, "flow")
				scenario.Equal(t, "writes", w.Target.TakeWrites(), []string{"a1", "a2", "b1", "b2", "c1", "c2", "next1", "next2"})
				scenario.Equal(t, "the record", w.Target.Name("next2"), "v1!")
				for _, job := range []string{"flow", "a", "b", "c"} {
					scenario.Equal(t, "open failures of "+job, failedKeys(w, job), nil)
				}
			})
		})
	}
}

func TestStrandedRecordsGoOnOnce(t *testing.T) {
	entry := func(w *world, e *queue.Entry) {
		_, err := w.Queue.Rerun(w.T.Context(), e.ID, nil)
		w.Must(err)
		w.Settle()
	}
	for name, heal := range map[string]func(*world, *queue.Entry){
		"the entry":          entry,
		"the step's failure": func(w *world, _ *queue.Entry) { rerun(w, "b", "2") },
		"the records":        func(w *world, _ *queue.Entry) { rerun(w, "flow", "1", "2") },
		"a record and then the entry": func(w *world, e *queue.Entry) {
			rerun(w, "flow", "1")
			entry(w, e)
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario.Run(t, func(t *testing.T, w *world) {
				w.Apply(threeSteps("stop", []string{fromInput, "onError: next"}))
				w.Target.Refuse(http.StatusBadRequest, "b2")
				e := w.Trigger("flow", `{"id":1}`, `{"id":2}`)
				// While the step refuses it, the record is listed again each time.
				rerun(w, "flow", "2")
				scenario.Equal(t, "open failures", failedKeys(w, "flow"), []string{"1", "2"})

				w.Target.Hook(nil)
				heal(w, e)
				retryAllOf(w, "flow")
				scenario.Equal(t, "writes", w.Target.TakeWrites(), []string{"a1", "a2", "b1", "b2", "c1", "c2"})
				scenario.Equal(t, "open failures in the end", append(failedKeys(w, "flow"), failedKeys(w, "b")...), nil)
			})
		})
	}
}

func TestRerunOfAFlowsEntryTakesBackItsStrandedRecords(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply(threeSteps("stop", []string{"source: {input: {}}", "onError: next"}))
		w.Target.Refuse(http.StatusBadRequest, "b2")
		e := w.Trigger("flow", `{"id":1}`, `{"id":2}`)
		scenario.Equal(t, "open failures", len(w.Failures("flow")), 2)

		w.Target.Hook(nil)
		_, err := w.Queue.Rerun(t.Context(), e.ID, nil)
		w.Must(err)
		w.Settle()
		scenario.Equal(t, "writes", w.Target.TakeWrites(), []string{"a1", "a2", "b1", "b2", "c1", "c2"})
		scenario.Equal(t, "open failures in the end", failedKeys(w, "flow"), nil)
	})
}

func TestStrandedRecordKeepsItsVariablesAndGivesWayToANewerVersion(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		const tenant = "variables: {TENANT: none}"
		w.Apply("jobs:\n" + job("flow", "kind: flow", fromInput, tenant, "steps: [{job: a}]") +
			job("a", fromInput, tenant, `target: {http: {connection: target, write: "PUT /items/{TENANT}{key}"}}`))
		send := func(tenant, record string) *queue.Entry {
			w.Clock.Advance(time.Second)
			return w.Finish(w.Start("flow", queue.Request{Type: queue.Triggered, Records: records(record), Variables: map[string]string{"TENANT": tenant}}))
		}
		w.Must(w.Queue.SetPaused(t.Context(), "a", true))
		cancelEntry(w, send("north", `{"id":1,"name":"v1"}`))
		cancelEntry(w, send("south", `{"id":1,"name":"v1"}`))
		w.Must(w.Queue.SetPaused(t.Context(), "a", false))
		send("south", `{"id":1,"name":"v2"}`)
		scenario.Equal(t, "open failures", failedKeys(w, "flow"), []string{"1?TENANT=north"})

		retryAllOf(w, "flow")
		scenario.Equal(t, "writes", w.Target.TakeWrites(), []string{"north1", "south1"})
		scenario.Equal(t, "versions", w.Target.Name("north1")+w.Target.Name("south1"), "v1v2")
	})
}

func TestCancelledReportCanBeMadeFromTheRecordsThatCameWithIt(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("report", "kind: report", fromInput, "output: {format: csv}"))
		w.Must(w.Queue.SetPaused(t.Context(), "report", true))
		e := w.Trigger("report", `{"id":1}`, `{"id":2}`)
		cancelEntry(w, e)

		again, err := w.Queue.Rerun(t.Context(), e.ID, nil)
		w.Must(err)
		w.Expect(w.Finish(again[0]), queue.Succeeded, 2, 0, 0)
	})
}

func TestRecordsOfARunThatCrashesEvenWhileListingThemAreListed(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("orders", fromInput, toTarget, "onError: next"))
		crashes := 0
		w.BeforeWrite.Store(new(func(writes []platform.Write) error {
			if strings.HasPrefix(writes[0].Item.PK, "LEDGER#") && crashes < 6 {
				crashes++
				w.Kill()
			}
			return nil
		}))
		e := w.Trigger("orders", `{"id":1}`)
		w.Live(15*time.Minute, time.Minute)
		contains(t, "error", w.Entry(e.ID).Error, "crashed")
		scenario.Equal(t, "open failures", failedKeys(w, "orders"), []string{"1"})
	})
}

func TestStepOfARetryGoesOnAfterItsFlowIsRemoved(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		steps := stepJob("a", fromInput) + stepJob("b", fromInput)
		w.Apply("jobs:\n" + job("flow", "kind: flow", fromInput, "steps: [{job: a}, {job: b}]") + steps)
		w.Target.Refuse(http.StatusBadRequest)
		w.Trigger("flow", `{"id":1}`)
		w.Target.Hook(nil)
		w.Must(w.Queue.SetPaused(t.Context(), "b", true))
		w.Advance(6 * time.Minute)
		w.Apply("jobs:\n" + steps)
		w.Must(w.Queue.SetPaused(t.Context(), "b", false))
		w.Settle()
		scenario.Equal(t, "writes", w.Target.TakeWrites(), []string{"a1", "b1"})
	})
}

func TestResumingAnOldRunLeavesANewerStrandedVersionListed(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply(threeSteps("stop", []string{fromInput, "onError: next"}))
		w.Target.Refuse(http.StatusBadRequest, "b1")
		old := w.Trigger("flow", `{"id":1,"name":"v1"}`)
		w.Target.Hook(nil)
		w.Must(w.Queue.SetPaused(t.Context(), "a", true))
		cancelEntry(w, w.Trigger("flow", `{"id":1,"name":"v2"}`))
		w.Must(w.Queue.SetPaused(t.Context(), "a", false))

		_, err := w.Queue.Rerun(t.Context(), old.ID, nil)
		w.Must(err)
		w.Settle()
		retryAllOf(w, "flow")
		scenario.Equal(t, "the record", w.Target.Name("c1"), "v2")
	})
}

func TestAFlowResumedAfterACancelledRetryFeedsEveryStep(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply(threeSteps("stop", []string{fromInput}))
		w.Target.Refuse(http.StatusBadRequest, "a1")
		first := w.Trigger("flow", `{"id":1,"name":"v1"}`)
		w.Target.Hook(nil)
		w.Must(w.Queue.SetPaused(t.Context(), "b", true))
		w.Advance(6 * time.Minute)
		cancelEntry(w, w.Only(queue.Filter{Job: "flow", Type: queue.Retry}))
		w.Must(w.Queue.SetPaused(t.Context(), "b", false))

		_, err := w.Queue.Rerun(t.Context(), first.ID, nil)
		w.Must(err)
		w.Settle()
		scenario.Equal(t, "writes", w.Target.TakeWrites(), []string{"a1", "b1", "c1"})
	})
}

func TestRecordThatItsStepDeliversWhileTheFlowIsAwayStillGoesOn(t *testing.T) {
	steps := stepJob("a", everything) + stepJob("b", fromInput) + stepJob("c", fromInput)
	for name, away := range map[string]string{
		"the flow is removed": "jobs:\n" + steps,
		"the step is removed": "jobs:\n" + job("flow", "kind: flow", fromInput, "steps: [{job: c}]") + steps,
	} {
		for _, onError := range []string{"stop", "continue"} {
			t.Run(name+", "+onError, func(t *testing.T) {
				scenario.Run(t, func(t *testing.T, w *world) {
					whole := threeSteps(onError, []string{fromInput, "onError: next"})
					w.Apply(whole)
					w.Target.Refuse(http.StatusBadRequest, "a2")
					e := w.Trigger("flow", `{"id":1}`, `{"id":2}`)
					w.Target.Hook(nil)
					w.Apply(away)
					retryAllOf(w, "a")
					scenario.Equal(t, "open failures of the step", failedKeys(w, "a"), nil)

					w.Apply(whole)
					_, err := w.Queue.Rerun(t.Context(), e.ID, nil)
					w.Must(err)
					w.Settle()
					scenario.Equal(t, "writes", w.Target.TakeWrites(), []string{"a1", "a2", "b1", "b2", "c1", "c2"})
					scenario.Equal(t, "open failures of the flow", failedKeys(w, "flow"), nil)
				})
			})
		}
	}
}

func TestAResumedFlowKeepsAStrandedRecordThatOnlyItsCancelledRetryHad(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply(threeSteps("stop", []string{fromInput}))
		strand := func(record string) {
			w.Must(w.Queue.SetPaused(t.Context(), "flow", true))
			cancelEntry(w, w.Trigger("flow", record))
			w.Must(w.Queue.SetPaused(t.Context(), "flow", false))
		}
		// A retry of all failures takes up the first record and fails. Its re-run takes up the second, and is cancelled.
		strand(`{"id":1}`)
		w.Target.Refuse(http.StatusBadRequest, "b1")
		first, err := w.Queue.RetryFailures(t.Context(), "flow")
		w.Must(err)
		w.Settle()
		strand(`{"id":2}`)
		arrived, release := holdCalls(t, w.Target, 0)
		again, err := w.Queue.Rerun(t.Context(), first.ID, nil)
		w.Must(err)
		<-arrived
		_, err = w.Queue.Cancel(t.Context(), again[0].ID)
		w.Must(err)
		release()
		w.Live(time.Minute, time.Minute)
		scenario.Equal(t, "open failures", failedKeys(w, "flow"), []string{"1", "2"})

		w.Target.Hook(nil)
		_, err = w.Queue.Rerun(t.Context(), first.ID, nil)
		w.Must(err)
		w.Settle()
		scenario.Equal(t, "the target", slices.Sorted(maps.Keys(w.Target.Items())), []string{"a1", "a2", "b1", "b2", "c1", "c2"})
	})
}
