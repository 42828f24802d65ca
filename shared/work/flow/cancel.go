package flow

import (
	"errors"
	"slices"

	"github.com/laufwerk/laufwerk/shared/fault"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/work/run"
)

// CancelStep cancels the step that a cancelled flow is waiting for. The flow ends after it.
func CancelStep(r *run.Slice) error {
	for _, step := range r.Entry.Steps {
		if step.Status != queue.Running {
			continue
		}
		e, err := r.Queue.Cancel(r.Storage, step.Entry)
		switch {
		case fault.Is(err, fault.Conflict) || fault.Is(err, fault.NotFound):
		case err != nil:
			return err
		case !e.Status.Ended():
			return errors.Join(ErrAwaiting, r.AwaitStep(r.Storage, e))
		}
	}
	return steps{r}.salvageOutputs()
}

// salvageOutputs sees to the records whose failures one step has closed, and which the next has not been given.
// They become open failures of that next step.
func (r steps) salvageOutputs() error {
	all := slices.Clone(r.Entry.Steps)
	if len(all) != len(r.Job.Steps)+1 || !takesUpFailuresOnly(all) {
		return nil
	}
	for i, definition := range r.Job.Steps {
		step := &all[i+1]
		if step.Status == queue.Running {
			if e, err := r.Queue.Get(r.Storage, step.Entry); err == nil {
				r.noteEnd(step, e)
			} else if !fault.Is(err, fault.NotFound) {
				return err
			}
		}
		input, now := outputOf(all[:i+1], definition.From), r.Store.Now()
		if step.Fed >= len(input) {
			continue
		}
		s := r.Queue.Descendant(r.Entry, r.Document.Job(definition.Job), queue.Retry, now)
		s.Input, s.Within, s.Retry = input[step.Fed:], stepRef(r.Entry, all, i+1), stepChain(now)
		if !s.KeepsFailures() {
			continue
		}
		if err := r.Salvage(r.Storage, s); err != nil {
			return err
		}
	}
	return nil
}
