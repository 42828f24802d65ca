package stats

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/queue"
	"github.com/laufwerk/laufwerk/shared/store"
)

// The sweeper moves a cursor over the entries in the order of their IDs, foldLag behind the present.
// It counts the runs that ended within promptly of their creation. A run that ends later may be behind the cursor
// already, so it leaves a tally instead. The difference between the two spans is how far clocks may differ.
const (
	promptly = 30 * time.Second
	foldLag  = time.Minute
)

// A fold costs the same writes for one run as for thousands. So a fold of few runs is followed by a rest.
const (
	fewRuns  = 200
	foldRest = 5 * time.Minute
)

// endedPromptly reports whether the entry is a run that the cursor counts.
func endedPromptly(e *queue.Entry) bool {
	created, _ := store.IDTime(e.ID)
	return !e.StartedAt.IsZero() && e.Status.Ended() && !e.Unnoticed() && e.FinishedAt.Sub(created) < promptly
}

var tallyShards = store.Shards{Prefix: "TALLY", N: 4}

// tally is a run that ended late and is yet to be counted.
type tally struct{ Day }

func (t *tally) Place() store.Place {
	return store.Place{Key: platform.Key{PK: tallyShards.Of(t.Last.Entry), SK: t.Last.Entry}}
}

// RunEnded adds a tally to the change that ends a run, if it needs one. An entry that never started is not counted.
func RunEnded(_ context.Context, c *store.Change, ended queue.Ended) error {
	if e := ended.Entry; !e.StartedAt.IsZero() && !endedPromptly(e) {
		c.Overwrite(&tally{dayOf(e)})
	}
	return nil
}

// batch is one transaction of a fold.
type batch struct {
	*store.Change
	at   *cursor
	sums sums
}

// hasRoom reports whether the transaction can take a further run: its tally, its job's day and that of all jobs.
func (b batch) hasRoom() bool { return b.Len()+len(b.sums)+3 <= platform.MaxTransactionItems }

// Fold adds the pending runs to the stored days, for as long as there are any and time is left.
func (s *Service) Fold(ctx context.Context) error {
	for _, fill := range []func(context.Context, batch) (bool, error){(&entryReader{Service: s}).fill, s.fillWithTallies} {
		for more := true; more && !nearDeadline(ctx); {
			err := s.store.Update(ctx, func(c *store.Change) (err error) {
				b := batch{Change: c, sums: sums{}}
				if b.at, err = s.cursor(ctx); err != nil {
					return err
				}
				if more, err = fill(ctx, b); err != nil {
					return err
				}
				return s.putDays(ctx, b)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func nearDeadline(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) < 10*time.Second
}

// putDays adds the batch's sums to the stored days.
func (s *Service) putDays(ctx context.Context, b batch) error {
	stored, err := store.LoadAll[Day](ctx, s.store, slices.Collect(maps.Keys(b.sums)))
	for _, d := range stored {
		d.Add(b.sums[d.Place().Key].Totals)
		b.sums[d.Place().Key] = d
	}
	for _, d := range b.sums {
		b.Put(d)
	}
	return err
}

func (s *Service) fillWithTallies(ctx context.Context, b batch) (more bool, err error) {
	tallies, next, err := store.List[tally](ctx, s.store, store.Range{Partitions: tallyShards.All(), Limit: platform.MaxTransactionItems})
	for _, t := range tallies {
		if !b.hasRoom() {
			return true, nil
		}
		b.Put(b.at)
		b.Delete(t)
		b.sums.addRun(t.Day)
	}
	return next != "", err
}

// entryReader keeps the entries that it has read and not yet folded: with many jobs, one read fills many batches.
type entryReader struct {
	*Service
	ahead []*queue.Entry
	count int
}

func (r *entryReader) fill(ctx context.Context, b batch) (more bool, err error) {
	now := r.store.Now()
	if now.Before(b.at.RestUntil) {
		return false, nil
	}
	r.ahead, more = slices.DeleteFunc(r.ahead, func(e *queue.Entry) bool { return e.ID <= b.at.Entry }), true
	if len(r.ahead) == 0 {
		unfolded := store.Range{Partitions: queue.EntryPartitions(), After: b.at.Entry, Before: store.FirstID(now.Add(-foldLag)), Limit: 1, Glance: true}
		if r.count == 0 { // Most minutes have no entry, which a glance shows at half the price.
			if some, _, err := r.store.Items(ctx, unfolded); len(some) == 0 {
				return false, err
			}
		}
		if r.ahead, more, err = r.queue.History.Between(ctx, unfolded.After, unfolded.Before); err != nil {
			return false, err
		}
		r.count += len(r.ahead)
	}
	for _, e := range r.ahead {
		if !b.hasRoom() {
			return true, nil
		}
		if e, err = r.fence(ctx, e); err != nil {
			return false, err
		}
		if endedPromptly(e) && e.ID > b.at.in(e.Place().PK) {
			b.sums.addRun(dayOf(e))
		}
		b.at.Entry = e.ID
		b.Put(b.at)
	}
	if len(b.sums) > 0 && r.count < fewRuns {
		b.at.RestUntil = now.Add(foldRest - foldLag/2)
	}
	return more, nil
}

// fence rewrites a running entry as the cursor passes it, and returns the entry as it then is.
// A frozen worker may be about to store a prompt end, which nobody would count any more.
// That write now meets a conflict, so the worker decides again and leaves a tally.
func (s *Service) fence(ctx context.Context, e *queue.Entry) (_ *queue.Entry, err error) {
	for err == nil && e.Status == queue.Running {
		var c store.Change
		c.Put(e)
		if err := s.store.Commit(ctx, &c); !errors.Is(err, platform.ErrConflict) {
			return e, err
		}
		e, err = s.queue.Get(ctx, e.ID)
	}
	return e, err
}
