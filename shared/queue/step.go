package queue

import (
	"context"
	"slices"
	"time"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/queue/pages"
	"github.com/laufwerk/laufwerk/shared/store"
)

// A flow's run has other runs work for it: its steps. This file has what the queue stores of that, and how a run
// waits for another. The rules are in package flow.

// Step is the state of one step of a flow. The first stands for the flow's own source.
type Step struct {
	Job string `json:"job"`
	// Entry is the step's latest run, and Status how that ended, once the flow has seen it.
	Entry  string `json:"entry,omitempty"`
	Status Status `json:"status,omitempty"`
	Outage bool   `json:"outage,omitempty"`
	Unread bool   `json:"unread,omitempty"`
	// SeenBy is the last of the flow's runs that has given the step its turn.
	SeenBy string `json:"seenBy,omitempty"`
	// BypassedBy is the last run outside the flow for whose sake the step has started over.
	BypassedBy string `json:"bypassedBy,omitempty"`
	// Fed counts the parts of the step's input that it has been given. In the first step, it counts those
	// of Output that have come through all steps, but for the records in Held.
	Fed  int          `json:"fed,omitempty"`
	Held []pages.List `json:"held,omitempty"`
	// Output has a part for each run of the step that delivered something.
	Output []pages.List `json:"output,omitempty"`
	// Failed has the results in which records first failed, until the step succeeds. They tell which have not come through.
	Failed []pages.List `json:"failed,omitempty"`
}

// Waiting returns, of a flow's first step, the records that have not come through all steps.
func (s Step) Waiting() []pages.List {
	return slices.Concat(s.Held, s.Output[min(s.Fed, len(s.Output)):])
}

// StepRef names a step in one chain of a flow's runs.
type StepRef struct {
	// Job is the flow, and Root the first run of the chain.
	Job  string `json:"job"`
	Root string `json:"root"`
	// Step is the step's job and, since a flow may have that twice, how many of its steps before have it too.
	Step string `json:"step"`
	// Variables are those of the flow's run, as "?" and a query, so that the flow can go on when that has expired.
	// Format 1 has none.
	Variables string `json:"variables,omitempty"`
}

// FailureRoot is the Root of the open failures that the step sees to.
func (s StepRef) FailureRoot() string { return s.Root + "/" + s.Step }

// FailureRoot is the Root of the open failures that the entry and its retries see to.
// All runs of a step share it, whichever of the flow's retries has started them.
func (e *Entry) FailureRoot() string {
	if e.Within.Job != "" {
		return e.Within.FailureRoot()
	}
	return e.Root()
}

// FailedInStep reports whether the entry has failed because one of its steps did, or was cancelled.
func (e *Entry) FailedInStep() bool {
	return e.Status == Failed && slices.ContainsFunc(e.Steps, func(s Step) bool { return s.Status == Failed || s.Status == Cancelled })
}

// StepRules are what the queue has to ask about a run with steps.
type StepRules interface {
	// Continue gives the retry of a failed run the steps to go on from, as a part of the change that stores it.
	Continue(c *store.Change, doc *config.Document, failed, retry *Entry)
	// HoldsBack reports whether a failed run has records that only further retries would deliver.
	HoldsBack(doc *config.Document, failed *Entry) bool
	// Rerun returns the entry that does what a run which failed in a step has left undone.
	Rerun(ctx context.Context, failed *Entry) (*Entry, error)
}

// Delegate stores a checkpoint, starts the entry that step makes of the run's, and gives up the lease until that has ended.
func (r *Run) Delegate(ctx context.Context, state *RunState, step func(parent *Entry) *Entry) error {
	return r.commit(ctx, state, func(c *store.Change, e *Entry) error {
		if e.Cancelling {
			return ErrCancelled
		}
		r.queue.Enter(c, step(e))
		e.await(r.queue.store.Now())
		return nil
	})
}

// AwaitStep gives up the lease of a run that was woken while its step is unfinished.
func (r *Run) AwaitStep(ctx context.Context, step *Entry) error {
	err := r.update(ctx, func(_ *store.Change, e *Entry) error {
		e.await(r.queue.store.Now())
		return nil
	})
	if err != nil {
		return err
	}
	// If the step has ended meanwhile, its wake-up found the lease taken.
	if step, err = r.queue.Get(ctx, step.ID); err != nil || !step.Status.Ended() {
		return err
	}
	return r.queue.store.Waker.Wake(ctx, r.Entry.wakeup(r.queue.store.Now()))
}

func (e *Entry) await(now time.Time) {
	e.Lease = Lease{Number: e.Lease.Number}
	e.LookAt = store.BackOff(now, e.StartedAt)
}
