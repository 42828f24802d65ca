package scenario_test

import (
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/scenario"
)

const (
	stampedInput = `source: {key: .id, changedAt: .updated, input: {}}`
	postTarget   = `target: {http: {connection: target, write: POST /items, concurrency: 1}}`
)

// idempotencyKeys returns those of the writes since the last time, in their order.
func idempotencyKeys(w *world) (keys []string) {
	for _, call := range w.Target.TakeCalls() {
		if call.Method != http.MethodGet {
			keys = append(keys, call.Request.Header.Get("Idempotency-Key"))
		}
	}
	return keys
}

func distinctKeys(keys []string) int { return len(slices.Compact(slices.Sorted(slices.Values(keys)))) }

func TestTheNewestVersionWinsInWhicheverOrderRunsCome(t *testing.T) {
	for name, c := range map[string]struct{ source, first, second, want string }{
		"by acknowledgement":       {fromInput, `"updated":9`, `"updated":1`, "second"},
		"by change time":           {stampedInput, `"updated":9`, `"updated":1`, "first"},
		"with equal change times":  {stampedInput, `"updated":9`, `"updated":9`, "second"},
		"with a null change time":  {stampedInput, `"updated":9`, `"updated":null`, "second"},
		"after the year of no end": {stampedInput, `"updated":"9999-12-31"`, `"updated":"2027-01-01"`, "second"},
	} {
		t.Run(name, func(t *testing.T) {
			scenario.Run(t, func(t *testing.T, w *world) {
				w.Apply("jobs:\n" + job("orders", c.source, toTarget))
				w.LoseWakeups.Store(true)
				first := w.Trigger("orders", `{"id":1,"name":"first",`+c.first+`}`)
				w.LoseWakeups.Store(false)
				w.Trigger("orders", `{"id":1,"name":"second",`+c.second+`}`)
				w.Live(time.Minute, time.Minute)
				scenario.Equal(t, "version", w.Target.Name("1"), c.want)
				if c.want == "second" {
					contains(t, "reason", w.Records(w.Entry(first.ID))[0].Reason, "outdated")
				}
			})
		})
	}
}

func TestVersionsWithOneChangeTimeKeepTheirOrderAfterAnOlderOneHasOvertakenThem(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("orders", stampedInput, toTarget, "successors: [copy]") + stepJob("copy", fromInput))
		w.LoseWakeups.Store(true)
		w.Trigger("orders", `{"id":1,"name":"paid","updated":9}`, `{"id":1,"name":"shipped","updated":9}`)
		w.LoseWakeups.Store(false)
		w.Clock.Advance(time.Second)
		w.Trigger("orders", `{"id":1,"name":"ordered","updated":1}`)
		w.Live(time.Minute, time.Minute)
		scenario.Equal(t, "versions", []string{w.Target.Name("1"), w.Target.Name("copy1")}, []string{"shipped", "shipped"})
	})
}

func TestAVersionThatFailsBeforeItsWriteDoesNotGetTheKeyOfAnUnclearOne(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("orders", stampedInput, toTarget, "onError: next", "map: '{name, town: $lookup.customer.name}'",
			`lookups: {customer: {connection: source, request: "GET /items/{id}", params: {id: .customer}}}`))
		w.Source.Change("ada", "Ulm")
		w.Target.Refuse(http.StatusGatewayTimeout)
		w.Trigger("orders", `{"id":1,"customer":"ada","name":"paid","updated":1}`)
		w.Source.Refuse(http.StatusBadRequest)
		w.Trigger("orders", `{"id":1,"customer":"ada","name":"shipped","updated":2}`)

		w.Source.Hook(nil)
		w.Target.Hook(nil)
		retryAllOf(w, "orders")
		scenario.Equal(t, "the record", w.Target.Name("1"), "shipped")
		scenario.Equal(t, "idempotency keys", distinctKeys(idempotencyKeys(w)), 2)
	})
}

// crashAndCancel starts a run whose worker dies in a write with an unclear outcome, cancels it, and lets it end.
func crashAndCancel(w *world, start func() *queue.Entry) {
	w.Target.Hook(func(scenario.Call) int {
		w.Kill()
		return http.StatusGatewayTimeout
	})
	cancelEntry(w, start())
	w.Target.Hook(nil)
	w.Live(3*time.Minute, time.Minute)
}

func TestAFailureWithAnEarlierReadingKeepsTheKeyOfItsUnclearWrite(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("invoices", listOnly, postTarget))
		var readings atomic.Int64
		w.Source.Hook(func(scenario.Call) int {
			w.Source.Put("1", fmt.Sprintf(`{"id":"1","updated":"2027-01-04T07:00:00Z","signature":%d}`, readings.Add(1)))
			return 0
		})
		w.Target.Refuse(http.StatusGatewayTimeout)
		w.Manual("invoices")
		crashAndCancel(w, func() *queue.Entry { return w.Manual("invoices") })
		retryAllOf(w, "invoices")
		scenario.Equal(t, "open failures", failedKeys(w, "invoices"), nil)
		scenario.Equal(t, "idempotency keys", distinctKeys(idempotencyKeys(w)), 1)
	})
}

func TestAFailureIsNotOutdatedByAnotherReadingOfItselfThatGotNowhere(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("contacts", listOnly, toTarget, "onError: next", "map: '{title: .name}'"))
		w.Source.Change("1", "Ada")
		w.Target.Refuse(http.StatusBadRequest)
		w.Manual("contacts")

		w.Apply("jobs:\n" + job("contacts", listOnly, toTarget, "onError: next"))
		w.Clock.Advance(time.Minute)
		crashAndCancel(w, func() *queue.Entry { return w.Trigger("contacts") })
		retryAllOf(w, "contacts")
		scenario.Equal(t, "the record", w.Target.Name("1"), "Ada")
	})
}

func TestWritesOfOneRecordNeverCross(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("orders", fromInput, toTarget))
		var inside, crossings atomic.Int64
		w.Target.Hook(func(c scenario.Call) int {
			if c.Key == "1" {
				crossings.Add(inside.Add(1) - 1)
				runtime.Gosched()
				inside.Add(-1)
			}
			return 0
		})
		for version := range 12 {
			// Every other run is so large that its turns are stored as a segment.
			sent := []string{fmt.Sprintf(`{"id":1,"name":"v%d"}`, version)}
			for other := range version % 2 * 20 {
				sent = append(sent, fmt.Sprintf(`{"id":"%d-%d"}`, version, other))
			}
			w.Start("orders", queue.Request{Type: queue.Triggered, Records: records(sent...)})
		}
		w.Advance(20 * time.Second)
		scenario.Equal(t, "crossings", crossings.Load(), 0)
		scenario.Equal(t, "version", w.Target.Name("1"), "v11")
		scenario.Equal(t, "records", len(w.Target.Items()), 121)
	})
}

func TestOnlyChangesAreWrittenAndAllIsHandedOn(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		apply := func(fields ...string) {
			w.Apply("jobs:\n" + job("contacts", append(fields, everything, toTarget, "successors: [next]")...) + stepJob("next", fromInput))
		}
		own := func() []string {
			return slices.DeleteFunc(w.Target.TakeWrites(), func(key string) bool { return strings.HasPrefix(key, "next") })
		}
		apply("map: '{id, name}'")
		w.Source.Fill(30)
		w.Manual("contacts")
		own()

		w.Source.Change("7", "v2")
		w.Source.Change("8", "v1") // only in a field that map leaves out
		w.Expect(w.Manual("contacts"), queue.Succeeded, 1, 29, 0)
		scenario.Equal(t, "writes", own(), []string{"7"})
		w.Expect(w.Entries(queue.Filter{Job: "next"})[1], queue.Succeeded, 30, 0, 0)

		apply(`map: '{id, name: (if .id == "9" then "nine" else .name end)}'`)
		w.Manual("contacts")
		scenario.Equal(t, "writes of a changed map", own(), []string{"9"})
		w.Single("contacts", "3")
		scenario.Equal(t, "writes of a single transfer", own(), []string{"3"})
		w.Finish(w.Start("contacts", queue.Request{Params: queue.Params{Full: true}}))
		scenario.Equal(t, "writes with full", len(own()), 30)
		apply("rewrite: true")
		w.Manual("contacts")
		w.Manual("contacts")
		scenario.Equal(t, "writes of two runs with rewrite", len(own()), 60)
	})
}

func TestALargeRunCountsUnchangedRecordsWithoutListingThem(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("contacts", everything, "target: {http: {connection: target, write: POST /items, batch: 500}}"))
		w.Source.Fill(1500)
		w.Manual("contacts")
		w.Source.Change("1500", "v2")
		e := w.Manual("contacts")
		w.Expect(e, queue.Succeeded, 1, 1499, 0)
		listed := w.Records(e)
		scenario.Equal(t, "results", len(listed), 1001)
		scenario.Equal(t, "the last", listed[1000].Key, "1500")
	})
}

func TestOneIntendedWriteHasOneIdempotencyKey(t *testing.T) {
	for name, source := range map[string]string{"with a key": fromInput, "without": "source: {input: {}}"} {
		t.Run(name, func(t *testing.T) {
			scenario.Run(t, func(t *testing.T, w *world) {
				w.Apply("jobs:\n" + job("orders", source, postTarget))
				w.Target.Refuse(http.StatusGatewayTimeout)
				w.Trigger("orders", `{"id":1}`)
				w.Target.Refuse(http.StatusConflict) // the first request is still in progress
				w.Advance(5 * time.Minute)
				w.Target.Hook(nil)
				w.Advance(6 * time.Minute)
				keys := idempotencyKeys(w)
				scenario.Equal(t, "writes", len(keys), 5)
				scenario.Equal(t, "their keys", distinctKeys(keys), 1)

				w.Trigger("orders", `{"id":1}`)
				scenario.Equal(t, "keys with the same data sent anew", distinctKeys(append(keys, idempotencyKeys(w)...)), 2)
			})
		})
	}
}

func TestARecordThatReturnsToItsOldDataGetsANewIdempotencyKey(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("contacts", everything, toTarget, "map: '{name}'"))
		for _, name := range []string{"on", "off", "on", "off"} {
			w.Source.Change("1", name)
			w.Manual("contacts")
		}
		scenario.Equal(t, "keys", distinctKeys(idempotencyKeys(w)), 4)
	})
}

func TestAFieldThatDiffersWithEachReadingCausesNoSecondWrite(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("invoices", incremental, postTarget, hourly))
		var readings atomic.Int64
		var updated atomic.Value
		updated.Store("2027-01-04T07:00:00Z")
		w.Source.Hook(func(scenario.Call) int {
			w.Source.Put("1", fmt.Sprintf(`{"id":"1","updated":%q,"pdf":"https://files.example/1?signature=%d"}`, updated.Load(), readings.Add(1)))
			return 0
		})
		w.Target.Refuse(http.StatusGatewayTimeout)
		w.Advance(time.Hour)
		w.Target.Hook(nil)
		w.Advance(10 * time.Minute)
		scenario.Equal(t, "keys through the retry", distinctKeys(idempotencyKeys(w)), 1)
		w.Advance(3 * time.Hour)
		scenario.Equal(t, "writes of later runs", idempotencyKeys(w), nil)

		updated.Store("2027-01-04T12:00:00Z")
		w.Advance(time.Hour)
		scenario.Equal(t, "writes after a change", len(idempotencyKeys(w)), 1)
	})
}

func TestAChangeFeedNeverTurnsARecordBack(t *testing.T) {
	for name, stamps := range map[string][2]int{"with rising stamps": {1, 2}, "with one stamp": {1, 1}} {
		t.Run(name, func(t *testing.T) {
			scenario.Run(t, func(t *testing.T, w *world) {
				w.Apply("jobs:\n" + job("orders", listOnly, toTarget))
				for i, state := range []string{"ordered", "paid"} {
					w.Source.Put(state, fmt.Sprintf(`{"id":42,"name":%q,"updated":"2027-01-04T07:00:0%dZ"}`, state, stamps[i]))
				}
				w.Manual("orders")
				w.Target.TakeCalls()
				w.Manual("orders")
				scenario.Equal(t, "writes of the second run", w.Target.TakeWrites(), nil)
				scenario.Equal(t, "state", w.Target.Name("42"), "paid")
			})
		})
	}
}

func TestWhateverASourceListsIsJudgedByTheLedger(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("prices", "source: {key: .id, changedAt: .updated, http: {connection: source, list: GET /items}}", toTarget))
		w.Source.Change("usual", "v1")
		w.Manual("prices")
		w.Target.TakeCalls()
		for key, stamp := range map[string]string{"old": `"1999-01-01"`, "null": "null", "odd": `"soon"`, "number": "7"} {
			w.Source.Put(key, fmt.Sprintf(`{"id":%q,"updated":%s}`, key, stamp))
		}
		w.Expect(w.Manual("prices"), queue.Succeeded, 4, 1, 0)
		w.Expect(w.Manual("prices"), queue.Succeeded, 0, 5, 0)
	})
}

func TestOnceADayARunLooksBackAndCountsWhatCameLate(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply(contacts("schedule: {every: 6h}"))
		w.Source.Change("usual", "v1")
		w.Advance(6 * time.Hour)
		w.Source.ChangeAt("late", "v1", scenario.Epoch.Add(-40*time.Hour))
		w.Advance(18 * time.Hour)
		scenario.Equal(t, "before the day is over", w.Target.Name("late"), "")
		w.Advance(6 * time.Hour)
		scenario.Equal(t, "after it", w.Target.Name("late"), "v1")
		runs := w.Entries(queue.Filter{Job: "contacts", Status: queue.Succeeded})
		scenario.Equal(t, "counts", runs[len(runs)-1].Counts, queue.Counts{Read: 2, Succeeded: 1, Skipped: 1, Late: 1})
	})
}

func TestSinceAndZonelessChangeTimesAreInTheSourcesTimezone(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("contacts", strings.Replace(listOnly, "key: .id", "key: .id, timezone: America/Bogota", 1), toTarget))
		w.Source.Put("1", `{"id":1,"updated":"04.01.2027 02:30"}`)
		w.Manual("contacts")
		w.Source.TakeCalls()
		w.Manual("contacts")
		scenario.Equal(t, "watermark", w.State("contacts").Watermark.At.String(), "2027-01-04T07:30:00Z")
		contains(t, "since", w.Source.TakeCalls()[0].Request.URL.Query().Get("since"), "2027-01-04T02:15:00")
	})
}

func TestAnotherSystemStartsAfreshAndTheOldValueKeepsTheLedger(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		writes := func(target string) int {
			w.Apply(fmt.Sprintf("connections: {source: {url: %q}, target: {%s}}\n", w.Source.URL, target) + contacts())
			w.Manual("contacts")
			return len(w.Target.TakeWrites())
		}
		w.Source.Fill(3)
		url, moved := w.Target.URL, strings.Replace(w.Target.URL, "127.0.0.1", "localhost", 1)
		scenario.Equal(t, "the first run", writes(fmt.Sprintf("url: %q", url)), 3)
		scenario.Equal(t, "the same system under another URL", writes(fmt.Sprintf("url: %q, system: %q", moved, url)), 0)
		scenario.Equal(t, "another system", writes(fmt.Sprintf("url: %q", moved)), 3)
		scenario.Equal(t, "the first again", writes(fmt.Sprintf("url: %q", url)), 0)
	})
}

func TestAChainsRetryPassesOnNothingOverANewerVersion(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply(contacts("schedule: {every: 1m}", "chain: [{job: copy, passData: true}]") + stepJob("copy", fromInput, "trigger: {fromJobs: true}"))
		w.Source.Change("a", "v1")
		w.Source.Change("b", "v1")
		w.Target.Refuse(http.StatusBadRequest, "b")
		w.Advance(time.Minute)
		w.Target.Hook(nil)
		w.Source.Change("a", "v2")
		w.Advance(10 * time.Minute)
		scenario.Equal(t, "versions", w.Target.Name("copya")+w.Target.Name("copyb"), "v2v1")
	})
}

func TestARecordThatChangesBackBetweenTheCrashesOfOneRunIsANewWrite(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		w.Apply("jobs:\n" + job("lamps", everything, toTarget))
		w.Source.Put("1", `{"id":"1","name":"on"}`)
		w.Manual("lamps")
		for i, name := range []string{"off", "on", "off"} {
			w.Source.Put("1", `{"id":"1","name":"`+name+`"}`)
			if onCall(w.Target, 1, w.Kill); i == 0 {
				w.Manual("lamps")
			}
			for w.Target.Name("1") != name && w.Clock.Now().Before(scenario.Epoch.Add(time.Hour)) {
				w.Live(time.Minute, time.Minute)
			}
		}
		keys := map[string]bool{}
		for _, c := range w.Target.TakeCalls() {
			keys[c.Request.Header.Get("Idempotency-Key")] = true
		}
		scenario.Equal(t, "idempotency keys", len(keys), 4)
	})
}
