package queue

import (
	"context"
	"time"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/platform"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/store"
)

// JobState is what the queue knows of a job beyond its definition.
// A parallel run that succeeds only reads it, so it is no hot item.
type JobState struct {
	store.Meta
	Job    string `json:"job"`
	Paused bool   `json:"paused,omitempty"`
	// Pause says how the pause came about, unless an earlier release has stored it.
	Pause Pause `json:"pause,omitzero"`
	// LockedBy is the exclusive entry that is running.
	LockedBy string `json:"lockedBy,omitempty"`
	// LockUsesLedger is set once a release with a ledger has worked under the lock. No earlier one can take the lock after that.
	LockUsesLedger bool `json:"lockUsesLedger,omitempty"`

	// Plan is the job's schedule as of the newest document. Runs plan by it, not by the document they
	// started with, or an old run would bring a removed schedule back.
	Plan          Timetable `json:"plan,omitzero"`
	ConfigVersion int       `json:"configVersion,omitempty"`
	// Scheduled is the one scheduled entry that is open or running.
	Scheduled string    `json:"scheduled,omitempty"`
	NextRunAt time.Time `json:"nextRunAt,omitzero"`
	// ScheduledVerify and NextVerifyAt are the same for the schedule of its verify runs.
	ScheduledVerify string    `json:"scheduledVerify,omitempty"`
	NextVerifyAt    time.Time `json:"nextVerifyAt,omitzero"`
	// Drift is set from a scheduled verify that fails until any verify succeeds.
	Drift *Breakdown `json:"drift,omitempty"`
	// SharedRetry is the open retry of the scheduled runs that failed.
	SharedRetry string `json:"sharedRetry,omitempty"`
	// Unread is set from a scheduled run that stopped early until one reads the source to its end.
	Unread bool `json:"unread,omitempty"`
	// LastRead is the exclusive run or the flow that last read the source. What an earlier one read may be outdated.
	LastRead string `json:"lastRead,omitempty"`
	// HandedOnAt is when the runs are due that the last exclusive one has caused. It never goes back, whatever a worker's clock says.
	HandedOnAt time.Time `json:"handedOnAt,omitzero"`

	// ProbeAt is set during an outage. Due retries are held until then, when one of them may try.
	ProbeAt time.Time `json:"probeAt,omitzero"`
	// Crowded names the target's connection while slow runs fill its share of the workers: see crowd.go.
	Crowded string `json:"crowded,omitempty"`
	// Breakdown is set while the job's runs fail as a whole. Queue.Health reads it.
	Breakdown *Breakdown `json:"breakdown,omitempty"`
	// Findings is set while the last data-quality run that got through has any.
	Findings Findings `json:"findings,omitzero"`
	// HasFailed is set before the job's first open failure is stored, and spares other jobs the look-up.
	HasFailed bool      `json:"hasFailed,omitempty"`
	Watermark Watermark `json:"watermark,omitzero"`
	Deletions Deletions `json:"deletions,omitzero"`
}

// Pause is when a job was paused, and either By which user or for which Entry's failure.
type Pause struct {
	At    time.Time `json:"at,omitzero"`
	By    string    `json:"by,omitempty"`
	Entry string    `json:"entry,omitempty"`
}

// Timetable is a job's schedules, with what it takes to make entries from them.
type Timetable struct {
	Schedule config.Schedule `json:"schedule,omitzero"`
	Kind     config.Kind     `json:"kind,omitempty"`
	Verify   config.Schedule `json:"verify,omitzero"`
	Repair   bool            `json:"repair,omitempty"`
}

// Watermark is how far an incremental job has come.
type Watermark struct {
	// At is the stamp up to which every change has been dealt with, late ones aside.
	At record.Stamp `json:"at,omitzero"`
	// Highest is the highest stamp seen, which At may lag behind.
	Highest record.Stamp `json:"highest,omitzero"`
	// System is the target's system to which the changes have gone. Another one starts afresh.
	System string `json:"system,omitempty"`
	// Generation counts the runs that have seen every change through. It is 0 in a watermark of format 1.
	Generation int `json:"generation,omitempty"`
	// LookedBackAt is when a run last read far enough back to find changes that showed up late.
	LookedBackAt time.Time `json:"lookedBackAt,omitzero"`
	// BeforeLedger is the stamp below which records were delivered by a release without a ledger.
	// Window has the versions that such a release had dealt with from there on, until the ledger has taken them over.
	BeforeLedger record.Stamp `json:"beforeLedger,omitzero"`
	Window       []Segment    `json:"window,omitempty"`
}

// Segment is a part of a watermark's window, held in a blob or inline.
type Segment struct {
	Blob    string `json:"blob,omitempty"`
	Inline  []byte `json:"inline,omitempty"`
	Count   int    `json:"count"`
	Highest int64  `json:"highest"`
}

// Place implements store.Value.
func (j *JobState) Place() store.Place {
	return store.Place{Key: platform.Key{PK: "JOB#" + j.Job, SK: "STATE"}}
}

// State returns a job's state. A job that has never run has the zero state.
func (q *Queue) State(ctx context.Context, job string) (*JobState, error) {
	state := &JobState{Job: job}
	_, err := q.store.Load(ctx, state)
	return state, err
}

// Paused reports whether a job was paused a moment ago.
func (q *Queue) Paused(ctx context.Context, job string) (bool, error) {
	state := &JobState{Job: job}
	_, err := q.store.Glance(ctx, state)
	return state.Paused, err
}

// recentState returns a copy of the state that a parallel run has found, or nil if that is more than a pulse ago.
// It spares a short run that fails a second read. If the run has to change a state that is outdated, it meets a conflict.
func (r *Run) recentState() *JobState {
	if r.Entry.Exclusive || r.Entry.Lease.Number > 1 || r.queue.store.Now().Sub(r.Entry.StartedAt) > pulse {
		return nil
	}
	return new(*r.State)
}

// States returns the states of distinct jobs, by job.
func (q *Queue) States(ctx context.Context, jobs []string) (map[string]*JobState, error) {
	states := make(map[string]*JobState, len(jobs))
	keys := make([]platform.Key, len(jobs))
	for i, job := range jobs {
		states[job] = &JobState{Job: job}
		keys[i] = states[job].Place().Key
	}
	stored, err := store.LoadAll[JobState](ctx, q.store, keys)
	for _, state := range stored {
		states[state.Job] = state
	}
	return states, err
}

// updateState commits what edit does to a job's state and adds to the change.
func (q *Queue) updateState(ctx context.Context, job string, edit func(*store.Change, *JobState) error) error {
	return q.store.Update(ctx, func(c *store.Change) error {
		state, err := q.State(ctx, job)
		if err != nil {
			return err
		}
		c.Put(state)
		return edit(c, state)
	})
}
