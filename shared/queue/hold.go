package queue

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/store"
)

// A parallel entry that comes due while its job is paused, or a retry during an outage, is held:
// it stays open and is noted, to be woken when the job lets it go.
//
// The note is written by itself, as transactions that all checked the job's state would cancel each other.
// So a note may come just after the job has let its entries go, and a release ends with a last look for such notes.

func heldShards(job string) store.Shards { return store.Shards{Prefix: "HELD#" + job, N: 8} }

// heldRange includes the one partition that format 1 had for a job's notes.
func heldRange(job string, limit int) store.Range {
	shards := heldShards(job)
	return store.Range{Partitions: append(shards.All(), shards.Prefix), Limit: limit}
}

func heldNote(job, entry string) *pointer {
	return &pointer{key: platform.Key{PK: heldShards(job).Of(entry), SK: entry}, Entry: entry}
}

// keyed gives a note that has been read the key that it has in the table.
func keyed(note *pointer) *pointer {
	note.key = platform.Key{PK: note.Partition(), SK: note.Entry}
	return note
}

// unhold adds to the change that noted entries get a wake-up of some kind at the given time.
// It conflicts with a sweep that has made one of them dormant since the notes were read.
func (q *Queue) unhold(ctx context.Context, c *store.Change, job string, notes []*pointer, kind string, at time.Time) error {
	for _, note := range notes {
		c.Delete(keyed(note))
		w := parallelWakeup(job, note.Entry, at)
		w.Kind = kind
		c.Wake(w)
	}
	return store.Each(len(notes), func(i int) error { return q.rouse(ctx, notes[i].Entry, cmp.Or(at, q.store.Now())) })
}

// releasePause is the time between two batches of a hundred held entries, so that a backlog does not flood its target.
const releasePause = time.Second

func releaseWakeup(job string) platform.Wakeup {
	return platform.Wakeup{Lane: platform.Parallel, Group: job, Kind: wakeRelease, ID: job}
}

// release wakes the entries of a job that has been resumed or has come through an outage,
// a batch for each wake-up. It stops if the job is held again.
func (q claimer) release(ctx context.Context, w platform.Wakeup) error {
	job := w.ID
	if err := q.wakeWaitlist(ctx, job); err != nil {
		return err
	}
	return q.store.Update(ctx, func(c *store.Change) error {
		state, err := q.State(ctx, job)
		if err != nil || state.Paused {
			return err
		}
		// During an outage most would only be held again, so they are woken where they are and stay noted.
		if !state.ProbeAt.IsZero() {
			return q.wakeHeld(ctx, c, job)
		}
		notes, _, err := store.List[pointer](ctx, q.store, heldRange(job, platform.MaxTransactionItems))
		if first := w.Kind == wakeRelease; first || len(notes) > 0 {
			rest := releaseWakeup(job)
			rest.Kind, rest.At = wakeReleaseRest, q.store.Now().Add(releasePause)
			c.Wake(rest)
		}
		return errors.Join(err, q.unhold(ctx, c, job, notes, wakeEntry, time.Time{}))
	})
}

func (q claimer) wakeHeld(ctx context.Context, c *store.Change, job string) error {
	for note, err := range store.All[pointer](ctx, q.store, heldRange(job, 1000)) {
		if err != nil {
			return err
		}
		c.Wake(parallelWakeup(job, note.Entry, time.Time{}))
	}
	return nil
}
