// Package flow runs the jobs that have other jobs work on their records, one after the other.
// It has all the rules of flows: the steps, their retries and open failures, and what the successors get.
package flow

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/fault"
	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/store"
)

// Flows is the rules of flows on one queue. It is the queue's queue.StepRules.
type Flows struct {
	store     *store.Store
	documents *config.Documents
	queue     *queue.Queue
}

// New returns the flows of a queue.
func New(s *store.Store, documents *config.Documents, q *queue.Queue) *Flows {
	return &Flows{store: s, documents: documents, queue: q}
}

// lastRetry leads from a flow's first run to the last of its retries, so that the chain never forks.
type lastRetry struct {
	store.Meta
	Root  string    `json:"root"`
	Entry string    `json:"entry"`
	Until time.Time `json:"until"`
}

func (l *lastRetry) Place() store.Place {
	return store.Place{Key: platform.Key{PK: "FLOW#" + l.Root, SK: "RETRY"}, Expires: l.Until}
}

// Continue implements queue.StepRules.
func (f *Flows) Continue(c *store.Change, doc *config.Document, failed, retry *queue.Entry) {
	if failed.Kind == config.Flow {
		c.Overwrite(inherit(&lastRetry{}, doc, failed, retry))
	}
}

// inherit gives a retry the steps of the run before it, and returns last as it then leads to the retry.
func inherit(last *lastRetry, doc *config.Document, failed, retry *queue.Entry) *lastRetry {
	retry.Steps = failed.Steps
	if failed.Status == queue.Failed && failed.Counts.Succeeded > 0 && (len(failed.Steps) == 0 || failed.Steps[0].Entry != failed.ID) {
		// It stopped before its steps, so the first gets the records that were read until then.
		if retry.Steps = slices.Clone(failed.Steps); len(retry.Steps) == 0 {
			retry.Steps = []queue.Step{{Job: failed.Job}}
		}
		retry.Steps[0].Output = append(slices.Clip(retry.Steps[0].Output), failed.Results)
	}
	if doc.Job(failed.Job).Incremental() && failed.Retry != nil && !failed.Retry.Unread {
		// A run that only takes up failures keeps to that. A step could stop new records, and a later reading replace them.
		retry.Retry.Unread = false
	}
	last.Root, last.Entry, last.Until = retry.Root(), retry.ID, resumableUntil(doc, retry.PlannedAt)
	return last
}

// resumableUntil returns when nothing can go on any more from a run of a flow that is planned by then.
func resumableUntil(doc *config.Document, planned time.Time) time.Time {
	return planned.Add(queue.OutageLimit + doc.Retention.Entries.Std())
}

// HoldsBack implements queue.StepRules. A flow does if it has stopped at the failures of a sync, with records that
// came with it and steps ahead. Its retries then go on until those failures are delivered, dismissed or parked.
func (f *Flows) HoldsBack(doc *config.Document, failed *queue.Entry) bool {
	steps := doc.Job(failed.Job).Steps
	if len(failed.Input) == 0 || len(failed.Steps) != len(steps)+1 {
		return false
	}
	for i, step := range steps {
		if status := failed.Steps[i+1].Status; step.OnError == config.StepStop && status != queue.Succeeded {
			return status == queue.Failed && doc.Job(step.Job).Kind == config.Sync && i < len(steps)-1
		}
	}
	return false
}

// Rerun implements queue.StepRules.
func (f *Flows) Rerun(ctx context.Context, failed *queue.Entry) (*queue.Entry, error) {
	return f.resume(ctx, failed.Job, failed.Root(), true, nil)
}

// resume returns the entry that does what a flow's first run and its retries have left undone: the one that is
// unfinished, or else a new retry. It is for the sake of a step's failure, if that is set. For a parked one that later runs
// have gone past, it reads nothing. It is a fault.NotFound if the flow has no run to go on from.
func (f *Flows) resume(ctx context.Context, flow, root string, byUser bool, failure *queue.Failure) (e *queue.Entry, err error) {
	doc, err := f.documents.Current(ctx)
	if err != nil {
		return nil, err
	}
	job := doc.Job(flow)
	if job == nil {
		return nil, fault.New(fault.NotFound, "there is no job %q", flow)
	}
	err = f.store.Update(ctx, func(c *store.Change) (err error) {
		last := &lastRetry{Root: root, Entry: root}
		if _, err := f.store.Load(ctx, last); err != nil {
			return err
		}
		if e, err = f.lastUncancelled(ctx, last.Entry); fault.Is(err, fault.NotFound) && !errors.Is(err, errCancelled) && failure != nil {
			e, err = f.standIn(doc, job, failure)
		}
		if err != nil {
			return err
		}
		if !e.Status.Ended() {
			if e.Status == queue.Open && byUser && !e.ByUser {
				f.queue.Hasten(c, e)
			}
			return nil
		}
		failed := e
		e = f.queue.RetryOf(failed, job, queue.Retry, f.store.Now())
		e.ConfigVersion, e.ByUser, e.By = doc.Version, byUser, queue.Asker(ctx)
		c.Put(inherit(last, doc, failed, e))
		if failure != nil && failure.Parked && job.Incremental() {
			state, err := f.queue.State(ctx, flow)
			if err != nil {
				return err
			}
			e.Retry.Unread = e.Retry.Unread && (state.LastRead == e.Origin || queue.PlanOf(e, job, state).Source.OneTime())
		}
		f.queue.Enter(c, e)
		return nil
	})
	return e, err
}

// standIn returns a run in place of the expired one in which a step has failed. It has left nothing undone but open failures.
func (f *Flows) standIn(doc *config.Document, flow *config.Job, failure *queue.Failure) (*queue.Entry, error) {
	query, known := strings.CutPrefix(failure.Within.Variables, "?")
	if !known && len(flow.Variables) > 0 {
		return nil, fault.New(fault.NotFound, "the flow's run has expired, and its variables with it")
	}
	origin := &queue.Entry{Summary: queue.Summary{ConfigVersion: doc.Version, Variables: config.ParseVariables(query)}}
	e := f.queue.Descendant(origin, flow, queue.Triggered, failure.PlannedAt)
	e.ID, e.Status = failure.Within.Root, queue.Succeeded
	return e, nil
}

var errCancelled = fault.New(fault.NotFound, "the flow's run was cancelled")

// lastUncancelled goes back from a cancelled retry, which has kept no steps to go on from, to the run that it retried.
// The steps of the cancelled one may have closed their failures without handing the records on,
// so a step that had failed takes all its input again.
func (f *Flows) lastUncancelled(ctx context.Context, id string) (*queue.Entry, error) {
	e, err := f.queue.Get(ctx, id)
	switch {
	case err != nil || e.Status != queue.Cancelled:
		return e, err
	case e.Root() == e.ID:
		return nil, errCancelled
	}
	origin, err := f.lastUncancelled(ctx, e.Origin)
	if err != nil || len(origin.Steps) == 0 || e.StartedAt.IsZero() {
		return origin, err
	}
	for i := range origin.Steps[1:] {
		if step := &origin.Steps[i+1]; step.Status == queue.Failed {
			startOver(step)
		}
	}
	return origin, nil
}
