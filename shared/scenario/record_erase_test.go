package scenario_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/laufwerk/laufwerk/shared/app/ops"
	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/platform/embedded"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/scenario"
	"github.com/laufwerk/laufwerk/shared/store"
	"github.com/laufwerk/laufwerk/shared/submission"
)

// people hands its records on in every way there is. Each job that gets them gives them another key, or none.
const people = `
jobs:
  - id: people
    onError: next
    trigger: {fromJobs: true}
    source: {key: .id, input: {}}
    ` + withBackups + `
    successors: [details, list]
    chain: [{job: mailing, passData: true}]
  - id: details
    source: {key: .id, http: {connection: source, list: GET /items, one: "GET /items/{key}"}}
  - {id: list, kind: report, source: {input: {}}, output: {format: csv}}
  - {id: mailing, kind: flow, trigger: {fromJobs: true}, source: {input: {}}, steps: [{job: rename}, {job: send, from: rename}]}
  - {id: rename, source: {key: '"r-" + .id', input: {}}, map: '{to: ("to-" + .id), text: .note}'}
  - {id: send, onError: next, source: {key: .to, input: {}}, target: {http: {connection: target, write: "PUT /items/{key}"}}}
`

func person(id, note string, repeats int) string {
	return fmt.Sprintf(`{"id":%q,"note":%q}`, id, strings.Repeat(note+" ", repeats))
}

func erase(w *world, job, key string) {
	w.T.Helper()
	w.Must(ops.For(w.App, &config.Client{Role: config.Admin}).Records.Erase(w.T.Context(), job, key))
}

// copies returns a function that says which items and blobs have a text.
func copies(w *world) func(text string) []string {
	holding := watchTable(w)
	return func(text string) []string {
		found := blobsHolding(w, text)
		for _, key := range holding(text) {
			found = append(found, key.PK+" "+key.SK)
		}
		return found
	}
}

func TestErasingARecordReachesAllThatWasMadeOfIt(t *testing.T) {
	for name, repeats := range map[string]int{"in items": 1, "in blobs": 1000} {
		t.Run(name, func(t *testing.T) {
			scenario.Run(t, func(t *testing.T, w *world) {
				copiesOf := copies(w)
				w.Apply(people)
				for id, note := range map[string]string{"1": "PRIVATE", "2": "PUBLIC"} {
					w.Source.Put(id, person(id, note, repeats))
					w.Target.Put(id, person(id, note, repeats))
				}
				both := []string{person("1", "PRIVATE", repeats), person("2", "PUBLIC", repeats)}
				w.Target.Refuse(http.StatusUnprocessableEntity, "1")
				w.Trigger("people", both...)
				w.Target.Refuse(http.StatusUnprocessableEntity, "to-1", "to-2")
				w.Advance(time.Second)
				delivered := w.Trigger("people", both...)
				w.Manual("send")
				w.Target.Refuse(http.StatusUnprocessableEntity, "1", "to-1", "to-2")
				w.Advance(time.Second)
				w.Trigger("people", person("1", "PRIVATE again", repeats))
				w.Advance(time.Hour)
				scenario.Equal(t, "failures before", len(w.Failures("people"))+len(w.Failures("send")), 3)

				erase(w, "people", "1")
				w.Live(time.Minute, time.Minute)
				scenario.Equal(t, "copies", copiesOf("PRIVATE"), nil)
				scenario.Equal(t, "the other's failure", slices.Collect(maps.Keys(w.Failures("send"))), []string{"to-2"})
				delivered = w.Entry(delivered.ID)
				scenario.Equal(t, "the other's output", w.Output(delivered), "["+both[1]+"]")
				w.Expect(delivered, queue.Succeeded, 2, 0, 0)

				w.Target.Put("1", `{"name":"left alone"}`)
				w.Expect(restore(w, delivered, true), queue.Succeeded, 1, 1, 0)
				scenario.Equal(t, "the record in the target", w.Target.Name("1"), "left alone")
			})
		})
	}
}

func TestErasingARecordReachesWhatChecksHaveFound(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		copiesOf := copies(w)
		w.Apply("jobs:\n" + job("contacts", everything, readable(byBoth)))
		w.Source.Put("1", person("1", "PRIVATE in the source", 1))
		w.Target.Put("1", person("1", "PRIVATE in the target", 1))
		w.Target.Put("2", person("2", "PRIVATE and extra", 1))
		w.Source.Put("3", person("3", "PUBLIC", 1))
		verified, foreseen := verify(w), dryRun(w, queue.Request{})
		scenario.Equal(t, "findings", discrepancies(w, verified), []string{"1 different", "2 extra", "3 missing"})
		contains(t, "the dry run", w.Output(foreseen), "PRIVATE")

		w.Advance(time.Minute)
		erase(w, "contacts", "1")
		erase(w, "contacts", "2")
		w.Live(2*time.Minute, time.Minute)
		scenario.Equal(t, "copies", copiesOf("PRIVATE"), nil)
		contains(t, "the dry run", w.Output(w.Entry(foreseen.ID)), "PUBLIC")
	})
}

const tenantInbox = `
jobs:
  - id: inbox
    trigger: {fromJobs: true}
    variables: {TENANT: west}
    source: {key: .id, input: {}}
    target: {http: {connection: target, write: "PUT /items/{key}{?TENANT}"}}
    chain: [{job: archive, passData: true}]
  - {id: archive, trigger: {fromJobs: true}, source: {input: {}}}
`

func TestErasingTakesARecordOutOfWaitingRunsAndSparesWhatIsSentLater(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		copiesOf := copies(w)
		w.Apply(tenantInbox)
		w.Must(w.Queue.SetPaused(t.Context(), "inbox", true))
		small := w.Trigger("inbox", person("1", "PRIVATE", 1), person("2", "PUBLIC", 1))
		large := w.Trigger("inbox", person("3", "PUBLIC", 1000), person("1", "PRIVATE", 1000))
		north := w.Start("inbox", queue.Request{
			Type: queue.Triggered, Variables: map[string]string{"TENANT": "north"}, Records: records(person("1", "NORTH", 1)),
		})
		erase(w, "inbox", "1")
		w.Advance(time.Second)
		later := w.Trigger("inbox", person("1", "LATER", 1))
		w.Live(time.Minute, time.Minute)
		scenario.Equal(t, "copies", copiesOf("PRIVATE"), nil)

		w.Must(w.Queue.SetPaused(t.Context(), "inbox", false))
		w.Live(3*time.Minute, time.Minute)
		for e, skipped := range map[*queue.Entry]int64{small: 1, large: 1, north: 0, later: 0} {
			w.Expect(w.Entry(e.ID), queue.Succeeded, 1, skipped, 0)
		}
		scenario.Equal(t, "writes", w.Target.TakeWrites(), []string{"1", "1", "2", "3"})
		contains(t, "the later one's output", w.Output(w.Entry(later.ID)), "LATER")
	})
}

func TestErasingWaitsForARunThatHasTheRecord(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		copiesOf := copies(w)
		w.Apply(tenantInbox)
		arrived, release := holdCalls(t, w.Target, 0)
		w.Start("inbox", queue.Request{Type: queue.Triggered, Records: records(person("2", "PUBLIC", 1), person("1", "PRIVATE", 1))})
		<-arrived
		// The ledger refuses while the record is being written, so this is the queue's part alone.
		w.Must(w.Queue.Eraser.EraseRecord(t.Context(), "inbox", record.ID{Key: "1"}))
		w.Clock.Advance(3 * time.Second)
		w.Must(w.Queue.Eraser.Sweep(w.AsOwner()))
		release()
		w.Live(time.Minute, time.Minute)
		scenario.Equal(t, "copies", copiesOf("PRIVATE"), nil)
		scenario.Equal(t, "handed on", w.Output(w.Only(queue.Filter{Job: "archive"})), "["+person("2", "PUBLIC", 1)+"]")
	})
}

func TestErasingReachesWhatAHungWorkerStoresLate(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		copiesOf := copies(w)
		w.Apply(tenantInbox)
		onCall(w.Target, 1, w.Freeze)
		w.Trigger("inbox", person("1", "PRIVATE", 1000))
		w.Live(3*time.Minute, time.Minute)
		erase(w, "inbox", "1")
		w.Live(5*time.Minute, time.Minute)
		scenario.Equal(t, "copies", copiesOf("PRIVATE"), nil)

		w.Thaw()
		scenario.Equal(t, "copies by the worker", len(copiesOf("PRIVATE")), 1)
		w.Live(15*time.Minute, 5*time.Minute)
		scenario.Equal(t, "copies in the end", copiesOf("PRIVATE"), nil)
	})
}

func TestErasingReachesAFlowThatIsResumedBeforeTheSearch(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		copiesOf := copies(w)
		w.Apply(threeSteps("stop", []string{fromInput, "onError: next"}))
		w.Target.Refuse(http.StatusBadRequest, "a2")
		e := w.Trigger("flow", person("1", "PRIVATE", 1), person("2", "PUBLIC", 1))
		w.Target.Hook(nil)
		w.Clock.Advance(time.Minute)
		erase(w, "flow", "1")
		w.Clock.Advance(time.Second)
		_, err := w.Queue.Rerun(t.Context(), e.ID, nil)
		w.Must(err)
		w.Live(2*time.Minute, time.Minute)
		scenario.Equal(t, "copies", copiesOf("PRIVATE"), nil)
		scenario.Equal(t, "the other record", w.Target.Items()["c2"], person("2", "PUBLIC", 1))
	})
}

func TestErasingGoesThroughALongHistoryWhateverIsCutShort(t *testing.T) {
	t.Parallel()
	w := scenario.Embedded(t)
	copiesOf := copies(w)
	w.Apply(`jobs: [{id: inbox, trigger: {fromJobs: true}, source: {key: .id, input: {}}}]`)
	bulk := []string{person("1", "PRIVATE", 1)}
	for i := range 10_000 {
		bulk = append(bulk, person(fmt.Sprint("b", i), "PUBLIC", 1))
	}
	first := w.Trigger("inbox", append(bulk, person("2", "PRIVATE", 1))...)
	for i := range 450 {
		sent := person(fmt.Sprint("t", i), "PUBLIC", 1)
		if i%100 == 0 {
			sent = person("1", "PRIVATE", 1)
		}
		w.Start("inbox", queue.Request{Type: queue.Triggered, Records: records(sent)})
	}
	w.Advance(time.Hour)
	erase(w, "inbox", "1")
	erase(w, "inbox", "2")

	var writes atomic.Int64
	w.BeforeWrite.Store(new(func([]platform.Write) error {
		if writes.Add(1)%5 == 0 {
			return errors.New("the sweeper dies")
		}
		return nil
	}))
	for range 20 {
		w.Clock.Advance(time.Minute)
		_ = w.Queue.Eraser.Sweep(t.Context()) // most are cut short
	}
	scenario.Equal(t, "copies", copiesOf("PRIVATE"), nil)
	scenario.Equal(t, "the large run's other records", len(w.Records(w.Entry(first.ID))), 10_000)
	left, err := w.Store.Count(t.Context(), store.Range{Partitions: []string{"ERASURE"}, Limit: 10})
	w.Must(err)
	scenario.Equal(t, "erasures left", left, 0)
}

// filesHolding returns the files in a folder that have a text.
func filesHolding(t *testing.T, dir, text string) (paths []string) {
	t.Helper()
	folder := os.DirFS(dir)
	err := fs.WalkDir(folder, ".", func(path string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() {
			return err
		}
		content, err := fs.ReadFile(folder, path)
		if bytes.Contains(content, []byte(text)) {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func TestErasedBytesLeaveTheDataFolderWithinADay(t *testing.T) {
	dir := t.TempDir()
	// The table's files are compressed, and these texts have nothing that repeats.
	const erased, deleted, kept = "q7Zr2xKv9LmW4bTn", "h3Yc8pFd5GsJ6wRe", "u1Nk0aVi2EoB7zXy"
	t.Run("a day", func(t *testing.T) {
		w := scenario.EmbeddedOn(t, dir)
		o := newOffice(w)
		w.Apply(onLoopback + `
destinations: [{id: orders, job: inbox}]
jobs: [{id: inbox, trigger: {fromJobs: true}, source: {key: .id, input: {}}}]`)
		var submissions []string
		// The first copies are in the table's lowest level when the second are in its log.
		for range 2 {
			w.Advance(embedded.ScrubInterval)
			w.Must(w.Host.Scrub(t.Context()))
			w.Trigger("inbox", person("1", erased, 1), person("2", kept, 1))
			submissions = append(submissions, o.complete(o.create("orders"), person("3", deleted, 1)))
			w.Settle()
		}
		erase(w, "inbox", "1")
		for _, id := range submissions {
			o.cause(id, submission.Delete)
		}
		w.Live(time.Minute, time.Minute)
		for _, text := range []string{erased, deleted} {
			if len(filesHolding(t, dir, text)) < 2 {
				t.Fatalf("%s is not in both a log and a table, so this test shows nothing", text)
			}
		}
		w.Advance(embedded.ScrubInterval)
		w.Must(w.Host.Scrub(t.Context()))
	})
	scenario.Equal(t, "files with the erased record", filesHolding(t, dir, erased), nil)
	scenario.Equal(t, "files with the deleted submission", filesHolding(t, dir, deleted), nil)
	scenario.Equal(t, "files with the other record", len(filesHolding(t, dir, kept)), 1)
}

func TestErasingARecordReachesTheChildrenThatItWasSplitInto(t *testing.T) {
	scenario.Run(t, func(t *testing.T, w *world) {
		copiesOf := copies(w)
		w.Apply("jobs:\n" + job("orders", fromInput, withBackups, "onError: next", `split: {each: ".lines[]", key: .sku}`))
		w.Target.Hook(func(c scenario.Call) int {
			if c.Method == http.MethodPut && strings.HasSuffix(c.Key, "b") {
				return http.StatusBadRequest
			}
			return 0
		})
		w.Expect(w.Trigger("orders", `{"id":1,"lines":[{"sku":"a","note":"PRIVATE"},{"sku":"b","note":"PRIVATE"}]}`), queue.Failed, 1, 0, 1)
		erase(w, "orders", "1")
		w.Live(2*time.Minute, time.Minute)
		scenario.Equal(t, "copies", copiesOf("PRIVATE"), nil)
	})
}
