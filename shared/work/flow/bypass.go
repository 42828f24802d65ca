package flow

import (
	"time"

	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/store"
	"github.com/laufwerk/laufwerk/shared/work/pipeline"
	"github.com/laufwerk/laufwerk/shared/work/run"
)

// While the document lacks a flow or its step, the step's job delivers the step's open failures by itself. Those records are then
// in no output of the step. If the flow comes back and goes on from that run, the step therefore takes all its input again.

// bypass names the last run that has taken up an open failure of a step without its flow.
type bypass struct {
	store.Meta
	Root  string    `json:"root"`
	Step  string    `json:"step"`
	Entry string    `json:"entry"`
	Until time.Time `json:"until"`
}

func (b *bypass) Place() store.Place {
	return store.Place{Key: platform.Key{PK: "FLOW#" + b.Root, SK: "BYPASS#" + b.Step}, Expires: b.Until}
}

// Bypass is the stage that stores a bypass before the run can close such a failure.
type Bypass struct{ *run.Slice }

// Apply implements pipeline.Stage.
func (b Bypass) Apply(items []*pipeline.Item) error {
	steps := map[queue.StepRef]bool{}
	for _, it := range items {
		for _, f := range []*queue.Failure{it.Open, it.Replays} {
			if f == nil || it.Ignored || !ofAnotherFlow(b.Slice, f) || owed(b.Slice, f) || steps[f.Within] {
				continue
			}
			steps[f.Within] = true
			var c store.Change
			c.Overwrite(&bypass{Root: f.Within.Root, Step: f.Within.Step, Entry: b.Entry.ID, Until: resumableUntil(b.Document, b.Store.Now())})
			if err := b.Store.Commit(b.Storage, &c); err != nil {
				return err
			}
		}
	}
	return nil
}

// bypassed has step n start over if it has been bypassed since it last did, and reports whether it has.
func (r steps) bypassed(state *queue.RunState, n int) (bool, error) {
	if r.Entry.Retry == nil {
		return false, nil
	}
	step, last := &state.Steps[n], &bypass{Root: r.Entry.Root(), Step: stepRef(r.Entry, state.Steps, n).Step}
	if found, err := r.Store.Load(r.Storage, last); !found || err != nil || last.Entry == step.BypassedBy {
		return false, err
	}
	startOver(step)
	step.BypassedBy = last.Entry
	return true, nil
}
