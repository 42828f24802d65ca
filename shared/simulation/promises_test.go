package simulation_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"strings"
	"time"

	"github.com/laufwerk/laufwerk/shared/callback"
	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/queue/stats"
)

// failure returns a job's open failure for a key, or nil.
func (w *world) failure(job, key string) *queue.Failure {
	f := &queue.Failure{Job: job, Key: key}
	item, listed := w.table.get(f.Place().Key)
	if !listed {
		item, listed = w.table.get(platform.Key{PK: "FAILURE#" + job, SK: key}) // where format 1 has it
	}
	if !listed {
		return nil
	}
	w.witness.decode(item, f)
	return f
}

// checkEntries: each scheduled job has its next entry, and nothing else is left.
func (w *world) checkEntries() {
	planned := map[string]bool{}
	for _, e := range w.witness.unfinished {
		if planned[e.Job] = planned[e.Job] || e.Type == queue.Scheduled; time.Since(e.PlannedAt) > 20*time.Minute {
			w.violated("entry %s (%s of %s) has been %s since %s", e.ID, e.Type, e.Job, e.Status, time.Since(e.PlannedAt))
		}
	}
	doc, err := config.Parse([]byte(w.applied))
	if err != nil {
		panic(err)
	}
	for _, job := range doc.AllJobs() {
		if !job.Schedule.IsZero() && !planned[job.ID] {
			w.violated("%s has no scheduled entry", job.ID)
		}
	}
}

// checkCallbacks: every event has its callback, and each has ended by the rules.
func (w *world) checkCallbacks() {
	l := w.witness
	for _, e := range l.entries {
		if e.Job == "contacts" && e.Status == queue.Failed && l.callbacks[e.ID+"-run-failed-job"] == nil {
			w.violated("entry %s failed without a callback", e.ID)
		}
	}
	for _, id := range l.submissions {
		if l.callbacks[id+"-submit-submission-subscriber"] == nil {
			w.violated("submission %s has no callback", id)
		}
	}
	for id, cb := range l.callbacks {
		heard := w.heard[id] > 0
		switch {
		case cb.Status == callback.Pending && time.Since(cb.CreatedAt) > 3*time.Hour:
			w.violated("callback %s is still pending", id)
		case cb.Status == callback.Delivered && !heard:
			w.violated("callback %s counts as delivered, and nobody heard it", id)
		case cb.Status == callback.Stopped && cb.Recipient != callback.Subscriber:
			w.violated("callback %s was stopped", id)
		case cb.Status == callback.Expired && (cb.Recipient != callback.Sender || cb.EndedAt.Sub(cb.CreatedAt) < 90*time.Minute):
			w.violated("callback %s expired after %s", id, cb.EndedAt.Sub(cb.CreatedAt))
		case cb.Status == callback.Delivered && strings.HasSuffix(id, "-submit-submission-subscriber") && cb.Attempts == 0:
			w.violated("callback %s was delivered without an attempt in the log", id)
		}
	}
}

// checkStatistics: they equal the sum of the runs, whose entries have expired by now.
func (w *world) checkStatistics() {
	sum := func() (total stats.Totals) {
		w.locked(func() {
			for _, e := range w.witness.entries {
				if e.Status.Ended() && !e.StartedAt.IsZero() {
					total.Add(stats.Totals{Runs: 1, Records: e.Counts.Read, FailedRecords: e.Counts.Failed})
				}
			}
		})
		return total
	}
	w.insist(func(ctx context.Context, p *process) error {
		want := sum()
		days, err := p.Stats.Days(ctx, []string{stats.AllJobs}, "", 100)
		if err != nil || sum() != want {
			return errFailed // a run has ended meanwhile
		}
		var got stats.Totals
		for _, d := range days[stats.AllJobs] {
			got.Add(stats.Totals{Runs: d.Runs, Records: d.Records, FailedRecords: d.FailedRecords})
		}
		if got != want {
			w.locked(func() { w.violated("the statistics have %+v, and the runs add up to %+v", got, want) })
		}
		return nil
	})
}

// checkErasure: no item and none of the stored blobs has the content of a deleted submission or an erased record.
func (w *world) checkErasure(stored map[string][]byte) {
	for _, item := range w.table.under("") {
		stored[item.PK+" "+item.SK] = item.Body
	}
	for name, data := range stored {
		if packed, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
			data, _ = io.ReadAll(packed)
		}
		if bytes.Contains(data, []byte(confidential)) {
			w.violated("%s still has what was deleted or erased", name)
		}
	}
}
