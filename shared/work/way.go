package work

import (
	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/work/check"
	"github.com/laufwerk/laufwerk/shared/work/deletions"
	"github.com/laufwerk/laufwerk/shared/work/flow"
	"github.com/laufwerk/laufwerk/shared/work/kind"
	"github.com/laufwerk/laufwerk/shared/work/pipeline"
	"github.com/laufwerk/laufwerk/shared/work/run"
	"github.com/laufwerk/laufwerk/shared/work/source"
	"github.com/laufwerk/laufwerk/shared/work/twoway"
)

// assemble returns the way that a run's records take. It is this list, from top to bottom.
func assemble(s *run.Slice, flows *flow.Flows) (_ *kind.Transfer, err error) {
	p := &pipeline.Pipeline{Slice: s, Transform: kinds[s.Job.Kind].transform(s), Dispatcher: &pipeline.Dispatcher{Slice: s}}
	plan := s.Plan
	var (
		restores  = plan.Source == queue.FromBackups
		checker   = check.Of(p)
		pair      = twoway.Of(p)
		watermark *source.Watermark
		backups   *pipeline.Backups
		deleted   *deletions.Deletions
		inbox     = source.InboxOf(p)
	)
	if plan.Source == queue.FromList && s.Job.Incremental() {
		if watermark, err = source.NewWatermark(s); err != nil {
			return nil, err
		}
	}
	if plan.Writes && s.Job.Target.Backup && !restores {
		backups = &pipeline.Backups{Pipeline: p}
	}
	if plan.Source == queue.FromList && s.Job.Deletions != nil {
		deleted = &deletions.Deletions{Pipeline: p}
	}
	add := func(needed bool, stage pipeline.Stage) {
		if needed {
			p.Stages = append(p.Stages, stage)
		}
	}
	// Tell a source of files which of them are done.
	add(inbox != nil && checker == nil, inbox)
	// Leave to a flow what only the flow can take further.
	add(true, flows.Gate(s))
	// Leave to another run what would be handed on with the wrong variables.
	add(len(s.Job.Steps)+len(s.Job.Successors)+len(s.Job.Chain) > 0 && plan.KeepsFailures && plan.Replay >= queue.ReplayAll, &pipeline.OwnVariables{Slice: s})
	// Read the records of which only the key is known, and give each its key, stamp and mapped form.
	add(plan.Refetches, pipeline.Fetch{Pipeline: p})
	add(len(s.Job.Lookups) > 0, pipeline.LookUp{Pipeline: p})
	add(plan.Refetches, p.Transform)
	// Find out where a deleted record is, if what is left of it does not say.
	add(s.Job.DeletedWhen() != nil, pipeline.Readdress{Pipeline: p})
	// Make several records of one.
	add(s.Job.Split != nil && !restores, pipeline.Split{Pipeline: p})
	// Follow the stamps, for the next watermark.
	add(watermark != nil, watermark)
	// Compare with what the target holds. Only what a verify is to repair goes further.
	add(checker != nil, checker)
	// Spare what has failed before, and keep the open failures.
	add(plan.KeepsFailures, &pipeline.Failures{Slice: s, Owed: flow.Owed(s)})
	add(plan.KeepsFailures, flow.Bypass{Slice: s})
	add(plan.KeepsFailures, &flow.Results{Slice: s})
	// In a two-way pair, see what has been edited since both sides agreed.
	add(pair != nil, twoway.Compare{Pair: pair})
	// Skip what is unchanged or outdated, and take the turn of the rest.
	add(plan.UsesLedger, &pipeline.Ledger{Pipeline: p, Rules: pipeline.NewRules(s)})
	// Remember which records the list has, and which are due to leave the target.
	add(deleted != nil, deleted)
	// Read what the target holds: to keep it, or to see whether a write can be undone.
	add(backups != nil, backups)
	add(restores, pipeline.Restore{Pipeline: p})
	add(plan.Writes && pair == nil, check.ReadBack(checker, pipeline.Write{Pipeline: p, Backups: backups}))
	add(plan.Writes && pair != nil, twoway.Merge{Pair: pair})

	return &kind.Transfer{Pipeline: p, Watermark: watermark, Check: checker, Deletions: deleted}, nil
}

// kinds says for each kind of job how it transforms a record, and what it does with its records as a whole.
var kinds = map[config.Kind]struct {
	transform func(*run.Slice) *pipeline.Transform
	work      func(*kind.Transfer) error
}{
	config.Sync:        {plainly, (*kind.Transfer).Run},
	config.Flow:        {plainly, func(t *kind.Transfer) error { return flow.Run(t.Pipeline.Slice, t.Run) }},
	config.Report:      {kind.ToRows, kind.Report},
	config.DQM:         {kind.ToFindings, kind.DQM},
	config.Maintenance: {plainly, kind.Maintain},
}

func plainly(s *run.Slice) *pipeline.Transform {
	return &pipeline.Transform{Slice: s, Locating: s.Job.Target.Locating()}
}
