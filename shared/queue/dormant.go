package queue

import (
	"context"
	"errors"
	"time"

	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/store"
)

// An entry that waits for a resume, the end of an outage, a worker or its job's lock is woken by whoever brings that about.
// So that a backlog costs next to nothing, the sweeper lets such entries lie dormant, and looks after their job instead.

const (
	// dormantAfter is how long an exclusive entry must have been due. A dormant entry is looked at again after dormancy.
	dormantAfter = 2 * time.Minute
	dormancy     = 24 * time.Hour
)

var backlogAgenda = store.Agenda{Prefix: "DUE#backlog", N: 1}

// backlogMarker stands on the sweeper's agenda for the dormant entries of a job.
type backlogMarker struct {
	store.Meta
	Job    string    `json:"job"`
	LookAt time.Time `json:"lookAt"`
	// Paused says that some have been held by a pause. First is the first held entry as of the last look.
	Paused bool   `json:"paused,omitempty"`
	First  string `json:"first,omitempty"`
	// Queued is the first queued entry as of the last look, if there was room for it.
	Queued string `json:"queued,omitempty"`
}

func (m *backlogMarker) Place() store.Place {
	return store.Place{Key: platform.Key{PK: "JOB#" + m.Job, SK: "BACKLOG"}, Due: backlogAgenda.At(m.LookAt, m.Job)}
}

// lulling makes entries dormant in one sweep. What it finds out about a job serves for all the job's entries.
type lulling struct {
	Sweeper
	states  recent[*JobState]
	markers recent[*backlogMarker]
}

// lull makes an open entry dormant if it has something to wait for, and reports whether it has.
func (s *lulling) lull(ctx context.Context, c *store.Change, e *Entry) (bool, error) {
	now := s.store.Now()
	if e.Status != Open || e.LookAt.After(now) || e.Exclusive && now.Sub(e.PlannedAt) < dormantAfter || e.outageOutlasted(now.Add(dormancy)) {
		return false, nil
	}
	state, err := s.states.get(e.Job, now, func() (*JobState, error) { return s.queue.State(ctx, e.Job) })
	if err != nil || !state.keepsWaiting(e, now) {
		return false, err
	}
	if !e.Exclusive {
		notes, err := store.LoadAll[pointer](ctx, s.store, []platform.Key{heldNote(e.Job, e.ID).key, queuedNote(e.Job, e.ID).key})
		if len(notes) == 0 || err != nil {
			return false, err
		}
		for _, note := range notes {
			c.Put(keyed(note)) // so that whoever is about to remove it rouses the entry first
		}
	}
	_, err = s.markers.get(e.Job, now, func() (*backlogMarker, error) { return s.markBacklog(ctx, state) })
	e.LookAt = now.Add(dormancy)
	c.Put(e)
	return true, err
}

// markBacklog writes the marker anew now and then, so that a sweep which found the job without a backlog cannot delete it.
func (s Sweeper) markBacklog(ctx context.Context, state *JobState) (*backlogMarker, error) {
	marker, now := &backlogMarker{Job: state.Job}, s.store.Now()
	return marker, s.store.Update(ctx, func(c *store.Change) error {
		found, err := s.store.Load(ctx, marker)
		if !found || marker.LookAt.Before(now.Add(store.Grace)) || state.Paused && !marker.Paused {
			marker.LookAt, marker.Paused = now.Add(time.Minute), marker.Paused || state.Paused
			c.Put(marker)
		}
		return err
	})
}

// tendBacklog makes up for a lost wake-up of a job's dormant entries.
func (s Sweeper) tendBacklog(ctx context.Context, c *store.Change, m *backlogMarker) error {
	now := s.store.Now()
	if m.LookAt.After(now) {
		return nil
	}
	state, err := s.queue.State(ctx, m.Job)
	if err != nil {
		return err
	}
	notes, _, err := store.List[pointer](ctx, s.store, heldRange(m.Job, 1))
	if err != nil {
		return err
	}
	queued, _, err := store.List[pointer](ctx, s.store, queuedRange(m.Job, 1))
	if err != nil {
		return err
	}
	tickets, _, err := s.store.Items(ctx, store.Range{Partitions: waitlistPartitions(m.Job), Before: store.SortTime(now), Limit: 1})
	if err != nil || len(notes)+len(queued)+len(tickets) == 0 {
		c.Delete(m)
		return err
	}
	first, wasPaused := m.First, m.Paused
	m.LookAt, m.Paused, m.First = now.Add(store.Grace), state.Paused, ""
	c.Put(m)
	if len(queued) > 0 {
		if err := s.tendQueued(ctx, c, m, state, queued[0].Entry); err != nil {
			return err
		}
	}
	if len(notes) > 0 && !state.Paused {
		switch m.First = notes[0].Entry; {
		case state.ProbeAt.IsZero() && m.First == first:
			c.Wake(releaseWakeup(m.Job))
		case !state.ProbeAt.IsZero() && wasPaused:
			err = s.rouseAll(ctx, m.Job) // only the retries among them still have something to wait for
		case !state.ProbeAt.IsZero() && state.admits(retryWaitlist, now):
			err = s.queue.unhold(ctx, c, m.Job, notes, wakeEntry, time.Time{})
		}
	}
	return errors.Join(err, s.queue.wakeWaitlist(ctx, m.Job))
}

// tendQueued starts admitting anew if there has been room for the first queued entry at two looks in a row.
func (s Sweeper) tendQueued(ctx context.Context, c *store.Change, m *backlogMarker, state *JobState, first string) error {
	before := m.Queued
	m.Queued = ""
	if state.Crowded != "" {
		if room, _, err := (crowd{s.queue}).room(ctx, state.Crowded); room == 0 || err != nil {
			return err
		}
	}
	if m.Queued = first; first == before {
		c.Wake(admitWakeup(m.Job, time.Time{}))
	}
	return nil
}

func (s Sweeper) rouseAll(ctx context.Context, job string) error {
	for note, err := range store.All[pointer](ctx, s.store, heldRange(job, 1000)) {
		if err == nil {
			err = s.queue.rouse(ctx, note.Entry, s.store.Now())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rouse has the sweeper look at a dormant entry again from the given time on.
func (q *Queue) rouse(ctx context.Context, id string, at time.Time) error {
	return q.store.Update(ctx, func(c *store.Change) error {
		e, err := q.find(ctx, id)
		if e != nil && e.Status == Open && e.LookAt.After(store.BackOff(at, time.Time{})) {
			e.LookAt = at.Add(store.Grace)
			c.Put(e)
		}
		return err
	})
}
