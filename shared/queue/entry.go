package queue

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/laufwerk/laufwerk/shared/config"
	"github.com/laufwerk/laufwerk/shared/queue/pages"
	"github.com/laufwerk/laufwerk/shared/record"
	"github.com/laufwerk/laufwerk/shared/store"
)

// Status is where an entry is in its life.
type Status string

// An entry goes from Open through Running to one of the others, and then never changes.
const (
	Open      Status = "open"
	Running   Status = "running"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// Ended reports whether the status is final.
func (s Status) Ended() bool { return s != Open && s != Running }

// Type says why an entry exists.
type Type string

// The types of entry.
const (
	Scheduled Type = "scheduled"
	Manual    Type = "manual"
	Single    Type = "single"
	Triggered Type = "triggered"
	Successor Type = "successor"
	FlowStep  Type = "flow"
	Retry     Type = "retry"
	Restore   Type = "restore"
	Verify    Type = "verify"
	DryRun    Type = "dry-run"
	Approval  Type = "approval"
)

// Summary is what users see of an entry.
type Summary struct {
	ID     string      `json:"id"`
	Job    string      `json:"job"`
	Kind   config.Kind `json:"kind"`
	Type   Type        `json:"type"`
	Status Status      `json:"status"`
	// By is the user who asked for the entry: admin, or a client's ID.
	By string `json:"by,omitempty"`
	// Origin is the entry that caused this one.
	Origin     string    `json:"origin,omitempty"`
	PlannedAt  time.Time `json:"plannedAt"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// ConfigVersion is the document that the run goes by, or, until it starts, the oldest that it may.
	ConfigVersion int    `json:"configVersion"`
	Params        Params `json:"params"`
	// Variables are those that were set for this run; the others keep their declared values.
	Variables map[string]string `json:"variables,omitzero"`
	Counts    Counts            `json:"counts"`
	Error     string            `json:"error,omitempty"`
}

// Params narrow or widen what a run works on.
type Params struct {
	// Key is the record of a single transfer.
	Key string `json:"key,omitempty"`
	// Since is where the run reads from: given by a user, or else filled in by the run.
	Since record.Stamp `json:"since,omitzero"`
	// Full reads everything, changed or not.
	Full bool `json:"full,omitempty"`
	// Force lets a restore overwrite what has changed in the target.
	Force bool `json:"force,omitempty"`
	// Repair lets a verify write what is missing or different.
	Repair bool `json:"repair,omitempty"`
	// Draft says that a dry run goes by a document that is not applied.
	Draft bool `json:"draft,omitempty"`
	// Submission is the submission that started the run.
	Submission string `json:"submission,omitempty"`
}

// Counts tally a run's records. Read is the sum of the others.
type Counts struct {
	Read      int64 `json:"read"`
	Succeeded int64 `json:"succeeded"`
	Skipped   int64 `json:"skipped"`
	Failed    int64 `json:"failed"`
	// Removed counts those of the succeeded that were taken out of the target.
	Removed int64 `json:"removed,omitempty"`
	// Late counts the changes that only the daily look back has found.
	Late int64 `json:"late,omitempty"`
}

// Add counts a record.
func (c *Counts) Add(s record.Status) {
	c.Read++
	switch s {
	case record.Succeeded:
		c.Succeeded++
	case record.Skipped:
		c.Skipped++
	case record.Failed:
		c.Failed++
	}
}

// Of returns the count of a status as users spell it, or of all records if status is empty.
func (c Counts) Of(status string) int64 {
	return map[string]int64{"": c.Read, "succeeded": c.Succeeded, "skipped": c.Skipped, "failed": c.Failed}[status]
}

// Entry is one run of a job.
type Entry struct {
	store.Meta
	Summary

	// Address is that of the record of a single transfer. It is not in Params, which viewers and callbacks get.
	Address string `json:"address,omitempty"`
	// Exclusive entries of a job run one at a time.
	Exclusive bool `json:"exclusive,omitempty"`
	// ByUser entries go ahead while their job is paused.
	ByUser bool `json:"byUser,omitempty"`
	// Rewrite is set if a user asked for records whether or not they have changed.
	Rewrite bool `json:"rewrite,omitempty"`
	// Channel shares the parallel lane in place of the job.
	Channel string `json:"channel,omitempty"`
	// Connection is that of the job's target, for the same purpose.
	Connection string `json:"connection,omitempty"`
	// Joinable is set while equal triggers join this entry instead of making their own.
	Joinable bool `json:"joinable,omitempty"`
	// CallerWaitsUntil is the time before which a failure is told to the caller, and not retried.
	CallerWaitsUntil time.Time `json:"callerWaitsUntil,omitzero"`
	// Flow is the entry that waits for this step, and Within says which step it is.
	Flow   string  `json:"flow,omitempty"`
	Within StepRef `json:"within,omitzero"`
	// Retry is set if the entry takes up what another left undone.
	Retry *RetryChain `json:"redo,omitempty"`
	// Repeats is set for a step whose flow may have given it some of its records before.
	Repeats bool `json:"repeats,omitempty"`
	// SoleHolder is set for a step whose flow has no records of its own, so that nothing else has the step's input.
	SoleHolder bool `json:"soleHolder,omitempty"`
	// Input holds the records, keys or backups that came with the run.
	Input []pages.List `json:"input,omitempty"`
	// Salvage marks an entry that only lists the records of another as open failures.
	// With Stranded, its input is what a flow has read and mapped.
	Salvage  bool `json:"salvage,omitempty"`
	Stranded bool `json:"stranded,omitempty"`
	// Selection holds the keys to which a restore is narrowed.
	Selection pages.List `json:"selection,omitzero"`

	Lease Lease `json:"lease,omitzero"`
	// LookAt is when the sweeper checks on the unfinished entry. It is zero while the entry is fresh.
	LookAt     time.Time `json:"lookAt,omitzero"`
	Cancelling bool      `json:"cancelling,omitempty"`
	// Mends keeps an entry that has succeeded on the agenda, until the sweeper has ended its job's breakdown.
	Mends bool `json:"mends,omitempty"`
	Checkpoint

	// Gist is set if Error may quote a record: see fault.Text.
	Gist string `json:"gist,omitempty"`
	// Outage is set if the run failed because a system was down.
	Outage bool `json:"outage,omitempty"`
	// Unread is set if the run ended before its source did.
	Unread    bool      `json:"unread,omitempty"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
}

// Checkpoint is what a run has done so far, apart from its counts.
type Checkpoint struct {
	Results pages.List `json:"results,omitzero"`
	Backups pages.List `json:"backups,omitzero"`
	Output  *Output    `json:"output,omitempty"`
	// Due holds the records that the run's list has shown to be deleted.
	Due pages.List `json:"due,omitzero"`
	// Spared counts the skipped records that are handed on all the same.
	Spared int64 `json:"spared,omitempty"`
	// Steps are a flow's, in the order of its definition.
	Steps []Step `json:"steps,omitempty"`
	// Submitted is set if a submission's records are among those that the run has met.
	Submitted bool `json:"submitted,omitempty"`
	// Passed holds, for a flow's successors, those of its records that have come through all steps in this run.
	Passed []pages.List `json:"passed,omitempty"`
	// Progress is where to go on from, in the worker's own terms.
	Progress json.RawMessage `json:"progress,omitempty"`
}

// RetryChain ties an entry to the first run of its chain of retries.
type RetryChain struct {
	Root      string    `json:"root,omitempty"`
	Type      Type      `json:"type"`
	PlannedAt time.Time `json:"plannedAt"`
	// Used counts the retries used up, this one included.
	Used int `json:"used,omitempty"`
	// OutageSince is set while outages alone have kept the chain going.
	OutageSince time.Time `json:"outageSince,omitzero"`
	// Unread is set if the source still has to be read to its end.
	Unread bool `json:"unread,omitempty"`
	// FailuresOnly is set if the chain began as a retry of all open failures.
	FailuresOnly bool `json:"failuresOnly,omitempty"`
	// Delegated is set if another run has started it for the failures with these variables. It picks them as that run does.
	Delegated Replay `json:"delegated,omitempty"`
	// Delivered holds what earlier runs of the chain delivered, for the jobs chained to this one.
	Delivered []pages.List `json:"delivered,omitempty"`
}

// Root returns the ID of the first run in the entry's chain of retries.
func (e *Entry) Root() string {
	if e.Retry != nil {
		return cmp.Or(e.Retry.Root, e.ID)
	}
	return e.ID
}

// Cause returns the type of that first run, whose rules its retries share.
func (e *Entry) Cause() Type {
	if e.Retry != nil {
		return e.Retry.Type
	}
	return e.Type
}

// FirstPlannedAt returns when that first run was planned.
func (e *Entry) FirstPlannedAt() time.Time {
	if e.Retry != nil {
		return e.Retry.PlannedAt
	}
	return e.PlannedAt
}

// CallerWaits reports whether a failure at the given time is told to a waiting caller.
func (e *Entry) CallerWaits(now time.Time) bool { return now.Before(e.CallerWaitsUntil) }

// SenderHears reports whether a failure that no retry follows is told to whoever sent the records.
func (e *Entry) SenderHears(now time.Time) bool {
	return e.CallerWaits(now) || e.Params.Submission != ""
}

// PlainError returns the error without anything that it quotes of a record.
func (e *Entry) PlainError() string { return cmp.Or(e.Gist, e.Error) }

// HoldsSubmitted reports whether the entry's error or output may show a submission's content.
func (e *Entry) HoldsSubmitted() bool { return e.Submitted || e.Params.Submission != "" }

// owner returns the entry as the writer of its lists.
func (e *Entry) owner() pages.Owner {
	return pages.Owner{Entry: e.ID, Lease: e.Lease.Number, Gathered: e.Flow != "" || e.Retry != nil}
}

func (e *Entry) madeAt() time.Time {
	at, _ := store.IDTime(e.ID)
	return at
}

// needs returns the IDs of the entries whose blobs this one reads.
func (e *Entry) needs() []string {
	ids := []string{e.ID, e.Root(), e.Origin}
	for _, p := range e.lists() {
		ids = append(ids, p.Entry)
	}
	return ids
}

// lists returns every list of records that the entry refers to.
func (e *Entry) lists() []*pages.List {
	all := []*pages.List{&e.Results, &e.Backups, &e.Due}
	add := func(parts []pages.List) {
		for i := range parts {
			all = append(all, &parts[i])
		}
	}
	add(e.Input)
	add(e.Passed)
	for _, step := range e.Steps {
		add(step.Output)
		add(step.Held)
		add(step.Failed)
	}
	if e.Retry != nil {
		add(e.Retry.Delivered)
	}
	if e.Output != nil {
		all = append(all, &e.Output.Findings)
	}
	return all
}
