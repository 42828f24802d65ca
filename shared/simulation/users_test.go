package simulation_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/laufwerk/laufwerk/shared/app/ops"
	"github.com/laufwerk/laufwerk/shared/fault"
	"github.com/laufwerk/laufwerk/shared/queue"
)

// insist repeats an invocation until it is acknowledged, as a careful caller does.
func (w *world) insist(f func(ctx context.Context, p *process) error) {
	for w.invoke(f) != nil {
		if !w.sleep(20 * time.Second) {
			return
		}
	}
}

// apply puts the story's document in force, with its placeholders filled in.
func (w *world) apply(every string, concurrency int) {
	// The storm's end changes every schedule, which brings back the runs that users have cancelled.
	seldom := cmp.Or(map[string]string{"10m": "15m", "12h": "48h"}[every], "14m")
	var text string
	w.locked(func() { text = w.story.document() })
	text = strings.NewReplacer("SELDOM", seldom, "EVERY", every, "CONCURRENCY", strconv.Itoa(concurrency)).Replace(text)
	if w.edits != nil {
		text = w.edits.Replace(text)
	}
	w.insist(func(ctx context.Context, p *process) error {
		err := p.as("api").apply(ctx, text)
		if fault.Is(err, fault.Invalid) {
			panic(err)
		} else if err == nil {
			w.locked(func() { w.applied = text })
		}
		return err
	})
}

func (w *world) setPaused(job string, paused bool) {
	w.insist(func(ctx context.Context, p *process) error { return p.as("api").setPaused(ctx, job, paused) })
}

// pause pauses one of the jobs for some minutes.
func (w *world) pause(luck *rand.Rand, jobs ...string) {
	job := jobs[luck.IntN(len(jobs))]
	w.setPaused(job, true)
	w.sleep(between(luck, 0, 6*time.Minute))
	w.setPaused(job, false)
}

// outage takes down a service or another system for some minutes.
func (w *world) outage(luck *rand.Rand, more ...string) {
	systems := append([]string{"table", "blobs", "queues", "source", "target", "target answers 503", "source answers 503"}, more...)
	what, length := systems[luck.IntN(len(systems))], between(luck, 0, 8*time.Minute)
	w.locked(func() {
		w.note("for %s: %s is down", length, what)
		w.outages[what] = time.Now().Add(length)
	})
}

// trigger sends records to a trigger until it hears OK, and then calls acknowledged under the lock.
func (w *world) trigger(path string, n int, records []record, acknowledged func()) {
	body, _ := json.Marshal(records)
	w.insist(func(ctx context.Context, p *process) error {
		r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/dw/trigger/"+path, bytes.NewReader(body))
		r.Header.Set("Idempotency-Key", strconv.Itoa(n))
		answer := httptest.NewRecorder()
		if p.as("trigger").triggers().ServeHTTP(answer, r); answer.Code != http.StatusOK {
			return errFailed
		}
		w.locked(func() {
			w.note("%s has acknowledged %s", path, body)
			w.witness.acknowledge(strconv.Itoa(n), answer.Header().Get("Laufwerk-Entry"))
			acknowledged()
		})
		return nil
	})
}

// cancelAny cancels one of the unfinished entries: a running one if there is any.
func (w *world) cancelAny(luck *rand.Rand) {
	w.awaitUpgrade()
	var id string
	w.locked(func() {
		entries := w.witness.unfinished
		ids := slices.Sorted(maps.Keys(entries))
		if running := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return entries[id].Status != queue.Running }); len(running) > 0 {
			ids = running
		}
		if len(ids) > 0 {
			id = ids[luck.IntN(len(ids))]
			w.note("a user cancels %s", id)
		}
	})
	_ = w.invoke(func(ctx context.Context, p *process) error {
		_, err := p.Queue.Cancel(ctx, id)
		return err
	})
}

// mend retries all failures of one job, or re-runs the latest failed entry of another.
func (w *world) mend(luck *rand.Rand, retried, rerun string) {
	w.awaitUpgrade()
	all := luck.IntN(2) == 0
	_ = w.invoke(func(ctx context.Context, p *process) error {
		if all {
			_, err := p.Queue.RetryFailures(ctx, retried)
			return err
		}
		latest, _, err := p.Queue.History.List(ctx, queue.Filter{Job: rerun, Status: queue.Failed}, "", 1)
		if len(latest) > 0 {
			_, err = p.Queue.Rerun(ctx, latest[0].ID, nil)
		}
		return err
	})
}

// seeTo has an operator re-run one of a job's open failures, or give it up.
func (w *world) seeTo(luck *rand.Rand, job string) {
	w.awaitUpgrade()
	_ = w.invoke(func(ctx context.Context, p *process) error {
		operator := ops.For(p.App, admin).Failures
		failures, _, err := operator.List(ctx, job, "", 10)
		if len(failures) == 0 || err != nil {
			return err
		}
		key := failures[luck.IntN(len(failures))].Key
		if luck.IntN(2) == 0 {
			w.locked(func() { w.note("a user re-runs %s of %s", key, job) })
			_, err = operator.Rerun(ctx, job, []string{key})
			return err
		}
		w.locked(func() {
			// A request that breaks off may still have taken effect.
			p.beforeWrite = func() {
				if f := w.failure(job, key); f != nil {
					w.note("a user dismisses %s of %s: %s", key, job, f.Data)
					w.witness.dismissed = append(w.witness.dismissed, f)
				}
			}
		})
		return operator.Dismiss(ctx, job, key)
	})
}

// retryAll retries all failures of the jobs, one after the other.
func (w *world) retryAll(jobs ...string) {
	for _, job := range jobs {
		w.insist(func(ctx context.Context, p *process) error {
			_, err := p.Queue.RetryFailures(ctx, job)
			return err
		})
		w.sleep(time.Minute)
	}
}
