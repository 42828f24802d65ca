package flow

import (
	"slices"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/connector"
	"github.com/laufwerk/laufwerk/shared/fault"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/queue/pages"
	"github.com/laufwerk/laufwerk/shared/work/pipeline"
	"github.com/laufwerk/laufwerk/shared/work/run"
)

// Gate returns the stage that keeps from a run the records that are not its to deliver.
func (f *Flows) Gate(s *run.Slice) pipeline.Stage { return &gate{Slice: s, flows: f} }

type gate struct {
	*run.Slice
	flows *Flows
	// resumed holds how it went to resume a flow, by its first run.
	resumed map[string]error
}

func (g *gate) Apply(items []*pipeline.Item) error {
	for _, it := range items {
		if f := it.Replays; f != nil && !it.Ignored && owed(g.Slice, f) && f.Root == f.Within.FailureRoot() {
			if err := g.leaveToFlow(it); err != nil {
				return err
			}
		}
	}
	// A step in a retry of its flow leaves out what the flow has been sent again since. So does the listing of stranded records.
	e := g.Entry
	flow, root := e.Within.Job, e.Within.Root
	if e.Stranded {
		flow, root = e.Job, e.Root()
	}
	if e.Flow == root || g.Progress.Phase != run.Reading {
		return nil
	}
	rows := make([]pages.Row, len(items))
	for i, it := range items {
		rows[i] = pages.Row{FlowRecord: it.FlowRecord, Version: it.Version}
	}
	sentAgain, err := overtaken(g.Slice, flow, root, rows)
	for i := range sentAgain {
		items[i].Ignore(pipeline.Overtaken)
	}
	return err
}

// leaveToFlow has a flow try the failure of its step, because only the flow can take the record further.
func (g *gate) leaveToFlow(it *pipeline.Item) error {
	step := it.Replays.Within
	err, resumed := g.resumed[step.Root]
	if !resumed {
		if g.resumed == nil {
			g.resumed = map[string]error{}
		}
		_, err = g.flows.resume(g.Hard, step.Job, step.Root, g.Entry.ByUser, it.Replays)
		g.resumed[step.Root] = err
	}
	if fault.Is(err, fault.NotFound) {
		it.Refuse("the run that it failed in cannot go on: send the record to flow %s again, "+
			"re-run it among that flow's open failures, or dismiss it", fault.Plain(step.Job))
		return nil
	}
	it.Ignore("left to flow " + step.Job)
	return err
}

// ofAnotherFlow reports whether a failure is that of a step, in a flow that is not this run's.
func ofAnotherFlow(s *run.Slice, f *queue.Failure) bool {
	return f.Within.Job != "" && f.Within.Job != s.Entry.Within.Job
}

// owed reports whether a failure is of another flow, which still has the step.
func owed(s *run.Slice, f *queue.Failure) bool {
	flow := s.Document.Job(f.Within.Job)
	return flow != nil && ofAnotherFlow(s, f) &&
		slices.ContainsFunc(flow.Steps, func(step *config.Step) bool { return step.Job == s.Job.ID })
}

// Owed returns why a step's failure stays open although its record has reached the job some other way, or nil.
func Owed(s *run.Slice) func(*queue.Failure) *connector.Error {
	return func(f *queue.Failure) *connector.Error {
		if !owed(s, f) {
			return nil
		}
		return connector.Errorf(connector.Down, "this job is done with it, but flow %s has yet to take it on from here", fault.Plain(f.Within.Job))
	}
}

// Results is the stage that completes the results of a flow's own records, and those of its steps.
type Results struct {
	*run.Slice
	inheritance inheritance
}

// Apply implements pipeline.Stage. A cancelled flow reads on only to list its records, since no step will get them.
func (r *Results) Apply(items []*pipeline.Item) (err error) {
	if r.inheritance == nil && slices.ContainsFunc(items, func(it *pipeline.Item) bool { return mayTakeBack(r.Slice, it) }) {
		if r.inheritance, err = readInheritance(r.Slice); err != nil {
			return err
		}
	}
	if r.Job.Kind != config.Flow || !r.Cancelled() {
		return nil
	}
	stopped := connector.Errorf(connector.Down, "the flow has stopped before the record came through its steps")
	for _, it := range items {
		if it.Pending() {
			it.Fail(stopped)
		}
	}
	return nil
}

// Record implements pipeline.Recorder.
func (r *Results) Record(it *pipeline.Item) {
	switch {
	case r.Entry.Flow != "" && it.RecordFault && it.Replays != nil && it.Replays.Parked:
		it.Skip("parked, and failed once more") // a parked record does not hold up its flow
	case it.Pending() && r.inheritance.takesBack(r.Slice, it):
		it.Silent = true
	case r.Job.Kind == config.Flow && (tracksRecords(r.Slice) || r.Plan.UsesLedger && r.Job.Source.Key != nil):
		it.FlowRecord = flowRecord(it.ID)
	}
}
