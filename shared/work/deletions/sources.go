package deletions

import (
	"context"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/ledger"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/queue/pages"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/work/pipeline"
	"github.com/laufwerk/laufwerk/shared/work/run"
)

// scanRows is how many of the ledger's rows are read at once.
const scanRows = 4000

// scan is a source of some of the ledger's rows.
type scan struct {
	*pipeline.Pipeline
	// picks still picks a row once the run has dealt with it, so that the run finds its place again.
	picks func(row *ledger.Row) (bool, error)
	fill  func(row *ledger.Row, it *pipeline.Item) error
}

func (s scan) Batch(ctx context.Context, at run.Position) (*pipeline.Batch, error) {
	rows, next, err := s.Ledger(s.Job).List(ctx, "", at.After, scanRows)
	if err != nil {
		return nil, err
	}
	var picked []*ledger.Row
	for i := range rows {
		if ok, err := s.picks(&rows[i]); err != nil {
			return nil, err
		} else if ok {
			picked = append(picked, &rows[i])
		}
	}
	return &pipeline.Batch{
		At: at, Next: run.Position{After: next}, Last: next == "", From: min(at.Skip, len(picked)), Size: len(picked),
		Fill: func(_ context.Context, i int, it *pipeline.Item) error {
			it.ID, it.Version, it.Forced = picked[i].ID, picked[i].Version, false
			return s.fill(picked[i], it)
		},
	}, nil
}

// remove makes an item a removal. Where the source can be asked, that has to confirm it.
func remove(p *pipeline.Pipeline, it *pipeline.Item) {
	if p.Job.Split != nil {
		it.Parent = pipeline.ParentOf(it.ID.Key)
	}
	if p.Plan.Refetches && !it.Displaced {
		it.Form = queue.KeyOnly
		it.RemoveIfAbsent()
	} else {
		it.Remove()
	}
}

// missing returns the records that the job has delivered with its declared variables, and that the run has not met.
func (d *Deletions) missing() pipeline.Source {
	since, rules := d.Progress.Since, pipeline.NewRules(d.Slice)
	picks := func(row *ledger.Row) (bool, error) {
		stamp := row.Version.Stamp
		switch {
		case !row.InTarget() && row.Entry != d.Entry.ID, row.Variables != "", rules.Keeps(row):
			return false, nil
		case !since.IsZero() && (stamp.Unit != since.Unit || stamp.Value <= since.Value):
			return false, nil // the source was not asked for it
		}
		hashes := []uint64{hashOf(row.ID, false), hashOf(row.ID, true)}
		if d.Job.Split != nil {
			hashes = append(hashes, hashOf(record.ID{Key: pipeline.ParentOf(row.ID.Key)}, true)) // a parent that has not been split
		}
		met, err := d.hasMet(hashes...)
		return !met, err
	}
	return scan{Pipeline: d.Pipeline, picks: picks, fill: func(row *ledger.Row, it *pipeline.Item) (err error) {
		at := max(d.Entry.StartedAt.UnixMicro(), row.Version.At+1)
		it.Version = record.Version{Stamp: row.Version.Stamp, At: at, Entry: d.Entry.ID, Locked: d.Entry.Exclusive}
		it.Displaced, err = d.displaced(row.Locator)
		remove(d.Pipeline, it)
		return err
	}}
}

// CarryOut removes the records whose deletions a user has approved, and reports whether it got through them all.
func CarryOut(p *pipeline.Pipeline) (complete bool, err error) {
	r := &p.Progress.Removals
	if p.Began {
		r.Approved = p.State.Deletions.Approved
	}
	if complete, err = p.Drive(approved(p)); !complete || p.Progress.Troubled() {
		return false, err
	}
	r.Verdict = queue.CarriedOut
	return true, nil
}

func approved(p *pipeline.Pipeline) pipeline.Source {
	deletions, last, bindings := p.State.Deletions, p.Progress.Removals.Approved, map[string]*run.Binding{}
	picks := func(row *ledger.Row) (bool, error) {
		return p.Job.Deletions != nil && (deletions.Waits(row.Leaving) && row.Leaving <= last || row.Entry == p.Entry.ID), nil
	}
	return scan{Pipeline: p, picks: picks, fill: func(row *ledger.Row, it *pipeline.Item) error {
		if bindings[row.Variables] == nil {
			bindings[row.Variables] = p.Bind(config.ParseVariables(row.Variables), p.Entry.PlannedAt)
		}
		it.Binding, it.Op, it.Cleared = bindings[row.Variables], record.Remove, true
		remove(p, it)
		return nil
	}}
}

// due is the source of the records that the run has found due to leave.
type due struct {
	*Deletions
	// held says that the guard holds them back. Then only those are dealt with that need no removal.
	held bool
	list pages.List
}

func (d *Deletions) due(held bool) (pipeline.Source, error) {
	if err := d.Journal.Checkpoint(); err != nil {
		return nil, err
	}
	if d.Transform.Locating.Unique {
		if err := d.loadMet(); err != nil {
			return nil, err
		}
	}
	err := d.Journal.Wait()
	return due{Deletions: d, held: held, list: d.Journal.State.Due}, err
}

func (s due) Batch(ctx context.Context, at run.Position) (*pipeline.Batch, error) {
	rows, err := s.Queue.Pages.Page(ctx, s.list, at.Page)
	return &pipeline.Batch{
		At: at, Next: run.Position{Page: at.Page + 1}, Last: at.Page+1 == s.list.Len(), From: at.Skip, Size: len(rows),
		Fill: func(_ context.Context, i int, it *pipeline.Item) (err error) {
			row := &rows[i]
			it.ID, it.Version, it.Cleared = record.ID{Key: row.Key, Address: row.Address}, row.Version, true
			if it.Remove(); s.Job.Split != nil {
				it.Parent = pipeline.ParentOf(row.Key)
			}
			if it.Displaced, err = s.displaced(string(row.Data)); s.held && !it.Displaced {
				it.Ignore("")
			}
			return err
		},
	}, err
}
