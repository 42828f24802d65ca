package flow

import (
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/queue/pages"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/work/pipeline"
	"github.com/laufwerk/laufwerk/shared/work/run"
)

// When a flow's runs end for good, the records that came with it and have not come through are stranded:
// they become open failures of the flow (see queue/salvage.go). They can go on in two ways.
//
//   - A re-run of the failure takes the record through all steps anew. Each step spares what its ledger shows it to have written.
//   - A re-run of the flow's entry goes on where that stopped. It closes the failures of the records that its steps still have,
//     and takes any other through them anew.

// inheritance is the flow's records that a run has taken over with its steps. It is read when it is first needed.
type inheritance map[inherited]bool

// inherited is one version of a record. Format 1 states no version.
type inherited struct {
	id    record.ID
	entry string
	seq   int64
}

func mayTakeBack(s *run.Slice, it *pipeline.Item) bool {
	return it.Stranded && it.Replays != nil && it.Replays.Root == s.Entry.Root() && len(s.Journal.State.Steps) > 0 && s.Plan.HoldsRecords
}

func readInheritance(s *run.Slice) (inheritance, error) {
	all := inheritance{}
	return all, steps{s}.eachPage(s.Journal.State.Steps[0].Output, func(rows []pages.Row) error {
		for i := range rows {
			if row := &rows[i]; row.Delivered() {
				all[inherited{row.ID(), row.Version.Entry, row.Version.Seq}] = true
			}
		}
		return nil
	})
}

// takesBack reports whether an item is a stranded record that the run's steps still have.
func (all inheritance) takesBack(s *run.Slice, it *pipeline.Item) bool {
	return mayTakeBack(s, it) && (all[inherited{it.ID, it.Replays.Version.Entry, it.Replays.Version.Seq}] || all[inherited{id: it.ID}])
}

// repeats reports whether a flow's run may give its steps records that an earlier run has given them.
func repeats(s *run.Slice) bool {
	return s.Plan.HoldsRecords && !s.Plan.Refetches && (s.Entry.Retry != nil || s.Plan.Source == queue.FromKey)
}
