package simulation_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/fault"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/submission"
)

// office is a story with every kind of job and run, submissions and callbacks. Its other systems are plain ones.
type office struct {
	*world
	// sender is held by whoever sends parcels.
	sender chan struct{}
	// posted holds the acknowledged records by job.
	posted map[string][]record

	// source is in the order of the changes' times, and paged by number, so its pages shift.
	source  []record
	changes int
	// target holds the records by path.
	target  map[string]record
	reports int
}

func newOffice(w *world) story {
	return &office{world: w, sender: make(chan struct{}, 1), posted: map[string][]record{}, target: map[string]record{}}
}

func (*office) document() string { return officeDocument }

func (*office) retried() []string { return append([]string{"orders", "invoices"}, parcelsWay...) }

var officeDocument = `
retention: {entries: 1d}
callbacks: {delays: [2m, 5m, 20m], giveUpAfter: 2h}
connections:
  source: {url: "https://source.example.com"}
  target: {url: "https://target.example.com"}
  slow: {url: "https://target.example.com", rateLimit: 1/s}
destinations:
  - {id: permits, callback: {url: "https://receiver.example.com/permits", secret: HOOK}}
  - {id: claims, job: claims}
jobs:
  - id: contacts
    schedule: {every: EVERY}
    source:
      key: .id
      changedAt: .updated
      overlap: 1m
      http: {connection: source, list: "GET /contacts{?since}", one: "GET /contacts/{key}", paging: {page: page}}
    target: {http: {connection: target, write: "PUT /contacts/{key}", concurrency: CONCURRENCY}}
    retrySingle: true
    successors: [copies, notes]
    callback: {url: "https://receiver.example.com/runs", secret: HOOK, on: [run-failed]}
  - id: copies
    source: {key: .id, http: {connection: source, one: "GET /contacts/{key}"}}
    target: {http: {connection: target, write: "PUT /copies/{key}"}}
  - id: notes
    source: {key: .id, http: {connection: source, byParent: "GET /notes/{parentKey}", paging: {page: page}}}
    target: {http: {connection: target, write: "PUT /notes/{key}"}}
  - id: mirror
    schedule: {every: SELDOM}
    source: {key: .id, changedAt: .counter, http: {connection: source, list: "GET /contacts{?since}", paging: {page: page}}}
    target: {backup: true, http: {connection: slow, write: "POST /mirror", read: "GET /mirror/{key}", batch: 3, concurrency: 1}}
  - id: relay
    kind: flow
    schedule: {every: SELDOM}
    source: {key: .id, changedAt: .updated, http: {connection: source, list: "GET /contacts{?since}", paging: {page: page}}}
    filter: .bad | not
    steps: [{job: first}, {job: second, from: first}]
  - id: orders
    source: {key: .id, input: {}}
    target: {http: {connection: target, write: "PUT /orders/{key}"}}
    trigger: {path: orders, public: true}
    chain: [{job: invoices, passData: true}]
  - id: intake
    kind: flow
    source: {key: .id, input: {}}
    steps: [{job: first, onError: continue}, {job: second, from: first}]
    trigger: {path: intake, public: true}
  - id: parcels
    kind: flow
    singleInstance: true
    source: {key: .id, input: {}}
    steps: [{job: pick}, {job: pack, from: pick}, {job: ship}]
    successors: [track]
    trigger: {path: parcels, public: true}
  - id: stock
    kind: report
    schedule: {every: SELDOM}
    source: {key: .id, http: {connection: source, list: "GET /stock", paging: {page: page}}}
    output: {format: json}
    target: {http: {connection: target, write: "PUT /stock/{key}"}}
` + sink("first", "") + sink("second", "") + sink("pick", "") + sink("pack", "") + sink("ship", "") + sink("track", "") +
	sink("invoices", "trigger: {fromJobs: true}") + sink("claims", "successors: [payouts]") + sink("payouts", "")

// sink is a job that writes the records it is given to the target, under its own name.
func sink(job, more string) string {
	return fmt.Sprintf(`  - {id: %s, source: {key: .id, input: {}}, target: {http: {connection: target, write: "PUT /%[1]s/{key}"}}, %s}`+"\n", job, more)
}

// parcelsWay are the steps of the flow parcels, and its successor.
var parcelsWay = []string{"pick", "pack", "ship", "track"}

var admin = &config.Client{ID: "admin", Role: config.Admin}

func (w *office) act(luck *rand.Rand, n int) {
	contact := strconv.Itoa(luck.IntN(25))
	switch x := luck.IntN(130); {
	case x < 45:
		// A change shows up as much as 45 seconds after its stamp.
		r := record{ID: contact, Updated: time.Now().Add(-between(luck, 0, 45*time.Second)).UTC(), Bad: luck.IntN(12) == 0}
		w.locked(func() { w.changeContact(r, n) })
	case x < 57:
		w.post("orders", n, newRecords(n, luck, "orders", "invoices"))
	case x < 62:
		w.post("intake", n, newRecords(n, luck, "nobody"))
	case x < 72:
		w.start(queue.Single, contact)
	case x < 77:
		w.start([]queue.Type{queue.Manual, queue.Triggered}[luck.IntN(2)], "")
	case x < 83:
		w.submit(n, luck)
	case x < 86:
		w.cancelLatest()
	case x < 88:
		w.pause(luck, "contacts", "orders", "second")
	case x < 91:
		w.apply(strconv.Itoa(1+luck.IntN(6))+"m", 1+luck.IntN(4))
	case x < 103:
		w.sendParcels(n, luck)
	case x < 107:
		w.claim(n, luck)
	case x < 118:
		w.operate(luck)
	default:
		w.outage(luck, "receiver", "receiver answers 503")
	}
}

func (w *office) changeContact(r record, version int) {
	for _, old := range w.source {
		if old.ID == r.ID && old.Updated.After(r.Updated) {
			r.Updated = old.Updated
		}
	}
	w.changes++
	r.Version, r.Counter = version, w.changes
	w.change(r)
	w.note("contact %s changes: %+v", r.ID, r)
}

// newRecords returns a few records, some of which the target refuses: for good, or for a while from one of the jobs.
func newRecords(n int, luck *rand.Rand, jobs ...string) []record {
	records := make([]record, 1+luck.IntN(3))
	for i := range records {
		records[i] = record{ID: fmt.Sprintf("%d-%d", n, i), Version: n, Bad: luck.IntN(12) == 0}
		if luck.IntN(3) == 0 {
			records[i].RefusedFrom, records[i].Until = jobs[luck.IntN(len(jobs))], time.Now().Add(between(luck, 0, 12*time.Minute)).UTC()
		}
	}
	return records
}

// sendParcels sends new versions of a few keys, after the version before has been acknowledged and all clocks have passed it.
func (w *office) sendParcels(n int, luck *rand.Rand) {
	w.sender <- struct{}{}
	defer func() { <-w.sender }()
	records, keys := newRecords(n, luck, parcelsWay...), luck.Perm(8)
	for i := range records {
		r := &records[i]
		if r.ID = strconv.Itoa(keys[i]); r.Bad {
			// One job refuses it for longer than retries last or, in some histories, for good.
			until := []time.Duration{storm + calm/2, 365 * 24 * time.Hour}[w.seed%2]
			r.Bad, r.RefusedFrom, r.Until = false, parcelsWay[luck.IntN(len(parcelsWay))], w.began.Add(until).UTC()
		}
	}
	w.post("parcels", n, records)
	w.sleep(10 * time.Second)
}

// post sends records to a trigger.
func (w *office) post(job string, n int, records []record) {
	w.trigger(job, n, records, func() { w.posted[job] = append(w.posted[job], records...) })
}

func (w *office) start(runType queue.Type, key string) {
	_ = w.invoke(func(ctx context.Context, p *process) error {
		return p.as("api").start(ctx, "contacts", string(runType), key)
	})
}

// cancelLatest cancels the newest entry of contacts, whatever state it is in.
func (w *office) cancelLatest() {
	w.awaitUpgrade()
	_ = w.invoke(func(ctx context.Context, p *process) error {
		latest, _, err := p.Queue.History.List(ctx, queue.Filter{Job: "contacts"}, "", 1)
		if len(latest) > 0 {
			_, err = p.Queue.Cancel(ctx, latest[0].ID)
		}
		return err
	})
}

func (w *office) operate(luck *rand.Rand) {
	jobs := append([]string{"parcels", "parcels", "orders", "claims", "payouts"}, parcelsWay...)
	job := jobs[luck.IntN(len(jobs))]
	w.mend(luck, job, job)
}

// handIn creates and submits a submission, and returns its ID.
func (w *office) handIn(draft submission.Draft, data json.RawMessage) (id string) {
	w.awaitUpgrade()
	w.insist(func(ctx context.Context, p *process) error {
		created, err := p.Submissions.Create(ctx, admin, draft)
		if err == nil {
			id = created.ID
			_, err = p.Submissions.Submit(ctx, admin, id, submission.Content{Data: data})
		}
		return unlessRepeated(err)
	})
	return id
}

// unlessRepeated drops the error which says that an earlier try got through.
func unlessRepeated(err error) error {
	if fault.Is(err, fault.Conflict) {
		return nil
	}
	return err
}

// claim hands in a submission for a job, small or too large to be kept in items, and deletes it a while later.
func (w *office) claim(n int, luck *rand.Rand) {
	records := newRecords(n, luck, "claims", "payouts")
	for i := range records {
		records[i].Text = strings.Repeat(confidential, 1+500*luck.IntN(2))
	}
	data, _ := json.Marshal(records)
	id := w.handIn(submission.Draft{Destination: "claims", IdempotencyKey: strconv.Itoa(n)}, data)
	w.sleep(between(luck, 0, []time.Duration{time.Second, 8 * time.Minute}[luck.IntN(2)]))
	w.insist(func(ctx context.Context, p *process) error {
		return unlessRepeated(p.Submissions.Delete(ctx, admin, id))
	})
	w.locked(func() { w.note("submission %s is deleted", id) })
}

// submit hands in a submission, whose sender may never answer its callbacks, and which may be fetched and accepted.
func (w *office) submit(n int, luck *rand.Rand) {
	draft := submission.Draft{
		Destination: "permits", IdempotencyKey: strconv.Itoa(n), CallbackSecret: "secret",
		CallbackURL: "https://receiver.example.com/" + []string{"sender", "sender", "deaf"}[luck.IntN(3)],
	}
	id := w.handIn(draft, json.RawMessage(`{}`))
	w.locked(func() { w.witness.submissions = append(w.witness.submissions, id) })
	if luck.IntN(2) == 0 && w.sleep(between(luck, 0, 3*time.Minute)) {
		_ = w.invoke(func(ctx context.Context, p *process) error {
			_, err := p.Submissions.Decide(ctx, admin, id, "accept-submission", nil)
			return err
		})
	}
}
