package queue

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/queue/pages"
	"github.com/laufwerk/laufwerk/shared/store"
)

// Records that came with a run exist nowhere else. If a chain of runs ends before it is done with them, the change that
// ends it adds a salvage entry. That is cancelled from its start, so all it does is list the records as open failures.

// ListsOnCancel reports whether the run's records become open failures if it is cancelled, since nothing else has them.
// A step's are usually its flow's, and the sender of a submission hears that it was not taken.
func (e *Entry) ListsOnCancel(plan Plan) bool {
	return plan.KeepsFailures && plan.ReadsSource && len(e.Input) > 0 && (e.Flow == "" || e.SoleHolder) && e.Params.Submission == ""
}

// Salvage adds an entry that lists its input as open failures. The run is one that has been cancelled.
func (r *Run) Salvage(ctx context.Context, s *Entry) error {
	return r.update(ctx, func(c *store.Change, _ *Entry) error {
		r.queue.Enter(c, asSalvage(s, r.queue.store.Now()))
		return nil
	})
}

func asSalvage(s *Entry, now time.Time) *Entry {
	s.Status, s.StartedAt, s.Exclusive, s.Cancelling, s.Salvage = Running, now, false, true, true
	return s
}

// salvageOpen takes care of an open entry that is about to be cancelled.
// Its salvage entry also starts the chained jobs that earlier runs owe records to.
func (q *Queue) salvageOpen(ctx context.Context, c *store.Change, e *Entry) error {
	if len(e.Input) == 0 && e.Retry == nil || e.changesNothing() {
		return nil
	}
	doc, err := q.documents.Version(ctx, e.ConfigVersion)
	if err != nil {
		return err
	}
	end := &ending{Change: c, queue: q, now: q.store.Now(), entry: e, doc: doc, job: doc.Job(e.Job)}
	end.plan = PlanOf(e, end.job, &JobState{})
	chain := cmp.Or(e.Retry, &RetryChain{Root: e.ID, Type: e.Type, PlannedAt: e.PlannedAt, Unread: true})
	end.salvage(e, *chain, len(chain.Delivered) > 0 && end.plan.Resumption == AtFailures)
	return nil
}

// salvageEnded takes care of a run that has not succeeded, and that no retry follows. was is its entry before it was closed.
func (end *ending) salvageEnded(was *Entry) {
	if was.Flow != "" && end.entry.Status == Failed {
		return // its flow retries it
	}
	chain := RetryChain{Root: was.Root(), Type: was.Cause(), PlannedAt: was.FirstPlannedAt(), Unread: was.Unread}
	end.salvage(was, chain, false)
}

// salvage adds an entry for the input that e has not read, and one for the records that a flow has read and not brought through.
func (end *ending) salvage(e *Entry, chain RetryChain, owesChain bool) {
	add := func(chain RetryChain, input []pages.List) *Entry {
		s := end.queue.newEntry(e.ConfigVersion, end.job, Retry, end.now)
		s.Origin, s.Variables, s.Retry, s.Input, s.Within = e.ID, e.Variables, &chain, input, e.Within
		return asSalvage(s, end.now)
	}
	// A flow always counts as unread, because its retry has more to do than to try failures. Its steps begin once it has read all.
	stepsBegan := len(e.Steps) > 0 && e.Steps[0].Entry != ""
	if owesChain || chain.Unread && !stepsBegan && e.ListsOnCancel(end.plan) {
		s := add(chain, e.Input)
		s.Progress = e.Progress
		end.queue.Enter(end.Change, s)
	}
	if stranded := e.stranded(end.job); len(stranded) > 0 && end.plan.HoldsRecords {
		chain.Unread, chain.Delivered = true, nil
		s := add(chain, stranded)
		s.Stranded = true
		end.queue.Enter(end.Change, s)
	}
}

// stranded returns the records of a flow's chain of runs that have not come through all steps.
// A chained job gets its records only when the flow succeeds, so with one of those none has.
func (e *Entry) stranded(job *config.Job) []pages.List {
	var own Step
	if len(e.Steps) > 0 {
		own = e.Steps[0]
	}
	parts := own.Waiting()
	if slices.ContainsFunc(job.Chain, passesData) {
		parts = slices.Clone(own.Output)
	}
	if own.Entry != e.ID && e.Counts.Succeeded > 0 {
		parts = append(parts, e.Results) // it has stopped before its steps
	}
	return parts
}
