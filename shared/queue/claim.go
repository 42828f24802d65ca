package queue

import (
	"context"
	"time"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/store"
)

// clockSlack is how far the clock that planned an entry may be ahead of the worker's.
// A wake-up that is no earlier than this is waited out, and not sent again.
const clockSlack = 2 * time.Second

// claimer turns wake-ups into runs.
type claimer struct{ *Queue }

// Claim acts on a wake-up. If that leads to work, it returns the run, whose lease the caller then holds.
func (q *Queue) Claim(ctx context.Context, w platform.Wakeup) (*Run, error) {
	return claimer{q}.claim(ctx, w)
}

func (q claimer) claim(ctx context.Context, w platform.Wakeup) (*Run, error) {
	if run, claimed := w.Claim.(*Run); claimed {
		return run, nil
	}
	switch w.Kind {
	case wakeRelease, wakeReleaseRest:
		return nil, q.release(ctx, w)
	case wakeAdmit, wakeAdmitAgain:
		return nil, crowd(q).admit(ctx, w)
	}
	var run *Run
	read := q.findOpen
	err := q.store.Update(ctx, func(c *store.Change) (err error) {
		if w.Lane == platform.Exclusive {
			run, err = q.claimHead(ctx, c, w)
			return err
		}
		e, err := read(ctx, w.ID)
		if run, read = nil, q.find; e != nil && err == nil {
			run, err = q.claimEntry(ctx, c, e, w.Kind == wakeAdmitted)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return run, nil
}

// claimHead gives the job's lock to the entry whose turn it is, which need not be the one that was woken.
func (q claimer) claimHead(ctx context.Context, c *store.Change, w platform.Wakeup) (*Run, error) {
	now := q.store.Now()
	state, err := q.State(ctx, w.Group)
	if err != nil {
		return nil, err
	}
	var head *pointer
	if state.LockedBy == "" {
		if head, err = q.head(ctx, state, now); err != nil {
			return nil, err
		}
	}
	if head == nil {
		woken, err := q.find(ctx, w.ID)
		if woken != nil && woken.early(now) {
			c.Wake(woken.wakeup(now))
		}
		return nil, err
	}
	e, err := q.Get(ctx, head.Entry)
	if err != nil {
		return nil, err
	}
	if e.Status != Open {
		// It was cancelled or claimed since the line was read.
		c.Wake(w)
		return nil, nil
	}
	return q.begin(ctx, c, e, state)
}

// findOpen is find for an entry that is most likely open and due. If a glance says so, that is enough:
// claiming an outdated entry meets a conflict.
func (q claimer) findOpen(ctx context.Context, id string) (*Entry, error) {
	if _, ok := store.IDTime(id); !ok {
		return nil, nil
	}
	e := &Entry{Summary: Summary{ID: id}}
	if _, err := q.store.Glance(ctx, e); err != nil || e.Status == Open && !e.Exclusive && !e.early(q.store.Now()) {
		return e, err
	}
	return q.find(ctx, id)
}

// claimEntry starts a parallel entry, or takes up a running one that nobody holds.
func (q claimer) claimEntry(ctx context.Context, c *store.Change, e *Entry, admitted bool) (*Run, error) {
	now := q.store.Now()
	if e.Status.Ended() || e.Lease.Until.After(now) {
		return nil, nil
	}
	if e.early(now) || e.Status == Open && e.Exclusive {
		c.Wake(e.wakeup(now))
		return nil, nil
	}
	state, err := q.State(ctx, e.Job)
	switch {
	case err != nil:
		return nil, err
	case e.Status == Running:
		doc, err := q.documents.Version(ctx, e.ConfigVersion)
		if err == nil {
			doc, err = q.documentOf(ctx, e, doc)
		}
		if err != nil {
			return nil, err
		}
		return q.grant(c, e, doc, state), nil
	case !state.admits(e.waitlist(), now) && (state.Paused || !e.outageOutlasted(now)):
		c.Overwrite(heldNote(e.Job, e.ID))
		return nil, nil
	case state.Crowded != "" && !admitted:
		c.Overwrite(queuedNote(e.Job, e.ID))
		return nil, nil
	case e.Kind == config.Sync && state.LockedBy != "" && !state.LockUsesLedger:
		// During an upgrade, that run could write an older version over this one's, and the ledger would never know.
		later := e.wakeup(now)
		later.At = now.Add(leaseLife / 4)
		c.Wake(later)
		return nil, nil
	}
	return q.begin(ctx, c, e, state)
}

// claimNew fills an empty change with a fresh entry that has begun, so that one write stores and claims it.
// It returns nil, and leaves the change empty, if the entry would not begin now.
func (q claimer) claimNew(ctx context.Context, c *store.Change, e Entry) (*Run, error) {
	run, err := q.claimEntry(ctx, c, &e, false)
	if run == nil {
		*c = store.Change{}
		return nil, err
	}
	c.Lazy = false
	c.Create(run.Entry)
	return run, nil
}

func (e *Entry) early(now time.Time) bool {
	return e.Status == Open && !e.PlannedAt.Before(now.Add(clockSlack))
}

// begin turns an open entry into a running one, under the newest document.
func (q claimer) begin(ctx context.Context, c *store.Change, e *Entry, state *JobState) (*Run, error) {
	created := e.madeAt()
	if e.Origin != "" || e.Type == Scheduled || e.Type == Verify {
		created = time.Time{} // its version is inherited, and may be old
	}
	doc, err := q.documents.Since(ctx, e.ConfigVersion, created)
	if err == nil {
		doc, err = q.documentOf(ctx, e, doc)
	}
	if err != nil {
		return nil, err
	}
	job := doc.Job(e.Job)
	if job == nil {
		if e.Exclusive {
			c.Wake(e.wakeup(e.PlannedAt))
		}
		return nil, q.cancelOpen(ctx, c, e, doc, "the job was removed")
	}
	if waits, err := q.awaitsOpposite(ctx, c, e, job); waits || err != nil {
		return nil, err
	}
	if e.PlannedAt.After(q.store.Now()) {
		if err := q.store.Clock.SleepUntil(ctx, e.PlannedAt); err != nil {
			return nil, err
		}
	}
	e.leaveWaitlist(c)
	e.Status, e.StartedAt = Running, q.store.Now()
	e.ConfigVersion, e.Kind = doc.Version, job.Kind
	if e.Exclusive {
		state.LockedBy = e.ID
		if state.SharedRetry == e.ID {
			state.SharedRetry = ""
		}
		c.Put(state)
	}
	if e.waitlist() == retryWaitlist && !state.ProbeAt.IsZero() {
		state.ProbeAt = e.StartedAt.Add(retryDelay(e.Kind))
		c.Put(state)
	}
	// Should a crash take the start back, the run starts over, as it would before its first checkpoint.
	// Only backups have to know that they were begun.
	c.Lazy = job.Target == nil || !job.Target.Backup
	return q.grant(c, e, doc, state), nil
}

// grant gives the caller the entry's next lease.
func (q claimer) grant(c *store.Change, e *Entry, doc *config.Document, state *JobState) *Run {
	if !e.Lease.Until.IsZero() {
		e.Lease.Stalls++
		e.Lease.Trouble = ""
	}
	e.Lease.Number++
	e.Lease.Until = q.store.Now().Add(leaseLife)
	if e.LookAt.After(e.Lease.Until) {
		e.LookAt = e.Lease.Until
	}
	c.Put(e)
	if e.Exclusive && !state.LockUsesLedger {
		state.LockUsesLedger = true
		c.Put(state)
	}
	run := &Run{Entry: e, Document: doc, Job: doc.Job(e.Job), State: state, queue: q.Queue, writing: make(chan struct{}, 1)}
	run.Plan = PlanOf(e, run.Job, state)
	run.stored.Store(e)
	return run
}
