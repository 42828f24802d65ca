package scenario_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/laufwerk/laufwerk/shared/fault"
	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/scenario"
)

// stepJob returns a job that writes each record under its own name and the record's key.
func stepJob(id string, fields ...string) string {
	return job(id, append(fields, `target: {http: {connection: target, write: "PUT /items/`+id+`{key}"}}`)...)
}

// threeSteps returns a flow whose step b takes a's output, and c the flow's records. Step a has a source of its own.
func threeSteps(onError string, flowFields []string, stepFields ...string) string {
	steps := "steps: [{job: a, onError: " + onError + "}, {job: b, from: a}, {job: c}]"
	return "jobs:\n" + job("flow", append([]string{"kind: flow", steps}, flowFields...)...) +
		stepJob("a", append(stepFields, everything)...) + stepJob("b", fromInput) + stepJob("c", fromInput)
}

// rerun does what the console does for open failures.
func rerun(w *world, job string, keys ...string) {
	failures := w.Failures(job)
	for _, key := range keys {
		_, err := w.Queue.Rerun(w.T.Context(), failures[key].Entry, []string{key})
		w.Must(err)
	}
	w.Settle()
}

func TestRecordThatIsTriedAgainInItsStepGoesThroughTheRestOfTheFlow(t *testing.T) {
	for name, heal := range map[string]func(*world){
		"re-run":   func(w *world) { rerun(w, "a", "2", "3") },
		"schedule": func(w *world) { w.Advance(time.Hour) },
		"retry failures": func(w *world) {
			_, err := w.Queue.RetryFailures(w.T.Context(), "a")
			w.Must(err)
			w.Settle()
		},
	} {
		for onError, writes := range map[string][]string{
			"stop":     {"a2", "a3", "b1", "b2", "b3", "c1", "c2", "c3"},
			"continue": {"a2", "a3", "b2", "b3"},
		} {
			t.Run(name+" after "+onError, func(t *testing.T) {
				scenario.Run(t, func(t *testing.T, w *world) {
					w.Apply(threeSteps(onError, []string{fromInput, "retries: 1"}, hourly))
					w.Target.Refuse(http.StatusBadRequest, "a2", "a3")
					w.Trigger("flow", `{"id":1}`, `{"id":2}`, `{"id":3}`)
					w.Advance(10 * time.Minute)
					w.Target.TakeCalls()

					w.Target.Hook(nil)
					heal(w)
					scenario.Equal(t, "writes", w.Target.TakeWrites(), writes)
					scenario.Equal(t, "open failures", failedKeys(w, "a"), nil)
				})
			})
		}
	}
}

func TestRerunInAStepUsesTheRetryThatTheFlowHasPlanned(t *testing.T) {
	for name, cancelled := range map[string]bool{"open": false, "cancelled": true} {
		t.Run(name, func(t *testing.T) {
			scenario.Run(t, func(t *testing.T, w *world) {
				w.Apply(threeSteps("stop", []string{fromInput}))
				w.Target.Refuse(http.StatusBadRequest)
				w.Trigger("flow", `{"id":1}`)
				if cancelled {
					_, err := w.Queue.Cancel(t.Context(), w.Only(retries).ID)
					w.Must(err)
				}
				w.Target.Hook(nil)
				rerun(w, "a", "1")
				scenario.Equal(t, "writes", w.Target.TakeWrites(), []string{"a1", "b1", "c1"})
				w.Advance(10 * time.Minute)
				scenario.Equal(t, "later writes", w.Target.TakeWrites(), nil)
			})
		})
	}
}

func TestParkedRecordGoesOnAfterItsFlowHasMovedOn(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply(threeSteps("stop", []string{incremental, hourly}))
		w.Source.Fill(2)
		w.Target.Refuse(http.StatusBadRequest, "a1")
		w.Advance(4 * time.Hour)
		scenario.Equal(t, "parked", w.Failures("a")["1"].Parked, true)
		scenario.Equal(t, "watermark", w.State("flow").Watermark.At, record.TimeStamp(scenario.Epoch))
		scenario.Equal(t, "the later steps", w.Target.Name("b1")+"/"+w.Target.Name("c1"), "/v1")
		w.Target.TakeCalls()

		w.Target.Refuse(http.StatusBadRequest, "b1")
		rerun(w, "a", "1")
		scenario.Equal(t, "open failures of b", failedKeys(w, "b"), []string{"1"})
		w.Target.Hook(nil)
		rerun(w, "b", "1")
		scenario.Equal(t, "writes", w.Target.TakeWrites(), []string{"a1", "b1"})
		scenario.Equal(t, "open failures", append(failedKeys(w, "a"), failedKeys(w, "b")...), nil)
	})
}

func TestRecordThatItsStepGetsFromElsewhereStaysOpenForTheFlow(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply(threeSteps("continue", []string{fromInput, "retries: 0"}))
		w.Target.Refuse(http.StatusBadRequest, "a1")
		w.Trigger("flow", `{"id":"1","name":"v1"}`)
		w.Target.Hook(nil)
		w.Source.Change("1", "v2")
		w.Expect(w.Manual("a"), queue.Succeeded, 1, 0, 0)
		scenario.Equal(t, "open failures", failedKeys(w, "a"), []string{"1"})

		rerun(w, "a", "1")
		scenario.Equal(t, "versions", w.Target.Name("a1")+w.Target.Name("b1"), "v2v2")
		scenario.Equal(t, "open failures", failedKeys(w, "a"), nil)
	})
}

func TestFailureOfAStepGoesOnAfterTheRunOfItsFlowHasExpired(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		// The step that fails does not know the variable that the next one needs.
		const tenant = "variables: {TENANT: none}"
		w.Apply("retention: {entries: 1d}\njobs:\n" +
			job("flow", "kind: flow", fromInput, tenant, "steps: [{job: a}, {job: b, from: a}]") + stepJob("a", fromInput) +
			job("b", fromInput, tenant, `target: {http: {connection: target, write: "PUT /items/{TENANT}{key}"}}`))
		w.Target.Refuse(http.StatusBadRequest)
		e := w.Start("flow", queue.Request{Type: queue.Triggered, Records: records(`{"id":1}`), Variables: map[string]string{"TENANT": "north"}})
		w.Live(72*time.Hour, 2*time.Hour)
		_, err := w.Queue.Get(t.Context(), e.ID)
		scenario.Equal(t, "the flow's run has expired", fault.Is(err, fault.NotFound), true)
		scenario.Equal(t, "open failures", append(failedKeys(w, "flow"), failedKeys(w, "a")...), []string{"1"})

		w.Target.Hook(nil)
		retryAllOf(w, "a")
		scenario.Equal(t, "writes", w.Target.TakeWrites(), []string{"a1", "north1"})
		scenario.Equal(t, "open failures in the end", failedKeys(w, "a"), nil)
	})
}

func TestAFailureThatHasComeThroughOneStepIsListedWithTheNextIfItsFlowIsCancelled(t *testing.T) {
	for name, cancelsAt := range map[string]int64{"between the steps": 1, "in the next step": 2} {
		t.Run(name, func(t *testing.T) {
			scenario.Run(t, func(t *testing.T, w *world) {
				w.Apply("retention: {entries: 1d}\njobs:\n" +
					job("flow", "kind: flow", fromInput, "steps: [{job: a}, {job: b, from: a}, {job: c, from: b}]") +
					stepJob("a", fromInput) + stepJob("b", fromInput) + stepJob("c", fromInput))
				w.Target.Refuse(http.StatusBadRequest)
				w.Trigger("flow", `{"id":1}`)
				w.Live(72*time.Hour, 2*time.Hour)

				var calls atomic.Int64
				w.Target.Hook(func(scenario.Call) int {
					n := calls.Add(1)
					if n == cancelsAt {
						_, err := w.Queue.Cancel(t.Context(), w.Only(queue.Filter{Job: "flow", Status: queue.Running}).ID)
						w.Must(err)
					}
					switch n {
					case 1:
						return 0
					case 2:
						w.Kill()
					}
					return http.StatusServiceUnavailable
				})
				retryAllOf(w, "a")
				w.Live(10*time.Minute, time.Minute)
				scenario.Equal(t, "records in the target", len(w.Target.Items()), 1)
				scenario.Equal(t, "open failures of the next step", failedKeys(w, "b"), []string{"1"})

				w.Target.Hook(nil)
				w.Target.TakeWrites()
				retryAllOf(w, "b")
				scenario.Equal(t, "writes in the end", w.Target.TakeWrites(), []string{"b1", "c1"})
				scenario.Equal(t, "open failures in the end", failedKeys(w, "b"), nil)
			})
		})
	}
}

func TestFailureOfAStepOutlivesItsFlow(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply(threeSteps("continue", []string{fromInput, "retries: 0"}))
		w.Target.Refuse(http.StatusBadRequest)
		w.Trigger("flow", `{"id":1}`)
		w.Target.Hook(nil)
		w.Apply("jobs:\n" + stepJob("a", everything))
		w.Source.Change("1", "v1")
		w.Expect(w.Single("a", "1"), queue.Succeeded, 1, 0, 0)
		scenario.Equal(t, "open failures without the flow", failedKeys(w, "a"), nil)
	})
}

func TestSuccessorsOfAFlowGetEachRecordOnceItHasComeThrough(t *testing.T) {
	for name, c := range map[string]struct {
		onError, refused string
		first, then      string
	}{
		"the first step stops":   {"stop", "a2", "", "1 2 3"},
		"the first step goes on": {"continue", "a2", "1 3", "2"},
		"the last step":          {"stop", "c2", "1 3", "2"},
	} {
		t.Run(name, func(t *testing.T) {
			scenario.Run(t, func(t *testing.T, w *world) {
				w.Apply(threeSteps(c.onError, []string{incremental, hourly, "successors: [next]"}) + stepJob("next", everything))
				w.Source.Fill(3)
				w.Target.Refuse(http.StatusBadRequest, c.refused)
				w.Advance(time.Hour + 5*time.Minute)
				scenario.Equal(t, "keys after two tries", writtenBy(w, "next"), c.first)

				w.Target.Hook(nil)
				w.Advance(5 * time.Minute)
				scenario.Equal(t, "keys after the third", writtenBy(w, "next"), c.then)
				started := len(w.Entries(queue.Filter{Job: "next"}))
				w.Advance(time.Hour)
				scenario.Equal(t, "successors after a run without changes", len(w.Entries(queue.Filter{Job: "next"})), started)
			})
		})
	}
}

// writtenBy returns the keys that a stepJob has written since the target's calls were last taken.
func writtenBy(w *world, job string) string {
	var keys []string
	for _, name := range w.Target.TakeWrites() {
		if key, ok := strings.CutPrefix(name, job); ok {
			keys = append(keys, key)
		}
	}
	return strings.Join(keys, " ")
}

func TestSuccessorsOfAFlowWaitForRecordsThatStepsKnowByOtherKeys(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" +
			job("flow", "kind: flow", fromInput, "successors: [next]", "steps: [{job: a, onError: continue}, {job: b, from: a}]") +
			stepJob("a", "source: {key: .customer, input: {}}", "map: '{town}'") +
			stepJob("b", "source: {key: .town, input: {}}") + stepJob("next", fromInput))
		w.Target.Refuse(http.StatusBadRequest, "aAda", "aBo")
		w.Trigger("flow", `{"id":1,"customer":"Ada","town":"Ulm"}`, `{"id":2,"customer":"Ada","town":"Ulm"}`,
			`{"id":3,"customer":"Bo","town":"Hof"}`, `{"id":4,"customer":"Cy","town":"Aue"}`)
		scenario.Equal(t, "keys", writtenBy(w, "next"), "4")

		w.Target.Refuse(http.StatusBadRequest, "aAda", "bHof")
		w.Advance(5 * time.Minute)
		scenario.Equal(t, "keys while they fail", writtenBy(w, "next"), "")

		w.Target.Refuse(http.StatusBadRequest, "bHof")
		w.Advance(5 * time.Minute)
		w.Target.Hook(nil)
		w.Advance(5 * time.Minute)
		scenario.Equal(t, "keys in the end", writtenBy(w, "next"), "1 2 3")
	})
}

func TestCancelledFlowStartsNoSuccessorsForWhatIsUnderWay(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply(threeSteps("stop", []string{fromInput, "successors: [next]"}) + stepJob("next", fromInput))
		w.Must(w.Queue.SetPaused(t.Context(), "b", true))
		_, err := w.Queue.Cancel(t.Context(), w.Trigger("flow", `{"id":1}`).ID)
		w.Must(err)
		w.Settle()
		scenario.Equal(t, "writes", w.Target.TakeWrites(), []string{"a1"})
	})
}

func TestFlowThatGoesOnAfterAnOutageOfItsSourcePassesOnWhatItHadRead(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("a", fromInput) + job("flow", "kind: flow", hourly, "steps: [{job: a}]",
			`source: {key: .id, http: {connection: source, list: "GET /items?size=5000", paging: {page: page}}}`))
		w.Source.Fill(10_001)
		w.Source.Hook(func(c scenario.Call) int {
			if c.Request.FormValue("page") == "3" {
				return http.StatusServiceUnavailable
			}
			return 0
		})
		w.Advance(time.Hour + 6*time.Minute)
		w.Source.Hook(nil)
		w.Advance(6 * time.Minute)
		w.Expect(w.Only(queue.Filter{Job: "a"}), queue.Succeeded, 10_001, 0, 0)
	})
}

func TestRerunOfAFlowStartsACancelledStepOver(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply(threeSteps("continue", []string{fromInput, "retries: 0"}))
		w.Must(w.Queue.SetPaused(t.Context(), "a", true))
		e := w.Trigger("flow", `{"id":1}`)
		_, err := w.Queue.Cancel(t.Context(), w.Only(queue.Filter{Job: "a"}).ID)
		w.Must(err)
		scenario.Equal(t, "error", w.Finish(e).Error, "step a was cancelled")

		_, err = w.Queue.Rerun(t.Context(), e.ID, nil)
		w.Must(err)
		w.Settle()
		scenario.Equal(t, "writes", w.Target.TakeWrites(), []string{"a1", "b1", "c1"})
	})
}

func TestRecordThatKeepsFailingInALaterStepDoesNotHoldUpOneThatIsHealed(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply(threeSteps("continue", []string{fromInput, "retries: 0"}))
		w.Target.Refuse(http.StatusBadRequest, "a1", "b2")
		w.Trigger("flow", `{"id":1}`, `{"id":2}`)
		w.Target.TakeCalls()
		w.Target.Refuse(http.StatusBadRequest, "b2")
		rerun(w, "a", "1")
		scenario.Equal(t, "writes", w.Target.TakeWrites(), []string{"a1", "b1"})
	})
}

func TestParkedRecordGoesOnWhileOthersFail(t *testing.T) {
	for _, retries := range []string{"retries: 3", "retries: 4"} { // with 4, the run that parks it is the last of its chain
		t.Run(retries, func(t *testing.T) {
			scenario.Run(t, func(t *testing.T, w *world) {
				w.Apply("jobs:\n" + job("flow", "kind: flow", incremental, hourly, retries, "steps: [{job: a}, {job: b, from: a}, {job: c, from: b}]") +
					stepJob("a", fromInput) + stepJob("b", fromInput) + stepJob("c", fromInput))
				w.Source.Fill(3)
				w.Target.Refuse(http.StatusBadRequest, "a1", "a2", "a3", "anew")
				w.Advance(3*time.Hour + 30*time.Minute)
				w.Source.Change("new", "v1")
				w.Advance(time.Hour)

				w.Target.Refuse(http.StatusBadRequest, "a2", "b3", "anew")
				rerun(w, "a", "1")
				scenario.Equal(t, "writes", w.Target.TakeWrites(), []string{"a1", "a3", "b1", "c1"})
				scenario.Equal(t, "open failures", append(failedKeys(w, "a"), failedKeys(w, "b")...), []string{"2", "new", "3"})
			})
		})
	}
}

func TestFlowKeepsRetryingWhileItHoldsBackRecordsThatCameWithIt(t *testing.T) {
	for name, dismissed := range map[string]bool{"dismissed": true, "parked": false} {
		t.Run(name, func(t *testing.T) {
			scenario.Run(t, func(t *testing.T, w *world) {
				w.Apply(threeSteps("stop", []string{fromInput}))
				w.Target.Refuse(http.StatusBadRequest, "a2")
				w.Trigger("flow", `{"id":1}`, `{"id":2}`)
				w.Advance(30 * time.Minute)
				scenario.Equal(t, "writes while retries last", w.Target.TakeWrites(), []string{"a1"})
				if dismissed {
					w.Must(w.Queue.Failures.Dismiss(t.Context(), "a", "2"))
				}
				w.Advance(8 * time.Hour)
				scenario.Equal(t, "writes", w.Target.TakeWrites(), []string{"b1", "c1", "c2"})
				scenario.Equal(t, "open retries", len(w.Entries(queue.Filter{Type: queue.Retry, Status: queue.Open})), 0)
			})
		})
	}
}

func TestHealedRecordIsNotHeldBackWithNewOnes(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("flow", "kind: flow", incremental, hourly, "steps: [{job: a}, {job: b, from: a}, {job: c, from: b}]") +
			stepJob("a", fromInput) + stepJob("b", fromInput) + stepJob("c", fromInput))
		w.Source.Fill(1)
		w.Target.Refuse(http.StatusBadRequest, "a1")
		w.Advance(4*time.Hour + 30*time.Minute)
		w.Target.Refuse(http.StatusBadRequest, "b1")
		rerun(w, "a", "1")

		w.Source.Change("new", "v1")
		w.Target.Refuse(http.StatusBadRequest, "bnew")
		rerun(w, "b", "1")
		w.Manual("flow")
		w.Target.Hook(nil)
		w.Advance(time.Hour)
		scenario.Equal(t, "the last step", w.Target.Name("c1")+"/"+w.Target.Name("cnew"), "v1/v1")
	})
}

func TestWorkerThatWakesLateDoesNotMakeAnOldVersionTheNewest(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply(threeSteps("stop", []string{fromInput, "singleInstance: true"}))
		w.Target.Refuse(http.StatusBadRequest, "a2")
		w.BeforeWrite.Store(new(func(writes []platform.Write) error {
			if strings.HasPrefix(writes[0].Item.PK, "NEWEST#") {
				w.BeforeWrite.Store(nil)
				w.Freeze()
			}
			return nil
		}))
		w.Trigger("flow", `{"id":1,"name":"v1"}`, `{"id":2}`)
		w.Live(3*time.Minute, time.Minute)
		w.Target.Hook(nil)
		w.Expect(w.Trigger("flow", `{"id":1,"name":"v2"}`), queue.Succeeded, 1, 0, 0)
		w.Thaw()
		w.Advance(10 * time.Minute)
		scenario.Equal(t, "versions", w.Target.Name("b1")+w.Target.Name("c1"), "v2v2")
	})
}
