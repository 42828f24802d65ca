package flow

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/fault"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/queue/pages"
	"github.com/laufwerk/laufwerk/shared/work/run"
)

// ErrAwaiting ends the slice of a flow that has given up its lease to wait for a step.
var ErrAwaiting = errors.New("the flow waits for a step")

// steps is a flow's run on its way through its steps.
type steps struct{ *run.Slice }

// Run reads the flow's records and then runs its steps, one for each slice.
//
// The state's first step stands for the flow's own source. A retry inherits the steps as they were: it has
// a failed step take up what that left undone, and feeds each step the parts of its input that it has not had.
// A step's open failures are the flow's to deliver, so any other run that would try them resumes the flow.
func Run(s *run.Slice, read func() error) error {
	r, p := steps{s}, &s.Progress
	if err := read(); err != nil || s.Cancelled() {
		return err
	}
	if p.Halt != nil && p.Reads && !p.Complete {
		return nil
	}
	if err := r.Journal.SaveFailures(); err != nil {
		return err
	}
	state, err := r.Journal.Final(true)
	if err != nil {
		return err
	}
	state.Steps = r.alignSteps(state)
	defer func() { r.Journal.State.Steps = state.Steps }()

	var failures []string
	outage := p.Halt != nil && p.Halt.Outage
	for i, definition := range r.Job.Steps {
		step := &state.Steps[i+1]
		if err := r.runStep(&state, i+1, definition); err != nil {
			return err
		}
		if step.Status == queue.Failed || step.Status == queue.Cancelled {
			failures, outage = append(failures, fmt.Sprintf("step %s %s", step.Job, endedAs(step.Status))), outage || step.Outage
			if definition.OnError == config.StepStop && !takesUpFailuresOnly(state.Steps) {
				break
			}
		}
	}
	if len(failures) > 0 {
		p.Halt = &run.Halt{Reason: strings.Join(failures, "; "), Outage: outage}
	}
	passed, err := r.passOn(&state)
	if len(r.Job.Successors) > 0 {
		r.Journal.State.Passed = passed
	}
	return err
}

// takesUpFailuresOnly reports whether a flow's run has no records but its steps' open failures.
// No later reading would bring back what it held up or dropped.
func takesUpFailuresOnly(steps []queue.Step) bool { return len(steps[0].Output) == 0 }

func endedAs(s queue.Status) string {
	if s == queue.Cancelled {
		return "was cancelled"
	}
	return "failed"
}

// alignSteps returns the steps in the order of the job's definition, which may have changed before a retry,
// with this run's records added to the first.
func (r steps) alignSteps(state queue.RunState) []queue.Step {
	steps := []queue.Step{{Job: r.Job.ID}}
	for _, definition := range r.Job.Steps {
		steps = append(steps, queue.Step{Job: definition.Job})
	}
	old := slices.Clone(state.Steps)
	for i := range steps {
		if k := slices.IndexFunc(old, func(s queue.Step) bool { return s.Job == steps[i].Job }); k >= 0 {
			steps[i] = old[k]
			old = slices.Delete(old, k, k+1)
		}
	}
	own := &steps[0]
	if own.Entry != r.Entry.ID && (state.Counts.Succeeded > 0 || r.Entry.Retry == nil) {
		own.Output = append(slices.Clip(own.Output), state.Results)
		if state.Counts.Succeeded == 0 {
			own.Fed = len(own.Output) // the steps run without records, and the successors do not
		}
	}
	own.Entry = r.Entry.ID
	return steps
}

// runStep returns nil once step n has nothing left to do in this run, and ErrAwaiting while it has an entry under way.
func (r steps) runStep(state *queue.RunState, n int, definition *config.Step) error {
	input := outputOf(state.Steps[:n], definition.From)
	if err := r.advanceStep(state, n, input); err != nil {
		return err
	}
	// This comes last, because the step may have been bypassed until its run has ended.
	if again, err := r.bypassed(state, n); !again {
		return err
	}
	return r.feedStep(state, n, input)
}

// advanceStep takes note of how the last run of step n has ended, and starts the next if one is due.
func (r steps) advanceStep(state *queue.RunState, n int, input []pages.List) error {
	step := &state.Steps[n]
	var latest *queue.Entry
	if step.Status != queue.Succeeded && step.Entry != "" {
		var err error
		if latest, err = r.Queue.Get(r.Storage, step.Entry); fault.Is(err, fault.NotFound) {
			latest = nil
			startOver(step) // it has expired
		} else if err != nil {
			return err
		}
	}
	switch {
	case latest == nil:
	case !latest.Status.Ended():
		return errors.Join(ErrAwaiting, r.AwaitStep(r.Storage, latest))
	case step.Status == queue.Running:
		if r.noteEnd(step, latest); step.Status != queue.Succeeded {
			return nil
		}
	case latest.Flow == r.Entry.ID:
		return nil
	case latest.Status == queue.Failed:
		if latest.Unread || step.Fed >= len(input) { // otherwise one run takes both the new input and the failures
			return r.startStep(state, n, nil, latest)
		}
	case r.Entry.ByUser:
		startOver(step) // it was cancelled
	default:
		return nil
	}
	return r.feedStep(state, n, input)
}

// startOver has a step take all its input again. Its output so far stays, as later steps count the parts.
func startOver(step *queue.Step) {
	*step = queue.Step{Job: step.Job, Output: step.Output, BypassedBy: step.BypassedBy}
}

// noteEnd takes over how a run of a step has ended.
func (r steps) noteEnd(step *queue.Step, e *queue.Entry) {
	step.Status, step.Outage, step.Unread = e.Status, e.Outage, e.Unread
	if e.HasDelivered() || len(step.Output) == 0 && step.Fed > 0 {
		step.Output = append(slices.Clip(step.Output), e.OutputRecords())
	}
	switch tookInput := e.Retry == nil || e.Retry.Unread; {
	case e.Status == queue.Succeeded:
		step.Failed = nil
	case tookInput && e.KeepsFailures() && e.Counts.Failed > 0 && tracksRecords(r.Slice):
		step.Failed = append(slices.Clip(step.Failed), e.Results)
	}
}

// feedStep starts step n for the parts of its input that it has not had or, once in a retry, for its open failures.
func (r steps) feedStep(state *queue.RunState, n int, input []pages.List) error {
	step := &state.Steps[n]
	if step.Fed < len(input) {
		input, step.Fed = input[step.Fed:], len(input)
		return r.startStep(state, n, input, nil)
	}
	if r.Entry.Retry == nil || step.SeenBy == r.Entry.ID || r.Document.Job(step.Job).Kind != config.Sync {
		return nil
	}
	step.SeenBy = r.Entry.ID
	failures := queue.FailureRange("", stepRef(r.Entry, state.Steps, n).FailureRoot(), 1)
	if count, err := r.Store.Count(r.Storage, failures); count == 0 || err != nil {
		return err
	}
	return r.startStep(state, n, nil, nil)
}

// outputOf returns the output of the last of the steps that runs a job or, without one, the flow's own records.
func outputOf(steps []queue.Step, job string) []pages.List {
	for _, step := range slices.Backward(steps) {
		if step.Job == job {
			return step.Output
		}
	}
	return steps[0].Output
}

// startStep starts step n, and gives up the lease until it has ended. The step works on input or, if failed is set,
// on what that earlier run of the step left undone. In a retry of the flow, it takes up the step's open failures either way.
func (r steps) startStep(state *queue.RunState, n int, input []pages.List, failed *queue.Entry) error {
	state.Steps[n].SeenBy = r.Entry.ID
	job := r.Document.Job(state.Steps[n].Job)
	err := r.Delegate(r.Storage, state, func(flow *queue.Entry) *queue.Entry {
		now := r.Store.Now()
		step := r.Queue.Descendant(flow, job, queue.FlowStep, now)
		step.Input = input
		if failed != nil {
			step = r.Queue.RetryOf(failed, job, queue.FlowStep, now)
		} else if flow.Retry != nil && step.KeepsFailures() {
			step.Retry = stepChain(now)
		}
		step.Origin, step.Flow, step.Within, step.ByUser = flow.ID, flow.ID, stepRef(flow, flow.Steps, n), flow.ByUser
		step.Repeats, step.SoleHolder = repeats(r.Slice), takesUpFailuresOnly(flow.Steps)
		flow.Steps = slices.Clone(flow.Steps)
		flow.Steps[n].Entry, flow.Steps[n].Status = step.ID, queue.Running
		return step
	})
	return cmp.Or(err, ErrAwaiting)
}

// stepChain is the chain of a step's run that has input to read, and open failures to see to.
func stepChain(now time.Time) *queue.RetryChain {
	return &queue.RetryChain{Type: queue.FlowStep, PlannedAt: now, Unread: true}
}

func stepRef(flow *queue.Entry, steps []queue.Step, n int) queue.StepRef {
	earlier := slices.DeleteFunc(slices.Clone(steps[:n]), func(s queue.Step) bool { return s.Job != steps[n].Job })
	variables := url.Values{}
	for name, value := range flow.Variables {
		variables.Set(name, value)
	}
	return queue.StepRef{Job: flow.Job, Root: flow.Root(), Step: steps[n].Job + "/" + strconv.Itoa(len(earlier)), Variables: "?" + variables.Encode()}
}
